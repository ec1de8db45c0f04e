import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import farout
from farout.audit.formula_safety import is_arithmetic
from farout.audit.replay import replay
from farout.audit.restore import restore
from farout.stats.hashing import row_hashes
from farout.store.files import hash_folder
from farout.store.folder import RunFolder
from farout.treatments.registry import TREATMENTS

ROWS = 30
MEASURES = {
    pa.float64(): st.floats(),
    pa.float32(): st.floats(width=32),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(2**53, 2**64 - 1),
    pa.decimal128(38, 10): st.integers(-(10**38) + 1, 10**38 - 1).map(lambda n: Decimal(f"{n}e-10")),
    pa.decimal128(5, 2): st.decimals(-999, 999, places=2),
}
OTHER_COLUMNS = {
    "zoned": pa.array([1, None, 1711848600123456789], pa.timestamp("ns", "Europe/Berlin")),
    "big": pa.array([2**63 - 1, None, 2**53 + 1]),
    "zeros": pa.array(["007", "", None]),
    "viewed": pa.array(["a text of over twelve bytes", "", None], pa.string_view()),
    "nan": pa.array([float("nan"), -0.0, None]),
    "money": pa.array([Decimal("0.10"), None, Decimal("-1e30")], pa.decimal256(50, 2)),
    "day": pa.array([date(1, 1, 1), None, date(9999, 12, 31)]),
    "clock": pa.array([time(0), None, time(23, 59, 59, 1)]),
    "span": pa.array([timedelta(-1), None, timedelta(0)]),
    "bytes": pa.array([b"\xff\x00", b"", None]),
    "uuid": pa.array([b"0" * 16, b"1" * 16, None], pa.uuid()),
    "yes": pa.array([True, False, None]),
    "nothing": pa.nulls(3),
    "list": pa.array([[1.5, None], [], None], pa.list_(pa.field("element", pa.float64()))),
    "struct": pa.array([{"a": 1, "at": datetime(2024, 1, 1, tzinfo=UTC)}, {"a": None}, None]),
    "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
    "category": pa.array(["low", "high", None]).dictionary_encode(),
}


