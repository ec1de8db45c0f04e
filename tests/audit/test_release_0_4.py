"""`release_0_4` was written by that release, with `make_fixture`. Never make it anew."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from farout.methods.auto.method import Auto
from farout.methods.fences.iqr import Iqr
from tests.audit.make_fixture import ROWS_A_DAY, load, source


@pytest.fixture(autouse=True)
def old_project(project, monkeypatch):
    shutil.copytree(Path(__file__).with_name("release_0_4"), ".", dirs_exist_ok=True)
    monkeypatch.setattr(Auto, "fit_version", max(Auto.fit_version, 2))


def relocate():
    """Put this folder in the record's paths of the target. The hashes stay, so `verify` would fail."""
    path, target = Path("runs/record.jsonl"), json.dumps(str(Path("clean/orders.parquet").resolve()))
    path.write_text(re.sub(r'(?<="target":)"[^"]+"', lambda _: target, path.read_text()))


def run_ids(table):
    return sorted(path.name for path in Path("runs", table).iterdir())


def published():
    return pq.read_table("clean/orders.parquet").to_pandas().set_index("id")


def test_every_audit_command_opens_it(project):
    assert project.json("verify")["runs"] == 5
    assert [run["published"] for run in project.json("runs", "--table", "orders")["runs"]] == [
        False,
        True,
        True,
    ]
    first, second, _ = run_ids("orders")
    assert "orders: passed" in project.text("show", first)
    assert "corrected to 61.5 by finance" in project.text("explain", second, "--key", 107)
    assert "the row failed the contract" in project.text("explain", "stock", "--key", 333)
    assert "not flagged" in project.text("explain", "stock", "--key", 301)
    assert "The fences are the same." in project.text("diff", *run_ids("stock"))
    assert [review["decision"] for review in project.json("review", "orders")["reviews"]] == [
        "correct",
        "accept",
    ]
    project.text("review", "stock", "--export", "flags.csv")
    assert "307" in Path("flags.csv").read_text()
    project.text("restore", "stock", "source.parquet")
    revenue = [float(line.split(",")[-1]) for line in source([3]).splitlines()[1:]]
    assert pq.read_table("source.parquet")["revenue"].to_pylist() == revenue
    project.text("index")
    assert first in Path("runs/index.html").read_text()
    project.text("pin", first, "--reason", "kept")
    project.text("prune", "--older-than", "0s")
    assert not project.json("verify")["problems"]


def test_a_replay_compares_what_it_can_and_names_the_rest(project):
    stock, orders = project.json("replay", "stock"), project.json("replay", "orders")
    assert stock["compared"] == [
        f"{n}.parquet" for n in ("fences", "flagged", "quarantine", "changes", "treated")
    ]
    assert any("flags of revenue are not compared" in note for note in stock["notes"])
    assert orders["compared"] == []
    assert "Nothing could be compared" in project.text("replay", "orders")


def test_partitions_reviews_and_the_published_table_carry_on(project):
    relocate()
    assert len(published()) == 3 * (ROWS_A_DAY - 1)  # the fourth day was rolled back
    load(5)
    run = project.run("--table", "orders")
    assert project.read(run, "manifest.json")["scope"]["partitions"] == ["2025-03-05"]
    assert any("refitted" in notice for notice in run["notices"])
    table = published()
    assert table.index.is_unique
    assert (table["revenue"][107], table["units"][120]) == (61.5, 400)
    assert np.isnan(table["revenue"][507])
    project.text("rollback", "orders")
    assert 507 not in published().index


def test_an_outdated_baseline_is_refitted_once_on_its_own_rows(project):
    first, _ = run_ids("stock")
    old = pq.read_table(Path("runs/stock", first, "fences.parquet")).to_pandas()
    load(5)
    run = project.run("--table", "stock")
    (notice,) = [notice for notice in run["notices"] if "refitted" in notice]
    assert f"the {ROWS_A_DAY} rows that run {first} holds" in notice
    fences = project.read(run, "fences").to_pandas()
    for column in ("revenue", "units"):
        np.testing.assert_allclose(*(f[f["column"] == column]["median"] for f in (fences, old)))
    assert 507 in [key["id"] for key in project.read(run, "flagged")["key"].to_pylist()]

    load(6)
    assert not any("refitted" in notice for notice in project.run("--table", "stock").get("notices", ()))
    assert project.json("replay", "stock")["ok"]
    assert not project.json("verify")["problems"]


def test_a_refit_of_an_unchanged_method_gives_the_stored_fences(project, monkeypatch):
    monkeypatch.setattr(Iqr, "fit_version", 2)
    old = pq.read_table(Path("runs/stock", run_ids("stock")[0], "fences.parquet")).to_pandas()
    load(5)
    run = project.run("--table", "stock")
    new = project.read(run, "fences").to_pandas()
    bounds = [f[f["column"] == "units"][["n", "lower", "upper"]].to_numpy() for f in (new, old)]
    np.testing.assert_array_equal(*bounds)
    assert json.loads(Path(run["path"], "inputs/model.json").read_text())[1]["version"] == 2
