"""farout against the pandas, Polars and DuckDB scripts of `scripts.py`, in turn.

python -m benchmarks.speed.workload --rows 10000000 30000000 --stores 300 30000
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import FAROUT, SCRIPTS, Measured, measure, middle, print_table

PEERS = ("polars", "duckdb", "pandas")


def disagreement(run: Path, folder: Path) -> int:
    """The cells that the Polars script flags and farout does not. Any that is not on a fence is an error."""
    import duckdb

    parts = run / "flagged.parquet"
    ours = duckdb.read_parquet(str(parts / "*.parquet" if parts.is_dir() else parts)).select('row, "column"')
    peer = duckdb.read_parquet(str(folder / "peer_flagged.parquet"))
    clear = "least(abs(value - low) - 1e-9 * abs(low), abs(value - high) - 1e-9 * abs(high)) > 0"
    theirs = peer.filter(clear).select('row + 1, "column"')
    if len(ours.except_(theirs)) or len(theirs.except_(ours)):
        raise SystemExit("farout and the Polars script flag different cells")
    return len(peer) - len(theirs)


def compare(folder: Path, arguments: argparse.Namespace) -> tuple[dict[str, Measured], str]:
    runs: dict[str, list[Measured]] = {name: [] for name in ("farout", *arguments.peers)}
    limit = ("--memory-limit", arguments.memory_limit) if arguments.memory_limit else ()
    for _ in range(arguments.repeats):
        shutil.rmtree(folder / "farout-runs", ignore_errors=True)
        runs["farout"].append(measure(*FAROUT, "run", "--direct", "--json", folder / "farout.yaml", *limit))
        for peer in sorted(arguments.peers, key=lambda peer: peer == "polars"):  # its flags are compared
            runs[peer].append(measure(*SCRIPTS, peer, folder))
    (run,) = json.loads(runs["farout"][-1].output)["runs"]
    flags = f"{sum(run['flags'].values()):,}"
    if "polars" in arguments.peers:
        flags += f" (+{disagreement(Path(run['path']), folder)} on a fence)"
    return {name: middle(found) for name, found in runs.items()}, flags


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for count in arguments.rows:
        for stores in arguments.stores:
            with tempfile.TemporaryDirectory() as folder:
                measure(*SCRIPTS, "make", folder, count, stores)
                found, flags = compare(Path(folder), arguments)
            fastest = min((found[peer].seconds for peer in arguments.peers), default=0)
            times = [f"{each.seconds:.1f} s, {each.peak_gb:.1f} GB" for each in found.values()]
            ratio = f"{fastest / found['farout'].seconds:.2f}" if fastest else ""
            yield [f"{count:,}", f"{3 * stores:,}", *times, ratio, flags]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--stores", type=int, nargs="+", default=[300, 30_000], help="three groups each")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-limit")
    given = parser.parse_args()
    print_table(["Rows", "Groups", "farout", *given.peers, "Fastest script / farout", "Flags"], rows(given))
