"""Time every method and treatment against `iqr` with capped extremes, as whole runs of `farout run --direct`.

python -m benchmarks.speed.methods [--rows 100000 10000000] [--stores 300 30000]
    [--methods esd mean] [--repeats 3]
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.measure import FAROUT, SCRIPTS, Measured, measure, middle, print_table
from farout.methods.registry import METHODS, MULTIVARIATE
from farout.treatments.registry import TREATMENTS


def configured(table: dict[str, Any], name: str) -> dict[str, Any]:
    """The workload's table, with all four of its columns under one method or one treatment."""
    columns = table["columns"]
    if name in TREATMENTS:
        treatment = {"value": 100} if name == "value" else name
        return table | {"treat": {"outlier": treatment, "extreme": treatment}, "order_by": "ts"}
    if name in MULTIVARIATE:
        return table | {"columns": [], "multivariate": [{"name": name, "columns": columns}]}
    if name == "residual":
        formulas = {y: f"{y} ~ {x}" for y, x in zip(columns, [*columns[1:], columns[0]], strict=True)}
        return table | {"columns": {y: {"method": {"name": name, "formula": f}} for y, f in formulas.items()}}
    if name == "bounds":
        return table | {"method": {"name": name, "lower": 0, "upper": 400}}
    return table | {"method": name} | ({"order_by": "ts"} if METHODS[name].ordered else {})


def run(folder: Path, table: dict[str, Any]) -> Measured:
    config = folder / "method.yaml"
    config.write_text(json.dumps({"tables": {"sales": table}}))
    try:
        return measure(*FAROUT, "run", config, "--direct", "--json")
    finally:
        shutil.rmtree(folder / "farout-runs", ignore_errors=True)


def results(rows: int, stores: int, names: list[str], repeats: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure(*SCRIPTS, "make", folder, rows, stores)
        table = json.loads((folder / "farout.yaml").read_bytes())["tables"]["sales"]
        base = None
        for name in dict.fromkeys(["iqr", *names]):
            if name == "isolation_forest" and min(3 * stores, rows // 10) > 20_000:
                continue  # past its stated limit
            found = middle([run(folder, configured(table, name)) for _ in range(repeats)])
            base = base or found
            flags = sum(json.loads(found.output)["runs"][0]["flags"].values())
            times = (
                found.seconds,
                found.seconds / base.seconds,
                found.cpu_seconds,
                found.cpu_seconds / base.cpu_seconds,
            )
            figures = [f"{figure:.1f}" for figure in (*times, found.peak_gb)]
            yield [f"{rows:,}", f"{3 * stores:,}", f"`{name}`", *figures, f"{flags:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 10_000_000])
    parser.add_argument("--stores", type=int, nargs="+", help="three groups each; default: few, then many")
    every = [*METHODS, *MULTIVARIATE, *TREATMENTS]
    parser.add_argument("--methods", nargs="+", default=every, choices=every)
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    header = ["Rows", "Groups", "Method", "Seconds", "x iqr", "CPU seconds", "x iqr", "Peak GB", "Flags"]
    sizes = [
        size
        for rows in given.rows
        for size in product([rows], given.stores or [-(-rows * 3 // d) for d in (100_000, 1000)])
    ]
    print_table(header, (row for size in sizes for row in results(*size, given.methods, given.repeats)))


if __name__ == "__main__":
    main()
