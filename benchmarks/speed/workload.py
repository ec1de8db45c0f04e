"""farout against the pandas, Polars and DuckDB scripts of `scripts.py`, in turn.

python -m benchmarks.speed.workload [--rows 10000000 30000000] [--stores 300 30000]

Without `--rows` and `--stores`: 10 million rows in 900 groups, and 30 million in 900, 2,100 and 90,000.
"""

import argparse
import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product, starmap
from pathlib import Path

from benchmarks.measure import FAROUT, SCRIPTS, Measured, measure, middle, print_table
from farout.store.files import sha256

PEERS = {"polars": "Polars", "duckdb": "DuckDB", "pandas": "pandas"}
CASES = [(10_000_000, 300), (30_000_000, 300), (30_000_000, 700), (30_000_000, 30_000)]
"""Rows and stores. Each store has three groups."""


def make_table(root: Path, case: tuple[int, int]) -> Path:
    """Return the folder of a case's table, which is generated unless `root` has it already."""
    folder = root / "{}-{}".format(*case)
    if not (folder / "farout.yaml").exists():
        measure(*SCRIPTS, "make", folder, *case)
    return folder


def check_flags(run: Path, folder: Path) -> None:
    """Stop unless farout flags the same cells as the Polars script, less those that lie on a fence."""
    import duckdb

    parts = run / "flagged.parquet"
    ours = duckdb.read_parquet(str(parts / "*.parquet" if parts.is_dir() else parts)).select('row, "column"')
    peer = duckdb.read_parquet(str(folder / "peer_flagged.parquet"))
    clear = "least(abs(value - low) - 1e-9 * abs(low), abs(value - high) - 1e-9 * abs(high)) > 0"
    theirs = peer.filter(clear).select('row + 1, "column"')
    if len(ours.except_(theirs)) or len(theirs.except_(ours)):
        raise SystemExit("farout and the Polars script flag different cells")


def run_farout(folder: Path, method: str, memory_limit: str | None) -> tuple[Measured, dict[str, float]]:
    """Run the job under one method. Also return the seconds of each step."""
    shutil.rmtree(folder / "farout-runs", ignore_errors=True)
    config = json.loads((folder / "farout.yaml").read_bytes())
    config["tables"]["sales"]["method"] = method
    (folder / "farout.yaml").write_text(json.dumps(config))
    limit = ("--memory-limit", memory_limit) if memory_limit else ()
    measured = measure(*FAROUT, "run", "--direct", "--json", folder / "farout.yaml", *limit)
    steps = json.loads((last_run(measured) / "manifest.json").read_bytes())["timings"]
    return measured, steps | {"start and end": measured.seconds - sum(steps.values())}


def last_run(measured: Measured) -> Path:
    return Path(json.loads(measured.output)["runs"][0]["path"])


def compare(
    folder: Path, given: argparse.Namespace
) -> tuple[dict[str, Measured], dict[str, dict[str, float]]]:
    """Time each method and script in turn. Also return each method's seconds by step, in its last run."""
    runs: dict[str, list[Measured]] = {name: [] for name in (*given.methods, *given.peers)}
    steps = {}
    for _ in range(given.repeats):
        # `iqr` and Polars go last, since their flags are compared.
        for method in sorted(given.methods, key=lambda method: method == "iqr"):
            measured, steps[method] = run_farout(folder, method, given.memory_limit)
            runs[method].append(measured)
        for peer in sorted(given.peers, key=lambda peer: peer == "polars"):
            runs[peer].append(measure(*SCRIPTS, peer, folder))
    if {"iqr", "polars"} <= runs.keys():
        check_flags(last_run(runs["iqr"][-1]), folder)
    return {name: middle(found) for name, found in runs.items()}, steps


def main(given: argparse.Namespace, root: Path) -> None:
    cases = CASES
    if given.rows or given.stores:
        cases = list(product(given.rows or [30_000_000], given.stores or [300]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        folders = dict(zip(cases, pool.map(partial(make_table, root), cases), strict=True))
    steps: list[tuple[list[str], dict[str, float]]] = []

    def row(count: int, stores: int) -> list[str]:
        folder, size = folders[count, stores], [f"{count:,}", f"{3 * stores:,}"]
        sha256(folder / "sales.parquet")  # or the first to run would fetch it from the disk for the others
        found, by_step = compare(folder, given)
        shutil.rmtree(folder / "farout-runs", ignore_errors=True)
        for path in folder.glob("peer_*"):
            path.unlink()
        steps.extend(([*size, f"`{method}`"], by_step[method]) for method in given.methods)
        times = [f"{each.seconds:.1f} s, {each.peak_gb:.1f} GB" for each in found.values()]
        fastest = min((found[peer].seconds for peer in given.peers), default=0)
        ratios = [f"{fastest / found[method].seconds:.2f}" for method in given.methods if fastest]
        return [*size, *times, *ratios]

    methods = [f"`{method}`" for method in given.methods]
    ratios = [f"Fastest script / {method}" for method in methods if given.peers]
    header = ["Rows", "Groups", *methods, *(PEERS[peer] for peer in given.peers), *ratios]
    print_table(header, starmap(row, cases))
    if given.steps:
        print()
        seconds = ([*run, *(f"{s:.1f}" for s in by_step.values())] for run, by_step in steps)
        print_table(["Rows", "Groups", "Seconds of", *steps[0][1]], seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--stores", type=int, nargs="+", help="three groups each")
    parser.add_argument("--methods", nargs="*", default=["iqr", "auto"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["polars", "duckdb"])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--memory-limit")
    parser.add_argument("--steps", action="store_true", help="also print the seconds of each step")
    parser.add_argument("--tables", type=Path, help="a folder that keeps the generated tables for next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.tables or Path(scratch))
