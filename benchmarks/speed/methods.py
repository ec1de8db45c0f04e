"""Time every method and treatment against `iqr` with capped extremes, as whole runs of `farout run --direct`.

python -m benchmarks.speed.methods [--rows 10000000] [--stores 300 30000]
    [--methods esd mean | --treatments] [--repeats 3]
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import FAROUT, SCRIPTS, Measured, measure, middle, print_table
from farout.methods.multivariate.isolation_forest import MAX_GROUPS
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


def results(rows: int, stores: int, names: list[str], repeats: int) -> dict[str, str]:
    """Give each method's time, and its multiple of `iqr`'s."""
    cells, seconds = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure(*SCRIPTS, "make", folder, rows, stores)
        table = json.loads((folder / "farout.yaml").read_bytes())["tables"]["sales"]
        for name in dict.fromkeys(["iqr", *names]):
            if name == "isolation_forest" and min(3 * stores, rows // 10) > MAX_GROUPS:
                cells[name] = "over its limit of groups"
                continue
            seconds[name] = middle([run(folder, configured(table, name)) for _ in range(repeats)]).seconds
            cells[name] = f"{seconds[name]:.1f} s ({seconds[name] / seconds['iqr']:.1f})"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--stores", type=int, nargs="+", default=[300, 30_000], help="three groups each")
    methods = [*METHODS, *MULTIVARIATE]
    parser.add_argument("--methods", nargs="+", default=methods, choices=[*methods, *TREATMENTS])
    parser.add_argument("--treatments", dest="methods", action="store_const", const=list(TREATMENTS))
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    columns = [results(given.rows, stores, given.methods, given.repeats) for stores in given.stores]
    header = [f"{given.rows:,} rows", *(f"{3 * stores:,} groups" for stores in given.stores)]
    print_table(header, ([f"`{name}`", *(cells[name] for cells in columns)] for name in columns[0]))


if __name__ == "__main__":
    main()
