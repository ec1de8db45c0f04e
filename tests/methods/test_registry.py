"""What holds for every method."""

import json

import numpy as np
import pyarrow as pa
import pytest

from farout.methods.fences.one_column import OneColumn
from farout.methods.registry import METHODS, MULTIVARIATE
from tests.methods.helpers import ALL, by_default, fences, not_assessed, rows

RANDOM = np.random.default_rng(7)
Y = RANDOM.normal(50, 5, 240)
X = Y + RANDOM.normal(0, 2, 240)
X[100], X[150:162] = 5000, X[150]  # a slip, and a stuck sensor
GROUP = {"g": np.arange(240) // 120}
TAILED = [name for name, kind in METHODS.items() if issubclass(kind, OneColumn)]


def planted(name):
    return 162 if name == "flatline" else 101


@pytest.fixture(scope="module", params=ALL)
def usual(request):
    return request.param, by_default(request.param, X, Y)


def test_finds_the_planted_fault_and_changes_nothing(usual):
    name, result = usual
    flags = {flag["row"]: flag for flag in result.arrow("flagged").to_pylist()}
    assert (flags[planted(name)]["column"], flags[planted(name)]["method"]) == ("x", name)
    assert len(flags) < 15
    assert all(flag["score"] > 0 for flag in flags.values())
    assert result.arrow("treated")["x"].to_pylist() == X.tolist()


def test_a_flagged_value_lies_outside_its_bounds(usual):
    flagged = usual[1].flagged
    assert not flagged.value.between(flagged.lower, flagged.upper).any()


def test_missing_values_are_passed_over_and_infinity_is_extreme(usual):
    name, result = usual
    x = pa.array([*X, None, np.nan, np.inf])
    padded = by_default(name, x, np.append(Y, [50, 50, 50]))
    assert rows(padded) == [*rows(result), 243]
    assert padded.flagged.set_index("row").level[243] == "extreme"


def test_row_order_does_not_matter(usual):
    name, result = usual
    order = np.random.default_rng(1).permutation(240)
    shuffled = by_default(name, X[order], Y[order], {"t": order})
    assert sorted(order[np.array(rows(shuffled)) - 1] + 1) == rows(result)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_units_do_not_matter(usual, scale, shift):
    name, result = usual
    limits = {"lower": shift - 1e3 * scale, "upper": shift + 1e3 * scale} if name == "bounds" else None
    moved = rows(by_default(name, X * scale + shift, Y * scale + shift, settings=limits))
    if name == "auto" or (shift and name in ("log_iqr", "lognormal")):  # these depend on where zero is
        assert planted(name) in moved
    else:
        assert moved == rows(result)


@pytest.mark.parametrize("name", ALL)
def test_where_pieces_begin_does_not_matter(name, monkeypatch):
    whole = by_default(name, X, Y, GROUP, group_by="g")
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 53)
    monkeypatch.setattr("farout.engine.gather.BLOCK_ROWS", 16)
    cut = by_default(name, X, Y, GROUP, group_by="g")
    assert planted(name) in rows(cut)
    assert cut.flagged.equals(whole.flagged)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    "x", [[7] * 4, [0.1] * 12, [0.1] * 300, [5.0], [None] * 30, [*range(1, 21)]], ids=len
)
def test_plain_data_has_no_flags(name, x):
    x = pa.array(x, pa.float64())
    # On a log scale 1 is far below 2 to 20: Tukey's lower fence is 1.33.
    assert rows(by_default(name, x, x)) == ([1] if (name, len(x)) == ("log_iqr", 20) else [])


@pytest.mark.parametrize("name", ALL)
def test_huge_values_are_flagged_or_reported(name):
    x = X.copy()
    x[[100, 200]] = 1.7e308, -1.7e308
    result = by_default(name, x, Y)
    assert planted(name) in rows(result) or sum(not_assessed(result).values()) == 240


@pytest.mark.parametrize("name", ["zscore", "esd"])
def test_values_whose_squares_vanish_are_reported(name):
    result = by_default(name, X * 1e-200, Y)
    assert (rows(result), list(not_assessed(result).values())) == ([], [240])


@pytest.mark.parametrize("name", [name for name in ALL if name != "bounds"])
def test_a_small_group_is_reported_or_judged_by_its_parent(name):
    small = [99, 100, 101, 161]
    keys = {"g": np.zeros(240, int), "h": np.isin(np.arange(240), small)}
    grouping = {"group_by": ["g", "h"], "min_group_size": 11}  # up to 10, auto lets a group borrow its spread
    skipped = by_default(name, X, Y, keys, **grouping)
    assert not {101, 162} & set(rows(skipped))
    assert sum(not_assessed(skipped).values()) == 4
    keys["g"][100] = 1  # alone in its parent too, so judged by the table
    judged = by_default(name, X, Y, keys, small_groups="parent", **grouping)
    assert planted(name) in rows(judged)
    assert not not_assessed(judged)


@pytest.mark.parametrize("name", TAILED)
@pytest.mark.parametrize(
    ("tails", "found", "spared", "unbound"), [("upper", 101, 51, "lower"), ("lower", 51, 101, "upper")]
)
def test_one_tail(name, tails, found, spared, unbound):
    x = X.copy()
    x[[50, 100]] = 5, 110
    result = by_default(name, x, Y, settings={"tails": tails})
    assert found in rows(result)
    assert spared not in rows(result)
    assert fences(result)[unbound] is None


@pytest.mark.parametrize("name", [name for name in TAILED if not name.startswith("log")])
@pytest.mark.parametrize(("transform", "forward"), [("log", np.log), ("sqrt", np.sqrt)])
def test_a_transform_is_the_method_on_transformed_values(name, transform, forward):
    direct = by_default(name, forward(X), Y).flagged
    result = by_default(name, np.append(X, -3), np.append(Y, 50), settings={"transform": transform})
    assert rows(result) == direct.row.tolist()
    assert forward(result.flagged.upper.to_numpy(float)) == pytest.approx(direct.upper.to_numpy(float))
    assert list(not_assessed(result).values()) == [1]


@pytest.mark.parametrize("name", [name for name in TAILED if not name.startswith("log")])
def test_yeo_johnson_takes_skewed_values_of_either_sign(name):
    x = np.random.default_rng(2).lognormal(0, 0.5, 240) - 1
    x[100] = 1000
    result = by_default(name, x, Y, settings={"transform": "yeo_johnson"})
    assert 101 in rows(result)
    assert len(rows(result)) <= 8
    assert not result.flagged.value.between(result.flagged.lower, result.flagged.upper).any()


@pytest.mark.parametrize("name", ALL)
def test_a_fit_is_plain_data(name, tmp_path):
    folder = by_default(name, X, Y, output=tmp_path).path / "inputs"
    (model,) = json.loads((folder / "model.json").read_bytes())
    if model["arrays"]:
        with np.load(folder / "model.npz", allow_pickle=False) as arrays:
            assert {array.dtype.kind for array in arrays.values()} <= set("biuf")
    assert model["columns"] == (["x", "y"] if name in MULTIVARIATE else ["x"])


def test_every_setting_is_described():
    for kind in (METHODS | MULTIVARIATE).values():
        assert kind.label
        assert all(field.description for name, field in kind.model_fields.items() if name != "name")
