from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from farout.store.partitions import labels, select

USUAL, BAD = [50, 51, 49, 50] * 5, [90, 91, 89, 90] * 5


@pytest.fixture
def land(project):
    def write(day, values):
        ids = [100 * day + i for i in range(len(values))]
        project.write({"id": ids, "x": values}, f"landing/day=2024-01-{day:02}/0.parquet")

    for day in (1, 2, 3):
        write(day, USUAL)
    return write


def _configure(project, **keys):
    project.configure(**{"source": "landing", "partition_by": "day", "key": "id"} | keys)


def _days(project, run):
    return [int(label[-2:]) for label in project.read(run, "manifest.json")["scope"]["partitions"]]


def test_only_new_and_changed_partitions_are_run_against_the_earlier_fences(project, land):
    _configure(project)
    assert _days(project, project.run()) == [1, 2, 3]
    land(4, BAD)
    run = project.run()
    assert (_days(project, run), project.flagged(run), run["rows"]["source"]) == ([4], BAD, 20)
    assert project.json("replay", "sales")["ok"]
    assert project.run()["status"] == "skipped"
    assert project.json("explain", "sales", "--key", 201)["cells"][0]["value"] == "51"
    assert "No row has id=9" in project.refusal("explain", "sales", "--key", 9)
    land(2, [*USUAL, 500])
    run = project.run()
    assert (_days(project, run), project.flagged(run)) == ([2], [500])
    project.text("review", "sales", "--key", 220, "--accept", "--reviewer", "sales", "--reason", "real")
    run = project.run()
    assert (_days(project, run), project.flagged(run)) == ([2], [])
    assert project.json("prune", "--older-than", "0s")["tables"][0]["kept"]
    assert project.run()["status"] == "skipped"


def test_a_value_that_repeats_across_partitions_is_quarantined_in_each(project, land):
    _configure(project, contract={"columns": {"id": {"unique": True}}}, publish="clean.parquet")
    project.run()

    def arrives(day, first_id, *options):
        ids = [first_id, *range(100 * day + 1, 100 * day + 20)]
        project.write({"id": ids, "x": USUAL}, f"landing/day=2024-01-{day:02}/0.parquet")
        run = project.run(*options)
        assert project.json("replay", "sales")["ok"]
        reasons = project.read(run, "quarantine")["_reason"].to_pylist()
        published = duckdb.sql("select count(*), count(distinct id) from 'clean.parquet'").fetchall()[0]
        return _days(project, run), reasons, published

    repeated = ["id: not unique"]
    assert arrives(4, 205) == ([2, 4], repeated * 2, (78, 78))
    assert arrives(5, 205) == ([5], repeated, (97, 97))
    assert arrives(4, 400) == ([4], [], (98, 98))
    assert arrives(5, 500) == ([2, 5], [], (100, 100))
    assert arrives(6, 105, "--partition", "2024-01-06") == ([1, 6], repeated * 2, (118, 118))


def test_closed_partitions_are_restated_only_by_new_cleaning_settings(project, land, monkeypatch):
    _configure(project)
    project.run()
    monkeypatch.setattr("farout.version.VERSION", "99.0")
    _configure(project, gates={"min_rows": 2}, baseline={"last": "1 week"})
    assert project.run()["status"] == "skipped"
    _configure(project, treat="cap")
    assert _days(project, project.run()) == [1, 2, 3]


def test_reviews_and_history_survive_a_new_partitioning(project, land):
    who = "--reviewer", "sales", "--reason", "checked"
    land(2, [*USUAL, 500, 600])
    _configure(project, partition_by=None)
    whole = project.run()
    project.text("review", "sales", "--key", 220, "--accept", *who)
    for every in ("month", "day"):
        _configure(project, partition_by={"column": "day", "every": every})
        run = project.run()
        assert (project.flagged(run), run.get("notices")) == ([600], None)
    project.text("review", whole["run_id"], "--key", 220, "--withdraw", *who)
    run = project.run()
    assert (_days(project, run), project.flagged(run)) == ([2], [500, 600])


