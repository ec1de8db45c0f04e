import json
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from formulaic import model_matrix
from pytest import approx

import farout
from farout.errors import InputError
from farout.formulas.columns import columns_of
from farout.formulas.design import Design
from farout.formulas.formula import Formula


def table(rows=40):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(1, 9, rows))
    kind = np.repeat(["d", "b", "c", "a"], rows // 4)
    return pa.table({"x": x, "y": x + rng.normal(size=rows), "kind": kind, "n": np.arange(rows) % 3})


def learnt(text, whole, size=7):
    def scan(work):
        starts = range(0, len(whole), size)
        return [work(part := whole[i : i + size], None, i + 1 + np.arange(len(part))) for i in starts]

    return Design.learn(Formula.parse(text, whole.schema), scan)


def estimates(frame, model, column="y"):
    fit = farout.clean(frame, columns=[column], method="iqr", models=[model]).regression[0]["fits"]["with"]
    return {c["term"]: c["estimate"] for c in fit["coefficients"]}


@pytest.mark.parametrize(
    "side",
    [
        "x + n",
        "kind",
        "C(n) * x",
        "scale(x) + center(log(x))",
        "poly(x, 3)",
        "bs(x, df=5)",
        "cr(x, df=3)",
        "C(x > 5)",
        "C(kind, contr.treatment('c'))",
        "C(kind, contr.sum)",
        "0 + kind + kind:x",
        "I(kind == 'a')",
        "np.sqrt(x) + x.abs()",
    ],
)
def test_batches_agree_with_formulaic_on_the_whole_table(side):
    whole = table()
    right = model_matrix(f"y ~ {side}", whole.to_pandas(), context={})
    design = learnt(f"y ~ {side}", whole)
    design = Design(design.formula, json.loads(json.dumps(design.state)))
    parts = [design.matrix(columns_of(design.formula, whole[i : i + 15]))[0] for i in (0, 15, 30)]
    assert design.terms == tuple(right.rhs.columns)
    assert approx(np.column_stack([right.rhs, right.lhs]).astype(float)) == np.hstack(parts).T


def test_an_unknown_level_is_not_taken_for_the_reference():
    design = learnt("y ~ kind + C(n)", table())
    new = pa.table({"y": [1.0] * 4, "kind": ["b", "new", None, "a"], "n": [0, 0, 0, 7]})
    assert design.matrix(columns_of(design.formula, new))[1].tolist() == [True, False, False, False]


def test_one_log_of_zero_does_not_spoil_a_transform():
    whole = pa.table({"x": [0.0, 1, 10, 100], "y": [1.0, 2, 3, 4]})
    design = learnt("y ~ center(log10(x))", whole)
    matrix, usable = design.matrix(columns_of(design.formula, whole))
    assert (usable.tolist(), matrix[1].tolist()) == ([False, True, True, True], [0, -1, 0, 1])


@pytest.mark.parametrize(
    "name", ["Größe (cm)", 'a"b', "row", "log", "C", "class", "a~b", "2024", "x^2", "a.b"]
)
def test_any_column_name_works_in_backticks(name):
    frame = table().to_pandas()
    plain = estimates(frame, "y ~ x"), estimates(frame, "y ~ log(x) + kind")
    frame = frame.rename(columns={"x": name})
    assert estimates(frame, f"y ~ `{name}`")[name] == plain[0]["x"]
    assert estimates(frame, f"y ~ log(`{name}`) + kind")[f"log({name})"] == plain[1]["log(x)"]


def test_terms_keep_the_formulas_order():
    assert list(estimates(table(), "y ~ x:n + x + n")) == ["Intercept", "x:n", "x", "n"]


def test_a_caret_is_a_power_and_integers_do_not_overflow():
    x = np.arange(1, 21) * 100_000
    frame = pd.DataFrame({"x": x, "y": x.astype(float) ** 4})
    assert estimates(frame, "y ~ 0 + I(x^4)") == {"I(x ** 4)": approx(1)}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("y ~ x + x^2", "y ~ x + I(x**2)"),
        ("y ~ x + x ** 2 + x^3", "y ~ x + I(x**2) + I(x**3)"),
        ("y^2 ~ log (x)^2 + x^-1 + x^(1/2)", "I(y**2) ~ I(log(x)**2) + I(x**-1) + I(x**(1/2))"),
        ("y ~ (x - 5)^2 + (x / (1 + 1) - n)^2 + 2^n", "y ~ I((x - 5)**2) + I((x / 2 - n)**2) + I(2**n)"),
        ("y ~ (x + x^2):kind + x^2:n", "y ~ (x + I(x**2)):kind + I(x**2):n"),
        ("y ~ {x^2} + sqrt(x^3)", "y ~ I(x**2) + sqrt(x**3)"),
        ("y ~ (x + n)^2", "y ~ x + n + x:n"),
    ],
)
def test_a_power_needs_no_wrapping(written, meant):
    assert sorted(estimates(table(), written).values()) == approx(sorted(estimates(table(), meant).values()))


