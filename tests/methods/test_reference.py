"""Published answers, and answers that R gave."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import farout
from farout.methods.multivariate.isolation_forest import IsolationForest
from farout.methods.multivariate.isolation_trees import anomaly_score
from farout.methods.multivariate.samples import stacked
from tests.methods.helpers import clean, fences, rows, together

RULES = {
    "tukey_1.5": "iqr",
    "z_3": "zscore",
    "z_3.29": {"name": "zscore", "outlier": 3.29},
    "mad_3": {"name": "mad", "outlier": 3},
    "mad_3.5": "mad",
    "log_iq_1.5": "log_iqr",
    "adjbox": "adjusted_boxplot",
}


@pytest.fixture(scope="module")
def read(shared):
    return cache(
        lambda path: (pd.read_csv if path.endswith("csv") else pd.read_parquet)(shared / "data" / path)
    )


def answers(expected, kind):
    return [
        (path, name, answer) for path, file in expected.items() for name, answer in file.get(kind, {}).items()
    ]


@pytest.mark.parametrize("rule", RULES)
def test_fences_and_counts_match_r(expected, read, rule):
    checked = 0
    for path, column, answer in answers(expected, "univariate"):
        # Where R's spread is zero its fences collapse, and farout's rule for ties applies instead.
        if (
            column not in read(path)
            or answer["n"] > 60_000
            or not answer.get(rule)
            or not answer["mad_scaled"]
        ):
            continue
        right, result = answer[rule], clean(read(path)[column], RULES[rule])
        bounds = [fences(result)[side] for side in ("lower", "upper")]
        assert (np.log(bounds) if "log" in rule else bounds) == pytest.approx(
            [right["lower"], right["upper"]], 1e-8, 1e-9
        )
        assert 0 <= right["count"] - len(rows(result)) <= right.get("on_fence", 0), (path, column)
        if rule == "adjbox":
            assert fences(result)["medcouple"] == pytest.approx(right["medcouple"], abs=1e-10)
        checked += 1
    assert checked >= 19


def test_pima_body_mass(read):
    bmi = read("classics/pima.csv").BMI
    assert clean(bmi).flags == {"outlier": 18, "extreme": 1}
    assert len(rows(clean(bmi, "zscore"))) == 14


def test_length_of_stay_is_skewed_not_outlying(read):
    los = read("classics/los.csv").los
    assert [len(rows(clean(los, method))) for method in ("adjusted_boxplot", "iqr")] == [3, 17]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_nist_means_and_deviations(expected, read, number):
    right = expected[f"nist/numacc{number}.csv"]["published"]["certified"]
    found = fences(clean(read(f"nist/numacc{number}.csv").y, "zscore"))
    assert found["mean"] == pytest.approx(right["mean"], 1e-15)
    assert found["sd"] == pytest.approx(right["sd"], 1e-8)  # the doubles nearest the data hold no more


@pytest.mark.parametrize("rule", ["tukey_1.5", "z_3", "mad_3"])
def test_grouped_counts_match_r(expected, read, rule):
    checked = 0
    for path, _, answer in answers(expected, "grouped"):
        by, column = answer["by"], answer["column"]
        result = farout.clean(
            read(path)[[*by, column]], group_by=by, columns=[column], method=RULES[rule], min_group_size=1
        )
        counts = (
            result.arrow("flagged")
            .flatten()
            .group_by([f"group.{key}" for key in by])
            .aggregate([([], "count_all")])
        )
        found = {_key(list(row.values())[:-1]): row["count_all"] for row in counts.to_pylist()}
        for group in result.arrow("fences").to_pylist():
            right = answer["groups"].get(key := _key(group["group"].values()))
            if right and right[rule] is not None and group["q1"] != group["q3"] and not group["not_assessed"]:
                assert 0 <= right[rule] - found.get(key, 0) <= right["on_fence"], (path, key)
                checked += 1
    assert checked > 250


def _key(parts):
    return "|".join("<missing>" if part is None else str(part) for part in parts)


def test_esd_takes_the_last_significant_step(expected, read):
    assert rows(clean(read("nist/rosner.csv").y, "esd")) == [52, 53, 54]
    for path, column, right in answers(expected, "gesd"):
        method = {"name": "esd", "max_outliers": right["max_outliers"]}
        assert rows(clean(read(path)[column], method)) == right["rows"]


def test_hampel_matches_pracma_away_from_the_ends(expected, read):
    for path, _, right in answers(expected, "hampel"):
        x, half = read(path)[right["column"]], right["half_window"]
        found = rows(clean(x, {"name": "hampel", "half_window": half}))
        assert [row for row in found if half < row <= len(x) - half] == right["rows"]


@pytest.mark.parametrize("name", ["hbk", "starsCYG", "wood", "telef"])
def test_mahalanobis_finds_the_published_outliers(expected, read, name):
    file = expected[f"classics/{name}.csv"]
    (right,) = file["multivariate"].values()
    found = rows(together(read(f"classics/{name}.csv")[right["columns"]], "mahalanobis"))
    assert set(file["published"]["outliers"]["rows"]) <= set(found) <= set(right["mcd_alpha_0.5"]["rows"])


@pytest.mark.parametrize(
    ("name", "response", "formula", "outliers"),
    [
        ("hbk", "Y", "Y ~ X1 + X2 + X3", [*range(1, 11)]),  # 11 to 14 are far out, but on the plane
        ("starsCYG", "log.light", "log.light ~ log.Te", [11, 20, 30, 34]),
        ("wood", "y", "y ~ x1 + x2 + x3 + x4 + x5", [4, 6, 8, 19]),
        ("stackloss", "stack.loss", "stack.loss ~ Air.Flow + Water.Temp + `Acid.Conc.`", [1, 3, 4, 21]),
    ],
)
def test_residual_finds_the_published_outliers(read, name, response, formula, outliers):
    method = {"name": "residual", "formula": formula}
    assert rows(farout.clean(read(f"classics/{name}.csv"), columns=[response], method=method)) == outliers


def test_a_long_fair_trip_passes_and_a_dear_trip_of_no_distance_does_not(read):
    taxis = read("business/nyc_taxis.csv")
    result = clean(taxis.fare, {"name": "residual", "formula": "x ~ miles"}, others={"miles": taxis.distance})
    flagged = taxis.index.isin(np.array(rows(result)) - 1)
    assert flagged[(taxis.distance == 0) & (taxis.fare >= 50)].mean() == 1
    assert flagged[(taxis.distance > 10) & (taxis.fare / taxis.distance).between(2.5, 3.5)].mean() == 0


def test_weather_has_no_stuck_sensor_until_one_is_planted(read):
    weather = read("business/nyc_weather.csv").copy()
    weather["time"] = pa.array(pd.to_datetime(weather.time_hour))
    weather.loc[5000:5023, "temp"] = 61.1
    columns = ["temp", "humid", "wind_speed", "pressure", "visib"]
    keys = {"group_by": "origin", "order_by": "time", "columns": columns, "monitor": False}
    result = farout.clean(weather, method="flatline", **keys)
    assert rows(result) == [*range(5002, 5025)]


def test_isolation_scores_rank_as_well_as_scikit_learn(expected, read):
    gaps = {}
    for path, file in expected.items():
        if right := file.get("isolation_forest_baseline"):
            lines = read(path).drop(columns="label").to_numpy(float).T
            group = np.zeros(lines.shape[1], int)
            (samples,) = stacked(lines, group, np.array([True]))
            forest = IsolationForest(columns=["a", "b"], threshold=0.6).learn(samples, None, 0).arrays
            scores = anomaly_score(forest, samples.z[0].T, group)
            gaps[path] = roc_auc_score(read(path).label, scores) - right["roc_auc_mean"]
    assert len(gaps) == 10
    assert max(map(abs, gaps.values())) < 0.05, gaps
