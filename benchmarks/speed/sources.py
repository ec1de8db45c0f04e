"""Reading CSV and Excel files into typed columns: farout against pandas, each as a whole process.

Usage: python -m benchmarks.speed.sources [CSV_ROWS] [EXCEL_ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure, middle, print_table

REPEATS = 3

FAROUT = """
import sys
from pathlib import Path
from farout.engine.workspace import Workspace
from farout.schemas.sections.source import Source
from farout.sources.extract import extract
snapshot = extract(Source(path=sys.argv[1]), Path(), (), Workspace())
print(snapshot.rows, snapshot.schema.field("price").type == "double")
"""
PANDAS = """
import sys
import pandas as pd
frame = pd.{call}
print(len(frame), frame["price"].dtype == "float64")
"""
CSV = "read_csv(sys.argv[1], parse_dates=['ordered']{})"
GERMAN = ", sep=';', decimal=','"
READERS = {
    "plain.csv": {"pandas": CSV.format(""), "pandas, pyarrow engine": CSV.format(", engine='pyarrow'")},
    "decimal-comma.csv": {"pandas, told the format": CSV.format(GERMAN)},
    "book.xlsx": {
        "pandas": "read_excel(sys.argv[1])",
        "pandas, calamine engine": "read_excel(sys.argv[1], engine='calamine')",
    },
}


def orders(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "ordered": pd.to_datetime(1_700_000_000 + 7 * np.arange(rows), unit="s"),
            "store": pd.Categorical.from_codes(random.integers(0, 300, rows), [f"s{n}" for n in range(300)]),
            "channel": pd.Categorical.from_codes(random.integers(0, 3, rows), ["web", "shop", "phone"]),
            "quantity": random.poisson(3, rows),
            "price": random.lognormal(3, 1, rows).round(2),
            "weight": random.gamma(2, 1, rows).round(4),
        }
    )


def compare(path: Path, rows: int):
    scripts = {"farout": FAROUT} | {name: PANDAS.format(call=c) for name, c in READERS[path.name].items()}
    for reader, script in scripts.items():
        run = middle([measure(sys.executable, "-c", script, path) for _ in range(REPEATS)])
        assert run.output.split() == [str(rows), "True"], f"{reader} misread {path.name}"
        figures = (f"{figure:.2f}" for figure in (run.seconds, run.cpu_seconds, run.peak_gb))
        yield path.name, f"{rows:,}", reader, *figures


def main(csv_rows: int = 5_000_000, excel_rows: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a child, since a process's peak memory starts from that of its parent.
        measure(
            sys.executable, "-c", f"from {__spec__.name} import *; save({name!r}, {csv_rows}, {excel_rows})"
        )
        sizes = zip(READERS, (csv_rows, csv_rows, excel_rows), strict=True)
        rows = (row for file, size in sizes for row in compare(folder / file, size))
        print_table(["File", "Rows", "Reader", "Seconds", "CPU seconds", "Peak GB"], rows)


def save(folder: str, csv_rows: int, excel_rows: int) -> None:
    frame = orders(csv_rows)
    frame.to_csv(Path(folder, "plain.csv"), index=False)
    frame.to_csv(Path(folder, "decimal-comma.csv"), index=False, sep=";", decimal=",")
    orders(excel_rows).to_excel(Path(folder, "book.xlsx"), index=False)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
