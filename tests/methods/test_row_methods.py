"""The methods that judge a value by the rest of its row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.covariance import MinCovDet

from farout.errors import InputError
from farout.methods.registry import MULTIVARIATE
from tests.methods.helpers import by_default, clean, not_assessed, rows, together, treated

RANDOM = np.random.default_rng(0)
HEIGHT = RANDOM.normal(172, 9, 1000)
PEOPLE = pd.DataFrame({"height": HEIGHT, "weight": 72 + 0.9 * (HEIGHT - 172) + RANDOM.normal(0, 8, 1000)})
Y = RANDOM.uniform(1, 100, 600)
NOISE = RANDOM.normal(size=600)
FALSE_ALARMS = {"residual": 0.01, "mahalanobis": 0.01, "cluster": 0.01, "isolation_forest": 0.02}


def residual(x, formula="x ~ y", others=None, **settings):
    return clean(x, {"name": "residual", "formula": formula} | settings, others={"y": Y} | (others or {}))


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_two_metres_and_forty_kilos(name):
    found = rows(together(pd.concat([PEOPLE, pd.DataFrame({"height": [200], "weight": [40]})]), name))
    assert found[-1] == 1001
    assert len(found) <= FALSE_ALARMS[name] * 1000


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_rows_outside_the_sample_are_judged_and_the_right_column_is_blamed(name, monkeypatch):
    monkeypatch.setattr(type(MULTIVARIATE[name].sampling), "size", lambda *_: 200)
    frame = PEOPLE.assign(age=np.random.default_rng(1).normal(40, 9, 1000))
    for row, column in enumerate(frame):
        frame.loc[row, column] *= 100
    assert together(frame, name).flagged[["column", "level"]][:3].values.tolist() == [
        [c, "extreme"] for c in frame
    ]


@pytest.mark.parametrize("name", [*MULTIVARIATE, "residual"])
def test_each_of_many_groups_has_its_own_model(name):
    random = np.random.default_rng(2)
    group = random.permutation(np.repeat(np.arange(60), random.integers(25, 90, 60)))
    y = random.normal(size=len(group))
    x = y * (-1) ** group + random.normal(0, 0.3, len(group)) + 40 * group
    wrong = np.unique(group, return_index=True)[1]
    x[wrong] += 40  # ordinary in the next group
    found = set(rows(by_default(name, x, y, {"g": group}, group_by="g")))
    assert set(wrong + 1) <= found
    assert len(found) - 60 < FALSE_ALARMS[name] * len(group)


def test_mahalanobis_agrees_with_scikit_learn():
    frame = PEOPLE.copy()
    frame.iloc[:100] += [40, -40]
    flagged = together(frame, "mahalanobis").flagged
    right = np.sqrt(MinCovDet(random_state=0).fit(frame[:400:2]).mahalanobis(frame))
    assert flagged.row[:100].tolist() == [*range(1, 101)]
    assert np.corrcoef(flagged.score, right[flagged.row - 1])[0, 1] > 0.99
    clean_fit = np.linalg.inv(np.cov(frame[100:].T))
    away = frame.values[:100] - frame.values[100:].mean(axis=0)
    assert flagged.score[:100].tolist() == pytest.approx(
        np.sqrt(np.sum(away @ clean_fit * away, axis=1)), 0.05
    )


def test_mahalanobis_caps_at_the_edge_of_its_ellipse():
    x = Y + NOISE
    x[0] += 50
    capped = treated(by_default("mahalanobis", x, Y, treat="cap"))
    assert Y[0] + 2 < capped[0] < Y[0] + 4.5


def test_mahalanobis_finds_a_breach_of_an_exact_total():
    frame = pd.DataFrame({"fare": Y.round(2), "tip": (5 + NOISE).round(2)})
    frame["total"] = (frame.fare + frame.tip).round(2)
    frame.loc[[3, 4], "total"] += [1, 0.01]
    assert {4, 5} & set(rows(together(frame, "mahalanobis"))) == {4}


def test_cluster_flags_what_dbscan_calls_noise():
    z = (PEOPLE - PEOPLE.median()) / (1.4826 * (PEOPLE - PEOPLE.median()).abs().median())
    noise = np.flatnonzero(DBSCAN(0.3, min_samples=5).fit_predict(z) < 0) + 1
    assert rows(together(PEOPLE, "cluster", radius=0.3, tiny=0)) == noise.tolist()
    assert len(noise) > 5


@pytest.mark.parametrize("seed", range(4))
def test_cluster_sizes_agree_with_dbscan_on_curves_and_repeats(seed):
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 12, 400)
    frame = pd.DataFrame({"a": angle * np.cos(angle), "b": angle * np.sin(angle)}) + random.normal(
        0, 0.2, (400, 2)
    )
    frame = pd.concat([frame, frame[:60]]).sort_values(["a", "b"], ignore_index=True)
    z = ((frame - frame.median()) / (1.4826 * (frame - frame.median()).abs().median())).to_numpy()
    found = DBSCAN(0.15, min_samples=5).fit(z)
    sizes = np.bincount(found.labels_ + 1)[found.labels_ + 1]
    cores = [row for row in found.core_sample_indices_ if sizes[row] >= 0.05 * len(z)]
    assert 0 < len(cores) < len(found.core_sample_indices_)
    outside = np.linalg.norm(z[:, None] - z[cores], axis=2).min(axis=1) > 0.15
    assert rows(together(frame, "cluster", radius=0.15)) == (np.flatnonzero(outside) + 1).tolist()


def test_cluster_keeps_a_large_cluster_and_flags_a_tiny_one():
    frame = PEOPLE.copy()
    frame.iloc[:20] = frame.iloc[:20] / 20 + 600
    frame.iloc[700:] += 200
    found = rows(together(frame, "cluster"))
    assert found[:20] == [*range(1, 21)]
    assert len(found) < 25


def test_too_many_forests_are_refused(monkeypatch):
    monkeypatch.setattr("farout.methods.multivariate.isolation_forest.MAX_GROUPS", 2)
    with pytest.raises(InputError, match="would grow 3 forests"):
        by_default("isolation_forest", NOISE, Y, {"g": np.arange(600) % 3}, group_by="g")


def test_residual_gives_the_line_and_its_bounds():
    x = 3 + 2 * Y + NOISE
    x[:100] += 500  # a sixth of the rows would drag least squares away
    flagged = residual(x).flagged[:100]
    assert flagged.row.tolist() == [*range(1, 101)]
    assert flagged.expected.tolist() == pytest.approx(3 + 2 * Y[:100], abs=0.3)
    assert (flagged.upper - flagged.expected).tolist() == pytest.approx([3.5] * 100, 0.1)


def test_residual_lets_the_spread_grow_with_the_fit():
    x = Y * (1 + NOISE / 10)
    x[Y.argmin()] += 12  # a common miss for a large y
    assert rows(residual(x))[:3].count(Y.argmin() + 1) == 1
    assert len(rows(residual(x))) <= 3


def test_residual_fits_a_rare_category():
    kind = np.where(np.arange(600) < 6, "rare", "usual")
    x = Y + NOISE / 2 + 300 * (kind == "rare")
    x[[0, 300]] += 900
    assert rows(residual(x, "x ~ y + kind", {"kind": kind}, outlier=4.5)) == [1, 301]


def test_residual_takes_a_formula_with_no_intercept():
    x = 2 * Y + NOISE
    x[5] = -90
    assert residual(x, "x ~ 0 + y", outlier=4.5).flagged.expected.tolist() == pytest.approx([2 * Y[5]], 0.01)


def test_residual_of_an_exact_relation_allows_for_rounding():
    quantity = np.arange(600) % 20
    x = (1.25 * quantity).round(2)
    x[[7, 8]] += 0.01, 3
    assert rows(residual(x, others={"y": quantity})) == [9]


def test_residual_reports_what_it_cannot_judge():
    others = {"y": [None, np.inf, *Y[2:]], "z": NOISE}
    result = clean(Y + NOISE, {"name": "residual", "formula": "x ~ y"}, others=others, columns=["x", "z"])
    assert not_assessed(result) == {"a predictor is missing or unusable": 2}
    assert not_assessed(result, "z") == {"the formula judges x alone": 600}


@pytest.mark.parametrize(
    ("formula", "message"),
    [("log(x) ~ y", "`transform`"), ("y ~ x", "Give the method to 'y'"), ("x ~ yy", "no such column")],
)
def test_residual_refuses_a_formula_that_it_cannot_use(formula, message):
    with pytest.raises(InputError, match=message):
        residual(Y, formula)
