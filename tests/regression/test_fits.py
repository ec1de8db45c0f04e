"""The three fits against statsmodels, on tables with every complication at once."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import farout
from farout.context import Options
from farout.pipeline.runner import clean_table
from farout.schemas.config import Job
from farout.schemas.table import Table


def messy(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(20, 3, rows), "z": rng.normal(5, 1, rows)})
    frame["kind"] = np.sort(rng.choice(["c", "b", "a"], rows))[::-1]  # no piece holds every level
    frame["shop"] = rng.choice(np.array(["north", "", None]), rows)
    frame["size"] = rng.integers(1, 4, rows)
    frame["y"] = 30 + 2 * frame.x + 4 * (frame.kind == "b") + rng.normal(0, 3, rows)
    slips = rng.choice(rows, 20, replace=False)
    frame.loc[slips[:7], "y"] *= 10
    frame.loc[slips[7:11], "x"] *= 3
    frame.loc[slips[11:13], "z"] *= 10
    frame.loc[slips[13:], "x"] = [np.nan, np.inf, -999, -999, 20, 20, 20]
    frame.loc[slips[17], "y"], frame.loc[slips[18], "z"], frame.loc[slips[19], "kind"] = np.nan, -1, None
    return frame


KEYS = {
    "method": "iqr",
    "columns": {
        "y": {"treat": "cap"},
        "x": {"missing": [-999], "treat": {"extreme": "median", "missing": "median"}},
        "z": {"treat": "drop"},
    },
    "contract": {"columns": {"z": {"checks": {"greater_than": 0}}}},
}


def versions(frame, result, variables):
    every = frame[frame.z > 0].replace({"x": {-999: np.nan, np.inf: np.nan}})
    flagged = result.flagged.row[result.flagged.column.isin(variables)] - 1
    return {"with": every, "without": every.drop(flagged, errors="ignore"), "treated": result.treated}


def assert_same(fit, right):
    terms = {c["term"]: c for c in fit["coefficients"]}
    assert (fit["n"], fit["r2"]) == (right.nobs, approx(right.rsquared))
    names = [name.replace("np.", "") for name in right.params.index]
    theirs = {
        "estimate": right.params,
        "se": right.bse,
        "se_hc3": right.HC3_se,
        "p": right.pvalues,
        "ci": right.conf_int(),
        "ci_hc3": right.get_robustcov_results("HC3", use_t=True).conf_int(),
    }
    for key, values in theirs.items():
        assert np.array([terms[name][key] for name in names]) == approx(np.array(values), rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("pieces", ["whole", "small_pieces"])
@pytest.mark.parametrize("formula", ["y ~ x", "np.log(y) ~ x * kind + C(size)", "y ~ 0 + x + I(x ** 2)"])
def test_each_fit_has_the_right_rows(formula, pieces, request, monkeypatch):
    if pieces != "whole":
        request.getfixturevalue(pieces)
        monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 45)
        monkeypatch.setattr("farout.analysis.model_rows._BATCH_CELLS", 200)
    frame = messy()
    result = farout.clean(frame, models=[formula.replace("np.", "")], **KEYS)
    (entry,) = result.regression
    fits = {name: smf.ols(formula, rows).fit() for name, rows in versions(frame, result, ["x", "y"]).items()}
    for name, right in fits.items():
        assert_same(entry["fits"][name], right)
    used = int(fits["with"].nobs)
    assert entry["rows"] == {"flagged": used - fits["without"].nobs, "unusable": 159 - used, "quarantined": 1}
    cooks = pd.Series(fits["with"].get_influence().cooks_distance[0], fits["with"].resid.index + 1).nlargest(
        5
    )
    assert [row["row"] for row in entry["influential"]] == list(cooks.index)
    assert [row["cooks_distance"] for row in entry["influential"]] == approx(list(cooks))
    shift = next(shift for shift in entry["shifts"] if shift["term"] == "x")
    change = fits["with"].params["x"] - (old := fits["without"].params["x"])
    assert shift["percent"] == approx(100 * change / abs(old))
    assert shift["standard_errors"] == approx(change / fits["without"].bse["x"])


def test_by_fits_each_group_and_null_is_one(small_pieces):
    frame = messy(240)
    result = farout.clean(frame, group_by=["size"], models=[{"formula": "y ~ x + z", "by": "shop"}], **KEYS)
    assert [entry["group"] for entry in result.regression] == [
        {"shop": ""},
        {"shop": "north"},
        {"shop": None},
    ]
    for entry in result.regression:
        for name, rows in versions(frame, result, ["x", "y", "z"]).items():
            right = smf.ols(
                "y ~ x + z",
                rows[rows.shop.fillna("none") == {None: "none"}.get(*[entry["group"]["shop"]] * 2)],
            ).fit()
            assert_same(entry["fits"][name], right)
            if name == "with":
                worst = right.resid.index[right.get_influence().cooks_distance[0].argmax()]
                assert entry["influential"][0]["row"] == worst + 1


@pytest.mark.parametrize("by", [[], ["size"]])
def test_groups_wider_than_one_matrix(by):
    frame = messy(30_000)
    result = farout.clean(frame, models=[{"formula": "y ~ x", "by": by}], **KEYS)
    for name, rows in versions(frame, result, ["x", "y"]).items():
        assert_same(
            result.regression[0]["fits"][name],
            smf.ols("y ~ x", rows[rows["size"] == 1] if by else rows).fit(),
        )


def test_a_derived_column_follows_the_treatment():
    frame = messy()
    result = farout.clean(frame, derived={"ratio": "y / z"}, models=["ratio ~ z"], **KEYS)
    assert_same(
        result.regression[0]["fits"]["treated"],
        smf.ols("ratio ~ z", result.treated.eval("ratio = y / z")).fit(),
    )


def test_exempt_cells_enter_no_fit():
    frame = messy()
    result = farout.clean(frame, exempt={"where": "y > 200", "reason": "wholesale"}, models=["y ~ z"], **KEYS)
    assert_same(
        result.regression[0]["fits"]["with"], smf.ols("y ~ z", frame.query("y <= 200 and z > 0")).fit()
    )
    assert result.regression[0]["fits"]["treated"]["n"] == (result.treated.y <= 200).sum()


def test_a_cluster_gives_the_same_files(tmp_path, small_pieces):
    def elsewhere(work, items):
        return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(item))) for item in items]

    messy(40).to_parquet(tmp_path / "t.parquet")
    models = ["y ~ center(x) + kind", {"formula": "y ~ x", "by": "size", "split": "z > 5"}]
    table = Table.model_validate({"source": "t.parquet", "models": models} | KEYS)
    found = []
    for mapper in (None, elsewhere):
        outcome = clean_table(
            Job("t", table, tmp_path, tmp_path / "runs"), Options(force=True, mapper=mapper)
        )
        assert outcome.status == "passed", outcome.error
        texts = [(outcome.path / name).read_text() for name in ("regression.json", "sensitivity.json")]
        found.append([json.loads(text, parse_float=lambda n: f"{float(n):.7g}") for text in texts])
    assert found[0] == found[1]


def test_lines_are_in_the_columns_own_units():
    x = np.arange(1.0, 41)
    frame = pd.DataFrame({"x": x, "y": 3 * x**0.5, "kind": ["a", "b"] * 20})
    result = farout.clean(frame, columns=["y"], method="iqr", models=["log(y) ~ log(x) + kind"])
    (plot,) = result.regression[0]["plots"]
    along, height = np.array(plot["lines"]["without"]).T
    assert (plot["x"], plot["y"], along[0], along[-1]) == ("x", "y", 1, 40)
    assert height == approx(3 * along**0.5)


def test_an_exact_fit_has_no_robust_errors_even_far_from_zero():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(90) // 3, "y": random.normal(size=90)})
    frame[["a", "b"]] = 1e9 + random.normal(size=(90, 2))
    result = farout.clean(frame, columns=["y"], method="iqr", models={"formula": "y ~ a + b", "by": "g"})
    errors = [term["se_hc3"] for entry in result.regression for term in entry["fits"]["with"]["coefficients"]]
    assert errors == [None] * 90
