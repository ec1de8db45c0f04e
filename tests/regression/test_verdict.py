import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import ttest_ind

import farout
from benchmarks.accuracy.verdict import CASES, clean, compared, fan, far, line, shares, slips, split


def entry_of(data, model="y ~ x", **keys):
    keys = {"columns": ["x", "y"], "method": "iqr"} | keys
    return farout.clean(pd.DataFrame(data), models=[model], **keys).regression[0]


def sampled(draw, seed=0):
    return draw(np.random.default_rng(seed))


def notes(entry, fit):
    return {c["term"]: c["note"] for c in entry["fits"][fit]["coefficients"] if c["estimate"] is None}


@pytest.mark.parametrize(("rows", "noise"), [(200, "normal"), (2000, "t(5)")])
def test_on_clean_data_only_the_unadjusted_p_value_rejects(rows, noise):
    found = shares(compared(partial(clean, rows, noise, 2), "iqr", 100))
    assert found["p"] > 0.3
    assert found["p_adjusted"] <= 0.08
    assert found["heterogeneous"] <= 0.05


@pytest.mark.parametrize(
    ("steepness", "verdict", "share"), [(1, "homogeneous", 0.9), (3, "heterogeneous", 0.95)]
)
def test_far_rows_are_judged_by_their_line(steepness, verdict, share):
    assert shares(compared(partial(far, steepness), "iqr", 40))[verdict] >= share


@pytest.mark.parametrize("method", ["iqr", "auto"])
def test_five_slips_in_a_large_table_are_immaterial(method):
    assert compared(partial(slips, line(200_000), 5, 10), method, 1)[0]["verdict"] == "immaterial"


def test_five_gross_slips_in_a_large_table_ruin_the_fit():
    (entry,) = compared(partial(slips, line(200_000), 5, 100), "iqr", 1)
    without, with_ = entry["fits"]["without"], entry["fits"]["with"]
    fit, interval = entry["changes"]
    assert fit == {"kind": "fit", "term": None, "without_rows": without["r2"], "with_rows": with_["r2"]}
    assert (interval["kind"], interval["term"]) == ("interval", "x")
    assert interval["with_rows"] == approx(np.ptp(with_["coefficients"][1]["ci"]))
    assert entry["verdict"] == "heterogeneous"
    times = interval["with_rows"] / interval["without_rows"]
    assert entry["reason"] == (
        f"The {entry['rows']['flagged']:,} flagged rows lower R² from {without['r2']:.3g} "
        f"to {with_['r2']:.3g}. They also widen the interval of x {times:.1f} times."
    )


def test_one_gross_slip_is_always_material():
    assert shares(compared(CASES["2,000 rows, 1 slip of 100 times"], "iqr", 80))["heterogeneous"] == 1


def test_a_lost_significance_is_material():
    columns = sampled(partial(clean, 2000, "normal", 0.4))
    columns["y"][np.abs(columns["x"] - 20).argmin()] *= 100
    entry = entry_of(columns)
    assert {change["kind"]: change["term"] for change in entry["changes"]}["significance"] == "x"
    assert "make x insignificant" in entry["reason"]


@pytest.mark.parametrize(
    "draw",
    [partial(fan, 200), partial(fan, 2000), partial(fan, 500, x_spread=0.5), partial(split, 500, 3, 1)],
)
def test_unequal_variance_is_no_other_relationship(draw):
    found = shares(compared(draw, "iqr", 200))
    assert found["p"] > 0.4
    assert found["p_adjusted"] <= 0.08
    assert found["heterogeneous"] <= 0.05


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_slip_is_found_in_data_that_fans_out(column):
    draw = partial(slips, partial(fan, 2000), 1, 100, column=column)
    assert shares(compared(draw, "iqr", 60))["heterogeneous"] >= 0.85


