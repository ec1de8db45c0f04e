"""`format_1` was written by the first release. Every later one must read it: never make it anew."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

CONFIG = """
output: runs
tables:
  sales:
    source: sales.csv
    group_by: store
    partition_by: day
    columns: [revenue]
    method: iqr
    contract: {columns: {revenue: {checks: {ge: 0}}}}
    treat: {extreme: cap}
    models: [revenue ~ visits]
"""
REVENUE = [*(f"{20 + i % 10 + i % 4 / 4}" for i in range(36)), "2450", "36.5", "-1", "torn"]
SOURCE = "day,store,visits,revenue\n" + "".join(
    f"2025-03-01,{'north' if i % 2 else 'south'},{100 + i},{revenue}\n" for i, revenue in enumerate(REVENUE)
)


@pytest.fixture(autouse=True)
def old_runs(project):
    shutil.copytree(Path(__file__).with_name("format_1"), "runs")
    Path("farout.yaml").write_text(CONFIG)


def test_every_command_reads_it(project):
    assert project.json("verify")["runs"] == 1
    assert [run["pruned"] for run in project.json("runs")["runs"]] == [False, True]
    assert "sales: passed" in project.text("show", "sales")
    assert "corrected to 26.5 by finance" in project.text("explain", "sales", "--row", 38)
    assert "The fences are the same." in project.text("diff", "sales", "sales")
    # A later release may well name causes better, but must clean the rows alike.
    replayed = json.loads(project.cli("replay", "sales", "--json")[1])
    assert "treated.parquet" in replayed["compared"]
    assert not [line for line in replayed["differences"] if not line.startswith("flagged")]
    assert "regression.json" in replayed["compared"]
    project.text("restore", "sales", "source.parquet")
    assert pq.read_table("source.parquet")["revenue"].to_pylist() == [*map(float, REVENUE[:-1]), None]


def test_its_partitions_reviews_and_fences_carry_on(project):
    Path("sales.csv").write_text(SOURCE)
    assert project.run()["status"] == "skipped"
    Path("sales.csv").write_text(SOURCE + "2025-03-01,north,7,900\n")
    run = project.run()
    manifest = project.read(run, "manifest.json")
    assert (project.flagged(run), manifest["reviews"]["applied"]) == ([2450, 36.5, 900], 1)
    assert manifest["baseline"]


def test_a_newer_format_is_refused(project):
    (path,) = Path("runs").glob("sales/*/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    assert "Upgrade farout" in project.refusal("show", "sales")
