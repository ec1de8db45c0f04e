"""What judging loads adds to a run of the speed workload.

python -m benchmarks.speed.monitor [ROWS] [STORES ...]

Each store makes three groups. With `order_by`, each 43,200 rows are a day's load; without, the run is one.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import FAROUT, Measured, measure, middle, print_table
from benchmarks.speed.scripts import make

REPEATS = 3


def _run(folder: Path, table: dict[str, object]) -> Measured:
    shutil.rmtree(folder / "farout-runs", ignore_errors=True)
    (folder / "timed.yaml").write_text(json.dumps({"tables": {"sales": table}}))
    return measure(*FAROUT, "run", folder / "timed.yaml", "--direct", "--json")


def _rows(rows: str, stores: Sequence[str]) -> Iterator[list[object]]:
    for count in stores:
        with tempfile.TemporaryDirectory() as name:
            make(folder := Path(name), rows, count)
            table = json.loads((folder / "farout.yaml").read_text())["tables"]["sales"]
            for loads, keys in (("the run", {}), ("days", {"order_by": "ts"})):
                pairs = [
                    [_run(folder, table | keys | {"monitor": on}) for on in (False, True)]
                    for _ in range(REPEATS)
                ]
                off, on = map(middle, zip(*pairs, strict=True))
                findings = len(json.loads(on.output)["runs"][0].get("incidents", ()))
                added = [f"{on.seconds / off.seconds - 1:.0%}", f"{on.cpu_seconds / off.cpu_seconds - 1:.0%}"]
                yield [
                    f"{3 * int(count):,}",
                    loads,
                    f"{off.seconds:.1f} s",
                    f"{on.seconds:.1f} s",
                    *added,
                    findings,
                ]


if __name__ == "__main__":
    header = ["Groups", "Loads", "Off", "On", "Added time", "Added CPU time", "Findings"]
    print_table(header, _rows(sys.argv[1] if sys.argv[1:] else "10000000", sys.argv[2:] or ["300", "30000"]))
