"""Threads, long pieces and reused memory."""

import threading
import time
from decimal import Decimal
from itertools import pairwise
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import farout
from farout.engine.external_sort import sorted_on_disk
from farout.engine.groups import number_groups
from farout.engine.keys import KeyCodes
from farout.engine.snapshot import Snapshot, decoded
from farout.engine.threads import finished_in_order, side_by_side
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.stats.describe import Moments
from farout.stats.floats import as_floats


def test_results_keep_their_order_and_the_first_error_wins():
    assert side_by_side(lambda n: n * n, range(50), 3) == [n * n for n in range(50)]
    later_failed, begun = threading.Event(), []

    def work(n):
        begun.append(n)
        if n == 0:
            later_failed.wait(10)
        later_failed.set()
        raise ValueError(n)

    with pytest.raises(ValueError, match="0"):
        side_by_side(work, range(50), 2)
    assert sorted(begun) == [0, 1]


def test_items_are_finished_in_order_and_an_error_leaves_none_waiting():
    def begin(n):
        time.sleep(0.002 * (n % 3 == 0))
        return 1 // (n - 40) and n

    finished = []
    finished_in_order(begin, finished.append, range(40), 3)
    assert finished == list(range(40))
    with pytest.raises(ZeroDivisionError):
        finished_in_order(begin, finished.append, range(38, 60), 3)


def test_an_interrupt_stops_the_passes_that_run_beside_it():
    begun, done, caller = threading.Event(), [], threading.current_thread()

    def item(n):
        begun.set()
        done.append(time.sleep(0.001))

    def job(_):
        if threading.current_thread() is caller:
            begun.wait(10)
            raise KeyboardInterrupt
        side_by_side(item, range(20_000), 2)

    with pytest.raises(KeyboardInterrupt):
        side_by_side(job, range(2), 2)
    assert 0 < len(done) < 20_000
    assert side_by_side(abs, [-1, -2], 2) == [1, 2]


@pytest.mark.parametrize("distinct", [(1,), (3, 40), (300_000,), (5000, 5000), (3, 70_000, 70_000, 2)])
@pytest.mark.parametrize("threads", [1, 3])
def test_groups_and_slots_are_those_of_a_stable_sort(distinct, threads):
    random, rows = np.random.default_rng(2), 400_000 if distinct == (300_000,) else 100_000
    frame = pd.DataFrame(
        {f"k{i}": random.integers(0, n, rows) for i, n in enumerate(distinct)}, dtype="Int64"
    )
    frame, valid = frame.mask(random.random(frame.shape) < 0.01), random.random(rows) > 0.1
    table, work = pa.table(frame), Workspace(threads=threads)
    pieces = [slice(*ends) for ends in pairwise([0, 10, 70_000, 70_000, rows])]
    codes = KeyCodes.empty(work, table.column_names, [valid[piece] for piece in pieces])
    dictionaries = [codes.encode(i, table[piece]) for i, piece in enumerate(pieces)]

    groups, membership = number_groups(work, codes, dictionaries)

    group, slot = (np.concatenate([of[i] for i in range(4)]) for of in (membership.number, membership.slot))
    expected = frame[valid].groupby(list(frame), dropna=False)
    assert (group[valid] == expected.ngroup()).all()
    assert (groups.sizes == expected.size()).all()
    assert groups.keys.take(group[valid]).equals(table.filter(valid))
    assert (np.argsort(slot) == np.argsort(np.where(valid, group, np.inf), kind="stable")).all()


def test_too_many_combinations_of_keys_are_refused(monkeypatch):
    monkeypatch.setattr("farout.engine.keys.MAX_GROUPS", 4000)
    table = pa.table({"a": np.arange(9000) % 3000, "b": np.arange(9000) // 3, "x": np.ones(9000)})
    with pytest.raises(InputError, match="over 4,000 groups"):
        farout.clean(table, group_by=["a", "b"], columns=["x"], method="iqr")


def test_longer_pieces_change_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 10)
    random = np.random.default_rng(3)
    table = pa.table({"g": random.choice(list("abc"), 1000), "x": random.standard_t(2, 1000).round(2)})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=10)
    snapshot = Snapshot.of_parquet([tmp_path / "t.parquet"], tmp_path)
    assert [len(snapshot.sized_for(Workspace(tmp_path, room)).pieces) for room in (6000, 1 << 32)] == [
        100,
        34,
    ]
    keys = {"group_by": "g", "method": "iqr", "treat": {"extreme": "median"}}
    short, long = (farout.clean(tmp_path / "t.parquet", memory_limit=limit, **keys) for limit in (20_000, 0))
    assert short.flags["extreme"] > 10
    assert all(short.arrow(name) == long.arrow(name) for name in ("flagged", "treated", "changes"))
    assert short.profile == long.profile


def test_text_stays_coded_when_row_groups_with_their_own_dictionaries_are_joined(tmp_path):
    names = np.random.default_rng(0).choice([f"shop number {n}" for n in range(5)], 30_000)
    table = pa.table({"shop": names, "x": np.arange(30_000) % 7})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1000)
    result = farout.clean(tmp_path / "t.parquet", group_by="shop", method="iqr", output=tmp_path / "runs")
    treated = pq.ParquetFile(result.path / "treated.parquet")
    assert treated.read() == table
    assert treated.metadata.row_group(0).column(0).total_uncompressed_size < 30_000  # under a byte a row