def test_a_backfill_is_not_stale_while_the_source_is_fresh(project):
    today = datetime.now(UTC).date()
    project.configure(partition_by="day", order_by="day", gates={"max_age": "2 days"})
    project.write({"day": [date(2024, 1, 1)] * 20 + [today] * 20, "x": USUAL * 2})
    assert project.run("--partition", "2024")["status"] == "passed"


def test_a_backfill_takes_a_range(project, land):
    _configure(project)
    assert _days(project, project.run("--partition", "2024-01-02..")) == [2, 3]
    assert project.run("--partition", "2024-01-02")["status"] == "skipped"
    assert _days(project, project.run("--partition", "2024-01-02", "--force")) == [2]
    assert _days(project, project.run()) == [1]
    assert "no partition 2023" in project.refusal("run", "--direct", "--partition", "2023")


def test_a_vanished_partition_is_reported_and_an_empty_source_blocked(project):
    project.configure(partition_by="day")
    project.write({"day": [1] * 20 + [2] * 20, "x": USUAL * 2})
    project.run()
    project.write({"day": [2] * 20, "x": USUAL[::-1]})
    run = project.run()
    assert (run["status"], "partition 1." in run["notices"][0]) == ("skipped", True)
    project.write(pa.table({"day": [1], "x": [1]}).slice(0, 0))
    assert [project.run(status=1)["status"] for _ in range(2)] == ["blocked"] * 2


def test_a_rolling_baseline_is_the_days_before_the_partition(project, land):
    _configure(project, baseline={"last": "2 days"})
    for day in (4, 5):
        land(day, BAD)
    project.run()
    land(6, [*BAD, 50])
    run = project.run()
    assert (project.flagged(run), project.read(run, "fences")["n"].to_pylist()) == ([50], [40])


def test_the_default_fences_are_refitted_as_the_table_doubles(project, land):
    _configure(project)
    project.run()
    fitted = []
    for day in range(4, 10):
        land(day, USUAL)
        fitted += project.read(project.run(), "fences")["n"].to_pylist()
    assert fitted == [60, 60, 60, 60, 140, 140]


def test_a_rolling_window_reads_across_partition_edges(project, small_pieces):
    times = [datetime(2024, 1, 30) + timedelta(hours=hour) for hour in range(49)]
    values = [*(50 + hour % 3 for hour in range(48)), 500]
    project.configure(partition_by={"column": "ts", "every": "month"}, order_by="ts", method="hampel")
    project.write({"ts": times[:48], "x": values[:48]})
    project.run()
    project.write({"ts": times, "x": values})
    run = project.run()
    assert (run["rows"]["source"], project.flagged(run)) == (1, [500])
    assert project.json("replay", "sales")["ok"]


def test_unparsed_text_stays_with_its_row_and_counts_as_content(project, small_pieces):
    def write(last):
        rows = [f"{day},{x}.5" for x in USUAL * 2 for day in (1, 2)]
        Path("sales.csv").write_text("\n".join(["day,x", "1,oops", *rows, f"2,{last}"]))

    project.configure(source="sales.csv", partition_by="day", columns=None)
    write("torn")
    project.run()
    write("smudged")
    run = project.run()
    assert project.read(run, "quarantine").select(["_row", "_raw"]).to_pylist() == [
        {"_row": 41, "_raw": "smudged"}
    ]
    manifest = project.read(run, "manifest.json")
    assert (list(manifest["columns"]), manifest["config"]["columns"]) == (["x"], None)
    assert project.json("replay", "sales")["ok"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"partition_by": "ts"}, "every: day"),
        ({"partition_by": {"column": "n", "every": "day"}}, "needs dates or times"),
        ({"partition_by": "x"}, "Use dates, integers or text"),
        ({"partition_by": "n", "columns": "n"}, "cannot be assessed"),
        ({"partition_by": "m", "derived": {"m": "n + 1"}}, "is derived"),
        ({}, "needs a partitioned table"),
    ],
)
def test_a_partitioning_that_cannot_work_is_refused(project, keys, cause):
    project.write({"ts": [datetime(2024, 1, 1)], "n": [1], "x": [1.0]})
    project.configure(**keys)
    assert cause in project.refusal("run", "--direct", "--partition", "1")


