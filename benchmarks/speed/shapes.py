"""Tables of awkward shapes, through `farout run --direct` and `farout.clean`.

python -m benchmarks.speed.shapes --cells 20000000
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import FAROUT, measure, print_table

SHAPES = (
    "plain",
    "200 columns",
    "one group",
    "a million groups",
    "one dominant group",
    "long keys",
    "decimals",
    "200 terms",
    "300 short columns",
    "3,000 short columns",
)
WIDTHS = {"200 columns": 200, "200 terms": 200, "300 short columns": 300, "3,000 short columns": 3000}
CLEAN = """
import json, sys, time, farout, pandas
keys = json.load(open(sys.argv[1]))["tables"]["t"]
frame = pandas.read_parquet(keys.pop("source"))
farout.clean(frame.head(1000), **keys)
started = time.perf_counter()
result = farout.clean(frame, **keys)
result.treated, result.flagged
print(time.perf_counter() - started)
"""


def make(shape: str, cells: int, folder: Path) -> tuple[int, dict[str, Any]]:
    """Write a table of about `cells` measured values. Returns its rows and its config."""
    random = np.random.default_rng(3)
    width, short = WIDTHS.get(shape, 4), "short" in shape
    rows = 1000 if short else cells // width
    groups = {"one group": 1, "a million groups": 10**6, "long keys": 50_000}.get(shape, 1 if short else 100)
    group = random.integers(0, groups, rows)
    if shape == "one dominant group":
        group[random.random(rows) < 0.98] = 0
    prefix = "https://shop.example/catalogue/garden/furniture/folding-chairs/?variant=" * (
        shape == "long keys"
    )
    columns = {"g": pa.array([f"{prefix}{i}" for i in range(group.max() + 1)]).take(group)}
    size = random.lognormal(3, 0.4, rows) * (1 + group % 5)
    kind = pa.decimal128(12, 2) if shape == "decimals" else pa.float64()
    for i in range(width):
        values = size * random.lognormal(0, 0.3, rows) * np.where(random.random(rows) < 0.001, 100, 1)
        columns[f"x{i}"] = pa.array(values.round(2), pa.float64()).cast(kind)
    pq.write_table(pa.table(columns), folder / "t.parquet")
    terms = list(columns)[2:] if shape == "200 terms" else ["x1"]
    config = {"source": str(folder / "t.parquet"), "group_by": ["g"], "treat": {"extreme": "cap"}}
    return rows, config | {"columns": list(columns)[1:], "models": [f"x0 ~ {' + '.join(terms)}"]}


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as name:
            count, table = make(shape, arguments.cells, Path(name))
            config, found = Path(name, "farout.yaml"), []
            for method in ("auto", "iqr"):
                config.write_text(json.dumps({"tables": {"t": table | {"method": method}}}))
                direct = measure(*FAROUT, "run", config, "--force", "--direct")
                found.append(f"{direct.seconds:.1f} s, {direct.peak_gb:.1f} GB")
            found.append(f"{float(measure(sys.executable, '-c', CLEAN, config).output):.2f} s")
            yield [shape, f"{count:,}", *found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    header = ["Table", "Rows", "`auto`", "`iqr`", "`farout.clean`, `iqr`"]
    print_table(header, rows(parser.parse_args()))