@pytest.mark.parametrize("row_group_size", [100, 4000, None])
def test_pieces_that_are_too_large_for_the_memory_limit_are_cut(row_group_size, tmp_path, monkeypatch):
    monkeypatch.setattr("farout.engine.workspace._LEAST_PIECE_BYTES", 10_000)
    table = pa.table({"g": ["a", "b"] * 2000, "x": np.random.default_rng(0).standard_t(2, 4000)})
    snapshot = Snapshot.of_table(table)
    if row_group_size:
        pq.write_table(table, tmp_path / "t.parquet", row_group_size=row_group_size)
        snapshot = Snapshot.of_parquet([tmp_path / "t.parquet"], tmp_path)
    cut = snapshot.sized_for(Workspace(tmp_path, 1 << 20))
    pieces = [decoded(cut.read(piece), table.schema) for piece in cut.pieces]
    assert max(piece.nbytes for piece in pieces) <= 10_000
    assert pa.concat_tables(pieces) == table
    assert [piece.first_row for piece in cut.pieces] == np.cumsum([1, *map(len, pieces[:-1])]).tolist()


@pytest.mark.parametrize(
    "kind",
    [
        pa.decimal32(9, 2),
        pa.decimal64(18, 4),
        pa.decimal128(38, 9),
        pa.decimal128(30, 25),
        pa.decimal256(60, 0),
    ],
)
def test_decimals_become_the_nearest_floats(kind):
    random = Random(0)
    digits = [random.randrange(-(10**n) + 1, 10**n) for n in range(kind.precision + 1) for _ in range(20)]
    digits += [n for n in (2**53 - 1, 2**53 + 1, -(2**63), 2**64, 2**64 + 1) if abs(n) < 10**kind.precision]
    values = [None, *(Decimal(f"{n}e-{kind.scale}") for n in digits), None]
    array = pa.array(values, kind)
    found = as_floats(pa.chunked_array([array[:7], array[:0], array[7:]]))
    np.testing.assert_array_equal(found, [np.nan if value is None else float(value) for value in values])


@pytest.mark.parametrize("offset", [0, 1e9, -1e300])
def test_moments_ignore_the_skipped_values_however_large(offset):
    kept = np.sort(np.random.default_rng(1).lognormal(size=200_000))
    values = np.sort(np.concatenate([kept, np.full(150_000, offset)]))
    moments, centred = Moments.of(values, np.flatnonzero(values == offset)), kept - kept.mean()
    expected = len(kept), kept.mean(), (centred**2).sum(), (centred**3).sum()
    assert (moments.n, moments.mean, moments.m2, moments.m3) == pytest.approx(expected, rel=1e-12)


def test_values_that_single_precision_cannot_tell_apart_are_judged_exactly():
    for scale, offset in ((1, 1e12), (1e-60, 0), (1e60, 0)):
        values = np.array([*range(1, 21), 31.9, 32.1]) * scale + offset
        q1, q3 = np.quantile(values, [0.25, 0.75])
        values[-2:] = q3 + (q3 - q1) * np.array([1.49, 1.51])
        result = farout.clean(pa.table({"x": values}), columns=["x"], method="iqr")
        assert result.flagged.row.tolist() == [22]
        assert result.profile["x"]["pooled"]["flags"] == 1


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_text_that_only_some_files_hold_as_a_dictionary(tmp_path, kind):
    for number, coded in enumerate((True, False)):
        shop, size = pa.array(["a", "b"] * 30, kind), pa.array(["s", "m", "l"] * 20, kind)
        x = np.append(np.arange(59.0) % 7, 500)
        table = pa.table({"shop": shop, "size": size, "x": x})
        pq.write_table(table, tmp_path / f"{number}.parquet", use_dictionary=coded)
    model = {"formula": "x ~ size", "by": "shop"}
    keys = {"group_by": "shop", "method": "iqr", "models": model, "output": tmp_path / "out"}
    result = farout.clean(str(tmp_path / "*.parquet"), **keys)
    assert result.flagged["row"].tolist() == [60, 120]
    assert result.fences["n"].tolist() == [60, 60]


@pytest.mark.parametrize("memory", [80_000, 1_200_000, 10**7])
@pytest.mark.parametrize("arranged", [np.array, np.sort, np.sign, lambda values: np.sort(values)[::-1]])
def test_the_sort_on_disk_gives_every_value_in_order(arranged, memory, tmp_path):
    values = arranged(np.random.default_rng(0).standard_t(1, 300_000).round(1))
    with sorted_on_disk([values[:0], *np.array_split(values, 7)], memory, tmp_path) as ordered:
        np.testing.assert_array_equal(ordered, np.sort(values))
    with sorted_on_disk([], 1000, tmp_path) as ordered:
        assert not len(ordered)
    assert not list(tmp_path.iterdir())