def _source(kind, odd):
    values = [10 + i % 7 for i in range(ROWS)]
    values[6:8] = 26, 100
    for position, value in odd.items():
        values[position] = value
    columns = {name: pa.concat_arrays([three] * (ROWS // 3)) for name, three in OTHER_COLUMNS.items()}
    table = pa.table(columns | {"x": pa.array(values, kind)})
    return table.append_column(pa.field("t", pa.int64(), nullable=False), [range(ROWS)])


def _as_text(table):
    """Text tells NaN from NULL, and -0.0 from 0.0."""
    return table.schema, repr(table.set_column(0, "zoned", table["zoned"].cast(pa.int64())).to_pylist())


@pytest.mark.parametrize("treatment", TREATMENTS)
@settings(
    max_examples=5, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(data=st.data())
def test_restore_equals_the_source(tmp_path, small_pieces, monkeypatch, treatment, data):
    monkeypatch.setattr("farout.store.folder.RANGE_ROWS", 11)
    kind = data.draw(st.sampled_from(list(MEASURES)))
    source = _source(
        kind, data.draw(st.dictionaries(st.integers(8, ROWS - 1), st.none() | MEASURES[kind], max_size=5))
    )
    chosen = {"value": 12} if treatment == "value" else treatment
    treat = {
        "outlier": "drop",
        "extreme": chosen,
        "missing": chosen if TREATMENTS[treatment].fills else "keep",
    }
    output = Path(mkdtemp(dir=tmp_path))
    result = farout.clean(
        source, output=output, columns={"x": {"missing": [11]}}, method="iqr", treat=treat, order_by="t"
    )
    restore(RunFolder(result.path), output / "restored.parquet")
    assert _as_text(pq.read_table(output / "restored.parquet")) == _as_text(source)


def test_row_hashes_tell_values_apart_in_any_layout():
    for name, three in OTHER_COLUMNS.items():
        hashes = row_hashes(pa.table({name: three}))
        assert len(set(hashes)) == (1 if name == "nothing" else 3), name
        again = pa.chunked_array([pa.concat_arrays([three, three]).slice(2, 3), three.slice(2)])
        assert row_hashes(pa.table({name: again})).tolist() == hashes[[2, 0, 1, 2]].tolist(), name
    texts = pa.array(["", "\0", "a", "a\0", "12345678", "123456789", "abcdefgh12345678", "12345678abcdefgh"])
    hashes = row_hashes(pa.table({"text": texts}))
    assert len(set(hashes)) == len(texts)
    assert np.array_equal(hashes, row_hashes(pa.table({"text": texts.dictionary_encode()})))


@pytest.fixture
def run(project, sales):
    lines = [f"{i},{store},{x},{i % 7}" for i, store, x in zip(*sales.values(), strict=True)]
    Path("sales.csv").write_text("\n".join(["id,store,x,tokens", *lines, "140,a,oops,1", "141,a,-1,2"]))
    project.configure(
        source="sales.csv",
        group_by="store",
        method="auto",
        derived={"secret_sauce": "tokens + 1"},
        contract={"columns": {"x": {"checks": {"ge": 0}}}},
        treat={"extreme": "median"},
        models=["x ~ log(secret_sauce) + C(store)"],
    )
    run = project.run()
    for name in ("sales.csv", "farout.yaml"):
        Path(name).unlink()
    return run


def test_replay_needs_only_the_folder(project, run):
    assert run["rows"]["quarantined"] == 2
    result = project.json("replay", run["path"])
    assert (result["differences"], result["notes"], len(result["compared"])) == ([], [], 6)


def test_replay_finds_a_forgery_that_has_the_right_hashes(project, run):
    folder = Path(run["path"]).rename("forged")
    changes = pq.read_table(folder / "changes.parquet")
    pq.write_table(changes.set_column(3, "new", [["77"] * len(changes)]), folder / "changes.parquet")
    assert "changes.parquet was edited" in project.text("replay", folder, status=1)
    assert "damaged" in project.refusal("restore", folder, "source.parquet")
    assert "damaged" in project.refusal("explain", folder, "--row", 5)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest | {"files": hash_folder(folder)}))
    assert "changes.parquet: new differs" in project.text("replay", folder, status=1)


def test_restore_overwrites_nothing_and_adds_nothing_to_a_run(project, run):
    project.text("restore", "sales", "source.parquet")
    assert pq.read_table("source.parquet")["x"].to_pylist()[-2:] == [None, -1]
    assert "exists" in project.refusal("restore", "sales", "source.parquet")
    assert "must not change" in project.refusal("restore", "sales", Path(run["path"], "source.parquet"))


@pytest.mark.parametrize(
    ("formula", "safe"),
    [
        ("np.log(y) ~ poly(x, degree=2) * C(`a b`, Treatment('iOS')) + I(x^2) - 1", True),
        ("y ~ open('note')", False),
        ("y ~ np.load('note')", False),
        ("y ~ x.to_csv('note')", False),
        ("y ~ log(x).tofile('note')", False),
        ("y ~ I(np.save)", False),
    ],
)
def test_only_arithmetic_is_replayed(formula, safe):
    assert is_arithmetic(formula, pa.schema(dict.fromkeys(("x", "y", "a b"), pa.float64()))) is safe


def test_a_method_whose_formula_is_code_is_not_replayed(tmp_path, sales):
    method = {"name": "residual", "formula": "x ~ np.cbrt(id)"}
    result = farout.clean(pa.table(sales), output=tmp_path, columns="x", method=method)
    with pytest.raises(farout.InputError, match="never runs"):
        replay(RunFolder(result.path))


def test_a_formula_that_is_code_is_left_out_of_a_replay(tmp_path, sales):
    result = farout.clean(
        pa.table(sales), output=tmp_path, columns="x", method="iqr", models="x ~ np.cbrt(id)"
    )
    replayed = replay(RunFolder(result.path))
    assert (replayed.differences, "regression.json" in replayed.compared) == ([], False)


def test_views_inside_lists_and_structs_can_be_quarantined_and_restored(project):
    text = pa.string_view()
    nested = {
        "list": pa.array([["a"]] * 21, pa.large_list(text)),
        "struct": pa.array([{"a": "b"}] * 21, pa.struct({"a": text})),
    }
    project.write({"x": [50, 51, 49, 52] * 5 + [900]} | nested)
    project.configure(treat="drop")
    assert project.run()["rows"]["quarantined"] == 1
    project.text("restore", "sales", "restored.parquet")
    assert pq.read_table("restored.parquet").equals(pq.read_table("sales.parquet"))


def test_replay_allows_rows_of_equal_influence_in_either_order(project, monkeypatch):
    """A line through two pairs misses both rows of a pair by as much. Other pieces round another way."""
    y = np.random.default_rng(0).normal(size=200)
    project.write({"shop": np.arange(200) % 50, "w": np.arange(200) // 50 % 2 * 0.3 + 0.1, "x": y})
    project.configure(models={"formula": "x ~ w", "by": "shop"})
    with monkeypatch.context() as patch:
        patch.setattr("farout.engine.snapshot.PIECE_ROWS", 30)
        project.run()
    assert project.json("replay", "sales")["differences"] == []


def test_a_row_that_failed_a_check_is_not_taken_for_a_dropped_one(project, sales):
    Path("checks.py").write_text(
        "import pandera.pandas as pa\n"
        "check = pa.Check(lambda ids: ids != 101, error='sold, dropped')\n"
        "Sales = pa.DataFrameSchema({'id': pa.Column(checks=check)})\n"
    )
    project.write(sales)
    project.configure(contract="checks:Sales", treat={"extreme": "drop"}, group_by="store")
    reasons = project.read(project.run(), "quarantine")["_reason"].to_pylist()
    assert [reason.endswith(", dropped") for reason in reasons] == [True, True]
    assert "the row failed the contract" in project.text("explain", "sales", "--row", 2)
    assert "the row failed the contract" not in project.text("explain", "sales", "--row", 5)
    assert project.json("replay", "sales")["ok"]