def test_dates_are_days_and_truth_is_one():
    columns = {
        "day": [date(2026, 1, 1) + timedelta(i) for i in range(12)],
        "on": [i % 2 == 1 for i in range(12)],
        "y": [Decimal(2 * i + 5 * (i % 2)) for i in range(12)],
    }
    found = estimates(pa.table(columns), "y ~ day + on")
    assert (found["day"], found["on"]) == approx((2, 5))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y ~ kinds", "no such column. Did you mean 'kind'"),
        ("y ~ log(w)", "names 'w'"),
        ("y + x", "no response"),
        ("~ x", "no response"),
        ("y ~ x +", "Cannot evaluate"),
        ("y ~ (x", "Cannot evaluate"),
        ("y ~ lg(x)", "no function. Did you mean"),
        ("y ~ log(kind)", "Cannot evaluate"),
        ("y ~ kind^2", "Cannot evaluate"),
        ("y ~ x^", "Cannot evaluate"),
        ("y ~ x | n", "response ~ predictors"),
        ("y ~ .", "Name the predictors"),
        ("y ~ 0", "response ~ predictors"),
        ("kind ~ x", "not one number"),
        ("y + n ~ x", "not one number"),
        ("y ~ I(x - x.mean())", "depends on other rows"),
        ("y ~ lag(x)", "depends on other rows"),
        ({"formula": "y ~ x", "by": "knd"}, "`by` names 'knd'"),
        ({"formula": "y ~ x", "split": "w > 1"}, "Cannot evaluate"),
    ],
)
def test_a_bad_model_is_explained(model, message):
    with pytest.raises(InputError, match=message):
        estimates(table(), model)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y ~ C(x)", "over 500 levels"),
        ("y ~ C(x // 30) : C(x % 30)", "the limit is 500"),
        ({"formula": "y ~ x", "by": "x"}, "20,001 groups"),
    ],
)
def test_limits_are_refused(model, message):
    x = np.arange(20_001 if isinstance(model, dict) else 600)
    with pytest.raises(InputError, match=message):
        estimates(pa.table({"x": x, "y": np.sin(x)}), model)


def test_a_sampled_transform_does_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr("farout.formulas.levels.STATE_ROWS", 20)
    first, second = (learnt("y ~ bs(x, df=4) + center(n)", table(), size) for size in (7, 40))
    assert first.state["transforms"] == second.state["transforms"]
    assert first.matrix(columns_of(first.formula, table()))[1].all()


def test_the_mean_alone_is_a_model():
    assert estimates(table(), "y ~ 1") == {"Intercept": approx(np.mean(table()["y"].to_numpy()))}


@pytest.mark.parametrize("value", [b"\xff", [1]])
def test_a_column_of_neither_numbers_nor_text_is_refused(value):
    with pytest.raises(InputError, match="cannot use 'odd'"):
        estimates(table().append_column("odd", pa.array([value] * 40)), "y ~ odd")