def test_names_and_ranges():
    late = pa.array([datetime(1969, 12, 31, 23, 30, tzinfo=UTC), None], pa.timestamp("us", "Asia/Tokyo"))
    assert labels(pa.chunked_array([late]), "day").to_pylist() == ["1969-12-31", "(null)"]
    assert (
        labels(pa.chunked_array([[date(2024, 3, 1), date(2024, 3, 9)]]), "month").to_pylist()
        == ["2024-03"] * 2
    )
    assert select(["2", "9", "10", "100"], "9..20") == ["9", "10"]
    assert select(["2024-02-29", "2024-03-01", "2024-03-31"], "2024-03") == ["2024-03-01", "2024-03-31"]
    assert select(["2024-02", "2024-03", "2024-04"], "2024-03-15..2024-04-02") == ["2024-03", "2024-04"]


def test_two_rows_that_swap_values_are_a_change(project, land):
    _configure(project)
    project.run()
    land(2, [USUAL[1], USUAL[0], *USUAL[2:]])
    assert _days(project, project.run()) == [2]


def test_a_new_measure_is_assessed(project, land):
    _configure(project, source="sales.parquet", columns=None)
    project.write({"id": range(20), "day": [1] * 20, "x": USUAL})
    project.run()
    new = [None] * 20 + [*USUAL[:-1], 9000]
    project.write({"id": range(40), "day": [1] * 20 + [2] * 20, "x": USUAL * 2, "y": new})
    assert project.flagged(project.run()) == [9000]


def test_earlier_partitions_meet_the_gates_of_a_new_target(project, land):
    _configure(project, treat="drop")
    land(1, [*USUAL[:-5], *[900] * 5])
    project.run()
    land(4, USUAL)
    project.run()
    _configure(project, treat="drop", publish="clean.parquet")
    assert _days(project, project.run(status=1)) == [1, 2, 3, 4]
    assert duckdb.sql("select distinct day(day) from 'clean.parquet' order by 1").fetchall() == [
        (2,),
        (3,),
        (4,),
    ]


def test_a_new_group_is_assessed_though_the_earlier_fences_lack_it(project, land):
    _configure(project, group_by="day")
    project.run()
    land(4, [*USUAL, 500])
    run = project.run()
    assert (_days(project, run), project.flagged(run)) == ([4], [500])
    assert project.json("replay", "sales")["ok"]


DISTINCT = [50 + n / 1000 for n in range(1200)]


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        ({1: USUAL, 2: USUAL, 92: [50]}, {1: USUAL, 2: [*USUAL, 50]}, {}),
        ({1: USUAL, None: [50, 50]}, {1: [*USUAL, 50], 2: [*USUAL, 50]}, {}),
        ({0: [50.5555], 5: DISTINCT}, {5: DISTINCT, 6: [50.5555]}, {}),
        ({1: USUAL, 2: USUAL}, {2: USUAL, 3: USUAL}, {1: 20}),
        ({1: [48], 2: USUAL}, {2: USUAL, 3: [48]}, {1: 1}),
        ({1: USUAL, 92: [50]}, {1: [*USUAL, 49]}, {92: 1}),
        ({1: USUAL, 92: [50, 50]}, {1: [*USUAL, 50]}, {92: 2}),
        ({1: DISTINCT}, {2: DISTINCT}, {1: 1200}),
        ({1: DISTINCT[:900], 2: DISTINCT[:1000]}, {2: DISTINCT[:1000], 3: DISTINCT}, {1: 900}),
    ],
    ids=[
        *("mistyped", "filled in", "too early", "aged out", "aged out alone", "there before", "one of two"),
        *("only today's copy of a list", "daily copies of a growing list"),
    ],
)
def test_without_a_key_a_partition_goes_only_if_its_rows_have_moved(project, before, after, kept):
    _configure(project, source="sales.parquet", publish="clean.parquet", key=None, monitor=False)
    for days in (before, after):
        rows = [(day, x) for day, values in days.items() for x in values]
        project.write({"day": [day for day, _ in rows], "x": [x for _, x in rows]})
        project.run()
    published = dict(duckdb.sql("select day, count(*) from 'clean.parquet' group by 1").fetchall())
    assert published == {day: len(values) for day, values in after.items()} | kept
