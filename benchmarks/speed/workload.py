"""farout against the pandas, Polars and DuckDB scripts of `scripts.py`, in turn.

python -m benchmarks.speed.workload --rows 10000000 30000000 --stores 300 30000
"""

import argparse
import json
import shutil
import tempfile
from itertools import product, starmap
from pathlib import Path

from benchmarks.measure import FAROUT, SCRIPTS, Measured, measure, middle, print_table

PEERS = {"polars": "Polars", "duckdb": "DuckDB", "pandas": "pandas"}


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


def main(given: argparse.Namespace) -> None:
    steps: dict[str, dict[str, float]] = {}

    def row(count: int, stores: int) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            measure(*SCRIPTS, "make", folder, count, stores)
            found, by_step = compare(Path(folder), given)
        steps.update(by_step)
        times = [f"{each.seconds:.1f} s, {each.peak_gb:.1f} GB" for each in found.values()]
        fastest = min((found[peer].seconds for peer in given.peers), default=0)
        ratios = [f"{fastest / found[method].seconds:.2f}" for method in given.methods if fastest]
        return [f"{count:,}", f"{3 * stores:,}", *times, *ratios]

    methods = [f"`{method}`" for method in given.methods]
    ratios = [f"Fastest script / {method}" for method in methods if given.peers]
    header = ["Rows", "Groups", *methods, *(PEERS[peer] for peer in given.peers), *ratios]
    print_table(header, starmap(row, product(given.rows, given.stores)))
    if given.steps:
        print()
        seconds = ([f"`{m}`", *(f"{s:.1f}" for s in steps[m].values())] for m in given.methods)
        print_table(["Seconds in the last row", *steps[given.methods[0]]], seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--stores", type=int, nargs="+", default=[300, 30_000], help="three groups each")
    parser.add_argument("--methods", nargs="+", default=["iqr", "auto"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-limit")
    parser.add_argument("--steps", action="store_true", help="also print the seconds of each step")
    main(parser.parse_args())
