"""The size of the report, and the time that writing it takes, as a table grows.

python -m benchmarks.speed.report [ROWS]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import FAROUT, SCRIPTS, measure, print_table


def _line(rows: int, stores: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        measure(*SCRIPTS, "make", folder, rows, stores)
        command = *FAROUT, "run", "--direct", "--json", "--force", Path(folder) / "farout.yaml"
        runs = [Path(json.loads(measure(*command).output)["runs"][0]["path"]) for _ in range(3)]
        manifests = [json.loads((run / "manifest.json").read_bytes()) for run in runs]
        seconds = sorted(manifest["timings"]["report"] for manifest in manifests)[1]
        megabytes = (runs[0] / "report.html").stat().st_size / 1e6
        return [f"{rows:,}", f"{manifests[0]['groups']:,}", f"{megabytes:.2f} MB", f"{seconds:.2f} s"]


def main(rows: int = 10_000_000) -> None:
    shapes = (10_000, 10), (rows, 300), (rows, 33_334)
    print_table(["Rows", "Groups", "Size", "Report step"], (_line(*shape) for shape in shapes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