def test_a_few_far_rows_that_fall_far_short_are_found_in_a_small_table():
    draw = CASES["30 rows that fan out, 3 slips of 100 times in `x`"]
    assert shares(compared(draw, "iqr", 100))["heterogeneous"] >= 0.75


def test_a_large_split_is_not_material_by_its_size_alone():
    columns = sampled(line(200_000)) | {"late": np.arange(200_000) >= 20_000}
    columns["y"] += 0.3 * columns["late"]
    assert entry_of(columns, {"formula": "y ~ x", "split": "late"})["verdict"] == "immaterial"


def test_a_split_on_the_mean_alone_agrees_with_welchs_test():
    rng = np.random.default_rng(3)
    y, picked = np.concatenate([rng.normal(0, 1, 900), rng.normal(1, 4, 100)]), np.arange(1000) >= 900
    chow = entry_of({"x": y, "y": y, "picked": picked}, {"formula": "y ~ 1", "split": "picked"})["chow"]
    assert chow["p_adjusted"] == approx(ttest_ind(y[picked], y[~picked], equal_var=False).pvalue, rel=0.05)


def test_four_giant_stars_reverse_the_slope_of_starscyg(shared):
    model, columns = "log.light ~ log.Te", ["log.Te", "log.light"]
    path = shared / "data" / "classics" / "starsCYG.csv"
    entry = farout.clean(path, columns=columns, method="iqr", models=[model]).regression[0]
    assert entry["verdict"] == "heterogeneous"
    assert entry["reason"].startswith("The 5 flagged rows lower the slope of log.Te from 2.8 to -0.413.")
    assert "cut off the end of the range of log.Te" in entry["warnings"][0]
    by_response = {"formula": model, "split": '"log.light" > 5.7 and "log.Te" < 4'}
    entry = farout.clean(path, columns=columns, method="iqr", models=[by_response]).regression[0]
    assert (entry["rows"]["flagged"], entry["verdict"]) == (4, "heterogeneous")
    by_predictor = {"formula": model, "split": '"log.Te" < 3.6'}
    entry = farout.clean(path, columns=columns, method="iqr", models=[by_predictor]).regression[0]
    assert (entry["rows"]["flagged"], entry["verdict"]) == (4, "heterogeneous")


def test_far_rows_that_only_the_response_flags():
    draws = (partial(far, 1), partial(far, 1.3))
    same, steeper = (shares(entry_of(sampled(d, seed), columns=["y"]) for seed in range(20)) for d in draws)
    assert same["homogeneous"] >= 0.9
    assert steeper["p_adjusted"] >= 0.7


def test_flags_inside_the_range_bring_no_warning():
    entry = entry_of(sampled(partial(slips, line(300), 5, 10)), columns=["y"])
    assert (entry["verdict"], entry["warnings"]) == ("heterogeneous", [])


def test_the_threshold_decides_what_matters():
    columns = sampled(partial(far, 3))
    assert entry_of(columns, {"formula": "y ~ x", "threshold": 10})["verdict"] == "immaterial"


@pytest.mark.parametrize(
    ("split", "keys"), [("y > 105", {}), ("twice > 210", {"derived": {"twice": "2 * y"}})]
)
def test_a_split_on_the_response_is_adjusted(split, keys):
    chow = entry_of(sampled(partial(clean, 2000, "normal", 2)), {"formula": "y ~ x", "split": split}, **keys)[
        "chow"
    ]
    assert chow["p"] < 1e-10 < 0.05 < chow["p_adjusted"]


@pytest.mark.parametrize(("steepness", "verdict"), [(1, "homogeneous"), (3, "heterogeneous")])
def test_flags_on_a_predictor_alone(steepness, verdict):
    assert entry_of(sampled(partial(far, steepness)), columns=["x"])["verdict"] == verdict


