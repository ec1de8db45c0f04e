"""A partitioned run replaces only its own partitions, and a rollback brings the earlier map back."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

STATE = "select part, max(version), count(*) from clean.sales group by 1 order by 1"
BOUNDS = {"name": "bounds", "upper": 100}


def write(project, versions, kind=None, **more):
    """20 rows for each partition, of which the second is out of bounds. `part` numbers them."""
    keys = [key for key in versions for _ in range(20)]
    columns = {
        "p": pa.array(keys, kind),
        "part": [place for place in range(1, len(versions) + 1) for _ in range(20)],
        "version": [versions[key] for key in keys],
        "x": [0.5, 900.0, *range(18)] * len(versions),
    }
    project.source(columns | {name: [value] * len(keys) for name, value in more.items()})


def configure(project, partition_by="p", **keys):
    project.configure(**{"partition_by": partition_by, "method": BOUNDS} | keys)


def test_only_the_changed_partitions_are_replaced_and_rollback_restores_the_map(
    project, target, small_pieces
):
    configure(project, treat="drop", publish=target.settings | {"flags": True, "quarantine": True})
    write(project, {"a": 1, "b": 1, None: 1})
    first = project.passes()
    write(project, {"a": 1, "b": 2, None: 1, "it's": 2})
    second = project.passes()
    assert target.rows(STATE) == [(1, 1, 19), (2, 2, 19), (3, 1, 19), (4, 2, 19)]
    supplied = {"a": first, "b": second, "(null)": first, "it's": second}
    assert project.ledger().current.suppliers == supplied
    assert project.entries("publish")[-1]["changes"] == {"b": second, "it's": second}
    assert project.ledger().needed_runs == {first, second}
    sides = [f"select _partition, _run_id from clean.sales_{name}" for name in ("flags", "quarantine")]
    assert [sorted(target.rows(query)) for query in sides] == [sorted(supplied.items())] * 2

    assert project.cli("rollback", "sales")[0] == 0
    assert target.rows(STATE) == [(1, 1, 19), (2, 1, 19), (3, 1, 19)]
    supplied = dict.fromkeys(["(null)", "a", "b"], first)
    assert project.entries("rollback")[-1]["partitions"] == supplied
    assert [sorted(target.rows(query)) for query in sides] == [list(supplied.items())] * 2
    assert project.run()["status"] == "skipped"


END = datetime(2024, 1, 31, 23, 59, 59, 999_999)
STEP = timedelta(microseconds=1)


@pytest.mark.parametrize(
    ("old", "new", "kind", "every"),
    [
        (END.replace(tzinfo=UTC), END.replace(tzinfo=UTC) + STEP, pa.timestamp("us", "Asia/Tokyo"), "day"),
        (END + STEP, END, pa.timestamp("ns"), "month"),
        (date(2024, 1, 1), date(2024, 1, 2), None, None),
        ("a", "A", pa.dictionary(pa.int32(), pa.string()), None),
        (7, None, None, None),
    ],
)
def test_other_partitions_are_not_touched(project, database, old, new, kind, every):
    configure(project, {"column": "p", "every": every})
    write(project, {old: 1, new: 1}, kind)
    project.passes()
    database.execute("update clean.sales set version = 9")
    write(project, {old: 1, new: 2}, kind)
    project.passes()
    assert database.rows(STATE) == [(1, 9, 20), (2, 2, 20)]


def test_a_new_column_is_null_in_partitions_that_were_not_redone(project, target):
    configure(project)
    write(project, {"a": 1, "b": 1})
    project.passes()
    write(project, {"a": 1, "b": 1}, note="new")
    project.passes("--partition", "b")
    assert target.rows("select distinct p, note from clean.sales order by 1") == [("a", None), ("b", "new")]


def test_the_partitions_of_a_failed_publish_go_out_with_the_next(project, duck):
    configure(project)
    write(project, {"a": 1})
    project.passes()
    duck.execute("create unique index in_the_way on clean.sales (x)")
    write(project, {"a": 1, "b": 1})
    project.refuses()
    duck.execute("drop index clean.in_the_way")
    write(project, {"a": 1, "b": 1, "c": 1})
    project.passes()
    assert duck.rows(STATE) == [(1, 1, 20), (2, 1, 20), (3, 1, 20)]


def test_one_partition_never_replaces_a_whole_table(project, parquet):
    configure(project, None)
    write(project, {"a": 1, "b": 1})
    project.passes()
    configure(project)
    write(project, {"a": 2, "b": 2})
    assert "without --partition" in project.refuses("--partition", "b")
    assert parquet.rows(STATE) == [(1, 1, 20), (2, 1, 20)]
    project.passes()
    assert parquet.rows(STATE) == [(1, 2, 20), (2, 2, 20)]


def test_a_backfill_is_as_fresh_as_the_whole_source(project, parquet):
    today = datetime.now(UTC).date()
    configure(project, gates={"max_age": "2d", "age_column": "p"})
    write(project, {date(2020, 1, 1): 1, today: 1})
    project.passes()
    write(project, {date(2020, 1, 1): 2, today: 1})
    project.passes()
    assert parquet.rows(STATE) == [(1, 2, 20), (2, 1, 20)]


def test_text_views_and_a_uuid_key_are_published(project, target):
    ids = pa.array([i.to_bytes(16, "big") for i in range(40)], pa.binary(16)).cast(pa.uuid())
    shops = pa.array(["a"] * 20 + ["b"] * 20, pa.string_view())
    configure(project, "shop", publish=target.settings | {"flags": True}, key="id")
    for rows in (20, 40):
        project.source({"id": ids[:rows], "shop": shops[:rows], "x": ([1.0, 2, 3, 4] * 9 + [900] * 4)[:rows]})
        project.passes()
    assert target.rows("select count(*) from clean.sales") == [(40,)]
