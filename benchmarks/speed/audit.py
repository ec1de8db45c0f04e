"""Time the audit commands and publish targets, one more day of a year's partitions, or a long record.

Usage: python -m benchmarks.speed.audit [commands|year|record|hourly] [--size N]
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import FAROUT, Measured, measure, print_table
from farout.pipeline.request import RunRequest
from farout.pipeline.runner import clean_table
from farout.schemas.record import EntryHeader
from farout.store.record import Record

DAYS, STORES, PARTS, SMALL_ROWS, DECISIONS = 365, 300, 40, 10_000, 1000
CONFIG = "tables: {sales: {key: id, group_by: [os, store], treat: {extreme: cap}, %s}}"
TARGETS = {"Parquet": "clean.parquet", "DuckDB": "{url: clean.duckdb, table: sales}"}
Timings = Iterator[tuple[str, Measured]]


def sales(day: int, rows: int) -> pa.Table:
    rng, level = np.random.default_rng(day), np.random.default_rng(0).normal(3, 0.7, STORES)
    store, system = rng.integers(0, STORES, rows), rng.integers(0, 3, rows)
    sessions = rng.poisson(20 + 10 * system)
    revenue = np.exp(level[store] + 0.3 * system + rng.normal(0, 0.5, rows))
    revenue[rng.random(rows) < 0.002] *= 100
    table = {
        "id": np.arange(rows) + day * rows,
        "os": pa.array(["iOS", "Android", "Web"]).take(system),
        "store": pa.array([f"s{i:03}" for i in range(STORES)]).take(store),
        "revenue": revenue.round(2),
        "sessions": sessions,
        "minutes": (rng.gamma(4, 5, rows) + sessions / 2).round(2),
        "latency": rng.normal(200 + 20 * system, 25),
    }
    return pa.table(table)


def land(folder: Path, day: int, rows: int) -> None:
    path = folder / "sales" / f"day={np.datetime64('2025-01-01') + day}" / "0.parquet"
    path.parent.mkdir(parents=True)
    pq.write_table(sales(day, rows), path)


def one_table(folder: Path, rows: int) -> Timings:
    """Each publish target and each audit command, on a run of this size."""
    # In parts, since a process's peak memory starts from that of its parent.
    with pq.ParquetWriter(folder / "sales.parquet", sales(0, 1).schema) as writer:
        for part in range(PARTS):
            writer.write_table(sales(part, rows // PARTS))
    config, sheet, middle = folder / "farout.yaml", folder / "flags.csv", rows // 2

    def farout(*arguments: object) -> Measured:
        return measure(*FAROUT, *arguments, "--config", config)

    def configure(keys: str) -> None:
        config.write_text(CONFIG % f"source: sales.parquet, {keys}")

    configure("method: iqr")
    first, measured = run(config)
    yield "`run`", measured
    for name, target in TARGETS.items():
        configure(f"method: iqr, publish: {target}")
        yield f"`run`, to a new {name} target", run(config)[1]
        configure(f"method: mad, publish: {target}")
        last, measured = run(config)
        yield f"`run`, replacing the {name} target", measured
        yield f"`rollback` of the {name} target", farout("rollback", "sales")
    yield "`runs`", farout("runs")
    yield "`show`", farout("show", first)
    yield "`explain --row`", farout("explain", first, "--row", middle)
    yield "`explain --key`", farout("explain", first, "--key", middle)
    yield "`diff`", farout("diff", first, last)
    yield "`verify`", farout("verify", first)
    yield "`restore`", farout("restore", first, folder / "restored.parquet")
    yield "`replay`", farout("replay", first)
    signed = ("--reviewer", "finance", "--reason", "checked")
    yield (
        "`review --key`",
        farout("review", first, "--key", middle, "--column", "revenue", "--accept", *signed),
    )
    yield "`review --export`", farout("review", first, "--export", sheet)
    with sheet.open(encoding="utf-8-sig") as file:
        lines = [
            f"{line['row']},{line['column']},accept\n" for line in islice(csv.DictReader(file), DECISIONS)
        ]
    sheet.write_text("row,column,decision\n" + "".join(lines))
    yield f"`review --import` of up to {DECISIONS:,}", farout("review", first, "--import", sheet, *signed)
    yield "`prune`", farout("prune", "--older-than", "0s")


def year(folder: Path, rows: int) -> Timings:
    config = folder / "farout.yaml"
    config.write_text(CONFIG % "source: sales, partition_by: day")
    for day in range(DAYS):
        land(folder, day, rows // DAYS)
    yield "A year of daily partitions", run(config)[1]
    land(folder, DAYS, rows // DAYS)
    yield "One more day", run(config)[1]
    yield "Nothing new", run(config)[1]
    yield "Start-up alone", measure(FAROUT[0], "-c", "import farout.pipeline.runner, pandas")


def run(config: Path) -> tuple[str, Measured]:
    measured = measure(*FAROUT, "run", config, "--direct", "--json")
    return json.loads(measured.output)["runs"][0]["path"], measured


def long_record(folder: Path, runs: int) -> Timings:
    land(folder, 0, 200)
    request = RunRequest(
        source=str(folder / "sales"), settings={"method": "iqr"}, output=str(folder / "runs")
    )
    (job,), options = request.jobs(), replace(request.options(), force=True)
    for _ in range(runs):
        clean_table(job, options)
    assert sum("manifest" in entry for entry in Record(folder / "runs").entries()) == runs
    for command in ("runs", "runs --json", "verify"):
        yield (
            f"`{command}` with {runs:,} runs",
            measure(*FAROUT, *command.split(), "--output", folder / "runs"),
        )


def hourly(folder: Path, runs: int) -> Timings:
    """Runs of a published table of 1,000 partitions. Its history is copies of one real run's entries."""
    table, config = sales(0, 20_000), folder / "farout.yaml"
    pq.write_table(table.append_column("day", [np.arange(20_000) // 20]), folder / "sales.parquet")
    keys = "source: sales.parquet, key: id, method: iqr, partition_by: day, publish: clean.parquet"
    config.write_text(f"tables: {{sales: {{{keys}}}}}")
    run, record = (*FAROUT, "run", config, "--direct"), Record(folder / "farout-runs")
    measure(*run)
    measure(*run, "--force", "--partition", 7)
    first, again = record.entries()[:2], record.entries()[2:]
    record.path.unlink()
    names = [f"20250101T{number:06}-0000000" for number in range(runs)]
    copies = (entry | {"run_id": name} for name in names for entry in again)
    for entry in (*first, *copies, *again):
        fields = {name: value for name, value in entry.items() if name not in EntryHeader.__annotations__}
        record.append(entry["kind"], "sales", **fields)
    record.append("prune", "sales", runs=names)
    size = f"{runs:,} runs, in {record.path.stat().st_size / 1e6:.0f} MB"
    yield f"A skipped run after {size}", measure(*run)
    yield "A run of one partition", measure(*run, "--force", "--partition", 8)


def main() -> None:
    parts = {"commands": (one_table, 10_000_000), "year": (year, 36_500_000), "record": (long_record, 1000)}
    parts["hourly"] = hourly, 10_000
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="commands")
    parser.add_argument("--size", type=int, help="rows in the large run or the year, or runs in the record")
    arguments = parser.parse_args()
    part, size = parts[arguments.part]
    sizes = [SMALL_ROWS] * (part is one_table) + [arguments.size or size]

    def figures(size: int) -> dict[str, list[str]]:
        with tempfile.TemporaryDirectory() as folder:
            return {name: [f"{figure:.2f}" for figure in own[:3]] for name, own in part(Path(folder), size)}

    *small, large = map(figures, sizes)
    header = ["Whole process", *(f"Seconds at {size:,}" for size in sizes), "CPU seconds", "Peak GB"]
    print_table(header, ([name, *(own[name][0] for own in small), *large[name]] for name in large))


if __name__ == "__main__":
    main()