def test_a_slope_that_rests_on_the_flagged_row_is_not_estimable():
    entry = entry_of({"x": [2, 2, 2, 2, 30], "y": [1.0, 2, 3, 2, 2.5]}, columns=["x"])
    assert "not estimable" in notes(entry, "without")["x"]
    assert entry["verdict"] == "not_assessed"
    assert entry["reason"] == "Without the flagged row, the slope of x is not estimable."
    slope = entry["fits"]["with"]["coefficients"][1]
    assert (slope["estimate"], slope["se_hc3"]) == (approx(0.5 / 28), None)
    assert (entry["influential"][0]["row"], entry["influential"][0]["leverage"]) == (5, approx(1))


def test_a_category_that_only_flagged_rows_have_is_not_estimable():
    columns = sampled(partial(clean, 60, "normal", 2)) | {"kind": ["a", "b"] * 29 + ["z"] * 2}
    columns["y"][-2:] += 500
    entry = entry_of(columns, "y ~ x + kind")
    assert (list(notes(entry, "without")), notes(entry, "with")) == (["kind[T.z]"], {})
    assert entry["verdict"] == "not_assessed"
    assert "kind[T.z] is not estimable" in entry["reason"]


def test_collinear_terms_do_not_hide_the_others():
    columns = sampled(partial(far, 3)) | {"a": np.arange(108) % 7}
    entry = entry_of(columns, "y ~ x + a + I(0.1 * a + 3)")
    assert list(notes(entry, "with")) == ["Intercept", "a", "I(0.1 * a + 3)"]
    right = entry_of(columns, "y ~ x + a")["chow"]
    assert (entry["chow"]["f"], entry["chow"]["df"]) == (approx(right["f"]), right["df"])
    assert entry["verdict"] == "heterogeneous"


@pytest.mark.parametrize(("last", "verdict"), [(0, "homogeneous"), (500, "heterogeneous")])
def test_an_exact_fit_is_not_judged_by_its_rounding(last, verdict):
    x = np.append(np.arange(30) / 7, 90.1)
    assert entry_of({"x": x, "y": 0.1 + x / 3 + np.append(np.zeros(30), last)})["verdict"] == verdict


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("value", [1e9, 1e18, 1e200])
def test_one_huge_value_spoils_only_the_fit_that_has_it(column, value):
    columns = sampled(partial(clean, 100, "normal", 2))
    columns[column][7] = value
    entry = entry_of(columns)
    assert entry["verdict"] == "heterogeneous"
    assert entry["influential"][0]["row"] == 8
    assert entry["fits"]["without"]["coefficients"][1]["estimate"] == approx(2, abs=0.4)


@pytest.mark.parametrize("model", ["y ~ x", "y ~ log(x) + C(x)"])
@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        ([], [], "No row has a usable value"),
        ([np.nan, 1], [1, np.nan], "No row has a usable value"),
        ([1, 2, 3, 4, 5], [2, 1, 4, 3, 5], "No row of this model is flagged"),
        ([1, 2, None, None, 3], [1, 2, 3, 2, 90], "too few are left"),
    ],
)
def test_not_assessed_says_why(model, x, y, reason):
    entry = entry_of({"x": np.array(x, float), "y": np.array(y, float)}, model)
    assert entry["verdict"] == "not_assessed"
    assert reason in entry["reason"]


def test_a_shift_in_level_counts_although_a_term_is_not_estimable():
    x = np.tile(np.arange(-10.0, 11), 5)
    y = 20 + np.sin(np.arange(105)) + 300 * (x == 0)
    entry = entry_of({"x": x, "y": y, "unused": 0}, "y ~ x + unused")
    assert entry["reason"].startswith("The 5 flagged rows raise the mean prediction of y from 20 to 34")


def test_a_large_shift_without_evidence_is_a_warning():
    entry = entry_of(sampled(partial(clean, 5000, "t(5)", 0.4)), columns=["y"])
    assert entry["verdict"] == "homogeneous"
    assert re.match(r"Even so, the \d+ flagged rows raise the slope of x from", entry["warnings"][0])
