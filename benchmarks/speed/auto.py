"""`auto` against `iqr` on a table with `order_by` and an entity column of 100,000 values.

python -m benchmarks.speed.auto --rows 10000000
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import FAROUT, Measured, measure, middle, print_table

ITEMS, STORES = 100_000, 100


def make(rows: int, folder: Path) -> None:
    """Sales in time order: a price that depends on the item, and a quantity that follows the season."""
    random, time = np.random.default_rng(0), np.arange(rows)
    item = random.integers(ITEMS, size=rows)
    price = random.lognormal(2, 1, ITEMS)[item] * random.lognormal(0, 0.05, rows)
    columns = {
        "ts": np.datetime64("2026-01-01", "us") + time * 2_000_000,
        "store": random.integers(STORES, size=rows),
        "item": pa.array([f"i{i:06}" for i in range(ITEMS)]).take(item),
        "price": price.round(2) * np.where(random.random(rows) < 0.002, 100, 1),
        "quantity": random.poisson(20 + 10 * np.sin(time / 90_000)),
    }
    pq.write_table(pa.table(columns), folder / "sales.parquet", row_group_size=250_000)


def run(folder: Path, method: str) -> Measured:
    shutil.rmtree(folder / "farout-runs", ignore_errors=True)
    table = {"source": "sales.parquet", "group_by": ["store"], "order_by": "ts", "method": method}
    config = {"tables": {"sales": table | {"columns": ["price", "quantity"]}}}
    (folder / "farout.yaml").write_text(json.dumps(config))
    return measure(*FAROUT, "run", "--direct", folder / "farout.yaml")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        make(rows := parser.parse_args().rows, Path(scratch))
        rounds = [[run(Path(scratch), method) for method in ("iqr", "auto")] for _ in range(3)]
    iqr, auto = map(middle, zip(*rounds, strict=True))
    print_table(
        ["Rows", "`iqr`", "`auto`", "Ratio"],
        [[f"{rows:,}", f"{iqr.seconds:.1f} s", f"{auto.seconds:.1f} s", f"{auto.seconds / iqr.seconds:.2f}"]],
    )
