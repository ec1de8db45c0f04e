"""Fits and tests against published answers and R's."""

import pandas as pd
import pytest
from pytest import approx

import farout

CLASSICS = ["gasoline", "hbk", "journals", "pima", "public_schools", "stackloss", "starsCYG", "telef", "wood"]
NIST = {"norris": 1, "pontius": 2, "filip": 10, "longley": 0} | {f"wampler{i}": 5 for i in range(1, 6)}


def column(fit, name):
    return [coefficient[name] for coefficient in fit["coefficients"]]


def cases(shared, expected, name):
    path = next(path for path in expected if path.endswith(f"{name}.csv"))
    frame = pd.read_csv(shared / "data" / path)
    frame["position"] = range(1, len(frame) + 1)
    for case in expected[path]["regression"].values():
        rows = ", ".join(map(str, case.get("second_group_rows", [0])))
        model = {"formula": case["formula"], "split": f"position in ({rows})"}
        yield case, farout.clean(frame, columns=["position"], method="iqr", models=[model]).regression[0]


@pytest.mark.parametrize("name", [*CLASSICS, "diamonds", "nyc_taxis"])
def test_agrees_with_r(shared, expected, name):
    for case, entry in cases(shared, expected, name):
        for theirs, ours in (("all_rows", "with"), ("without", "without")):
            if right := case.get(theirs):
                fit = entry["fits"][ours]
                assert (fit["n"], fit["r2"]) == (right["n"], approx(right["r_squared"]))
                assert column(fit, "estimate") == approx(right["coef"])
                for key in ("se", "se_hc3", "p"):
                    assert column(fit, key) == approx(right[key], abs=1e-300, rel=1e-6)
        worst = entry["influential"][0]
        assert {"row": worst["row"], "value": worst["cooks_distance"]} == approx(case["max_cooks_distance"])
        if right := case.get("chow") or case.get("chow_predictive"):
            chow = entry["chow"]
            assert chow["form"] == ("breakpoint" if "chow" in case else "predictive")
            assert chow["df"] == [right["df1"], right["df2"]]
            assert (chow["f"], chow["p"]) == approx((right["F"], right["p"]), abs=1e-300, rel=1e-6)
            assert chow["p_adjusted"] >= chow["p"] or right["df1"] < 8
            print("PADJ", name, chow)


def test_gasoline_has_greenes_two_chow_statistics(shared, expected):
    tests = {entry["chow"]["form"]: entry["chow"]["f"] for _, entry in cases(shared, expected, "gasoline")}
    assert tests == {"breakpoint": approx(14.958, abs=5e-4), "predictive": approx(1.8166, abs=5e-5)}


@pytest.mark.parametrize("pieces", ["whole", "small_pieces"])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(shared, expected, name, pieces, request):
    if pieces != "whole":
        request.getfixturevalue(pieces)
    frame = pd.read_csv(shared / "data" / "nist" / f"{name}.csv")
    terms = [f"I(x**{power})" for power in range(1, NIST[name] + 1)] or frame.columns.drop("y")
    result = farout.clean(frame, columns=["y"], method="iqr", models=[f"y ~ {' + '.join(terms)}"])
    fit, right = result.regression[0]["fits"]["with"], expected[f"nist/{name}.csv"]["published"]["certified"]
    digits = 1e-5 if name in ("filip", "wampler5") else 1e-6
    assert column(fit, "estimate") == approx(right["coef"], rel=digits, abs=0)
    exact = 1e-8 if right["residual_sd"] == 0 else 0
    assert column(fit, "se") == approx(right["se"], rel=digits, abs=exact)
    assert (fit["residual_sd"], fit["r2"]) == approx(
        (right["residual_sd"], right["r_squared"]), digits, exact
    )
