"""One suite for every kind of source and target."""

import signal
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.systems.conftest import SYSTEMS

READ_ONLY = ("clickhouse", "flightsql", "sqlalchemy", "query")
FOLDERS = [f"iceberg-{place}" for place in ("local", "s3", "gcs", "azure")]
TARGETS = [name for name in SYSTEMS if name not in READ_ONLY]
SOURCES = [name for name in SYSTEMS if name not in FOLDERS]
TEXTS = ["a", "A", "a ", "", None, 'it\'s \\ "ü" 🙂,\n%s']


def every(names):
    return pytest.mark.parametrize("system", names, indirect=True)


def sales(rows=36, last=14.0):
    """Three days, or more, of rows with awkward values. The x of the last row is `last`."""
    ids = range(rows)
    columns = {
        "id": [2**53 + 1 + n for n in ids],
        "x": [*(10 + n % 5 + 0.1 for n in ids[:-1]), last],
        "day": [date(2024, 1, 1 + n // 12) for n in ids],
        "the note": [TEXTS[n % 6] for n in ids],
        "price": pa.array([None if n % 7 else Decimal("-1234567890.05") for n in ids], pa.decimal128(12, 2)),
        "until": [
            datetime(2299, 12, 31, 23, 59, 59, 999_999) if n % 2 else datetime(2024, 1, 1) for n in ids
        ],
        "paid": [[True, False, None][n % 3] for n in ids],
    }
    return pa.table(columns)


def plain(rows):
    """Rows in order of id, under lower-case names, and with any time zone left out."""

    def value(own):
        return own.replace(tzinfo=None) if isinstance(own, datetime) else own

    rows = rows.to_pylist() if isinstance(rows, pa.Table) else rows
    return sorted(
        ({name.lower(): value(v) for name, v in row.items()} for row in rows), key=lambda r: r["id"]
    )


@every(SOURCES)
def test_a_source_gives_its_rows_and_notices_a_change(system, project, read):
    system.write("raw", sales())
    models = [{"formula": "x ~ paid"}]
    project.configure(
        source=system.source("raw"), key="id", partition_by="day", models=models, publish="out.parquet"
    )
    project.passes()
    assert plain(pq.read_table(project.folder / "out.parquet")) == plain(sales())
    assert project.run()["status"] == "skipped"
    system.write("raw", sales(last=11.5))
    project.passes()
    assert list(project.entries("run")[-1]["partitions"]) == ["2024-01-03"]
    assert plain(pq.read_table(project.folder / "out.parquet")) == plain(sales(last=11.5))
    assert (
        plain(read(**system.source("raw"), where="x > 11.2 and x < 12").table) == plain(sales(last=11.5))[-1:]
    )


@every(TARGETS)
def test_a_target_takes_partitions_new_columns_and_a_rollback(system, project, read):
    def publish(table):
        pq.write_table(table, project.folder / "sales.parquet")
        project.passes()
        assert plain(system.rows("clean")) == plain(table)

    project.configure(
        key="id",
        partition_by="day",
        monitor=False,
        publish=system.target("clean") | {"flags": True, "runs": True},
    )
    publish(sales())
    assert project.run()["status"] == "skipped"
    publish(sales(48, last=900.0))
    assert [row["key_id"] for row in system.rows("clean_flags")] == [2**53 + 48]
    assert project.cli("rollback", "sales")[0] == 0
    assert (plain(system.rows("clean")), system.rows("clean_flags")) == (plain(sales()), [])
    publish(sales(48).add_column(1, "new", pa.array(range(48))).drop_columns("paid"))
    assert project.cli("verify")[0] == 0
    assert read(**system.source("clean")).table.num_rows == 48


LOCAL_TARGETS = [name for name in TARGETS if name.partition("-")[2] not in ("s3", "gcs", "azure")]


@every(LOCAL_TARGETS)
@pytest.mark.parametrize("by", ["the note", {"column": "until", "every": "month"}], ids=["text", "time"])
def test_a_patch_replaces_its_own_partitions_alone(system, project, by):
    table = sales()
    table = table.set_column(5, "until", [[None, *table["until"].to_pylist()[1:]]])
    project.configure(partition_by=by, monitor=False, publish=system.target("clean"))
    for changed in ((), (0, 5), (3, 4)):
        x = [value + (n in changed) for n, value in enumerate(table["x"].to_pylist())]
        pq.write_table(table := table.set_column(1, "x", [x]), project.folder / "sales.parquet")
        project.passes()
        assert plain(system.rows("clean")) == plain(table)


# Dies once a target has taken all the rows of the treated table, and so before it commits them.
KILLED = """
import os, signal, sys
from farout.cli.main import main
from farout.publish.content import Content
from farout.publish.target import Rows

def rows(self, *arguments, whole=Content.rows):
    real = whole(self, *arguments)
    def read():
        yield from real.read()
        os.kill(os.getpid(), signal.SIGKILL)
    return Rows(real.schema, read)

Content.rows = rows
main(["run", "--direct"])
"""


@every([*LOCAL_TARGETS, "parquet-s3", "delta-s3", "iceberg-s3"])
def test_a_kill_in_a_publish_leaves_the_old_rows(system, project):
    project.configure(publish=system.target("clean"))
    project.passes()
    project.source(version=1)
    killed = subprocess.run([sys.executable, "-c", KILLED], cwd=project.folder, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert [row["version"] for row in system.rows("clean")] == [0] * 40
    assert project.run()["exit"] == 0
    assert [row["version"] for row in system.rows("clean")] == [1] * 40


@every(TARGETS)
def test_neither_the_source_nor_another_table_is_written(system, project):
    project.configure(publish=system.target("first"))
    project.passes()
    before = system.rows("first")
    project.source(version=1)
    project.configure("other", publish=system.target("first"))
    assert "is where farout publishes the table 'sales'" in project.refuses()
    project.configure(source=system.source("first"), publish=system.target("first") | {"take_over": True})
    assert "never writes to its source" in project.refuses()
    assert system.rows("first") == before


@every([name for name in LOCAL_TARGETS if name not in FOLDERS])
def test_a_table_of_the_users_own_is_replaced_only_when_asked(system, project):
    system.write("mine", sales())
    project.configure(publish=system.target("mine"))
    assert "was not created by farout" in project.refuses()
    assert plain(system.rows("mine")) == plain(sales())
    project.configure(publish=system.target("mine") | {"take_over": True})
    project.passes()
    assert plain(system.rows("mine")) == plain(pq.read_table(project.folder / "sales.parquet"))
