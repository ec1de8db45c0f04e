"""Reading CSV and Excel files into typed columns: farout against pandas, each as a whole process.

Usage: python -m benchmarks.speed.sources [CSV_ROWS] [EXCEL_ROWS]
"""

import csv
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
DATED = "parse_dates=['ordered']"
READERS = {
    "plain.csv": {
        "pandas": f"read_csv(sys.argv[1], {DATED})",
        "pandas, times left as text": "read_csv(sys.argv[1])",
        "pandas, pyarrow engine": f"read_csv(sys.argv[1], {DATED}, engine='pyarrow')",
    },
    "decimal-comma.csv": {"pandas, told the format": f"read_csv(sys.argv[1], {DATED}, sep=';', decimal=',')"},
    "quoted.csv": {"pandas": f"read_csv(sys.argv[1], {DATED})"},
    "day-first.csv": {"pandas, told the format": f"read_csv(sys.argv[1], {DATED}, dayfirst=True)"},
    "text.csv": {"pandas": "read_csv(sys.argv[1])"},
    "wide.csv": {"pandas": "read_csv(sys.argv[1])"},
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


def reviews(rows: int) -> pd.DataFrame:
    """Return a table that is mostly free text, some of it in need of quotes."""
    random = np.random.default_rng(0)
    words = np.array(["red", "large", "box", "of", "the", "lamp", "table", "glass", "broken,", "arrived"])
    phrases = pd.Series([" ".join(phrase) for phrase in random.choice(words, (10_000, 5))], dtype="str")
    title, start, end = (phrases.sample(rows, replace=True, random_state=n).array for n in range(3))
    return orders(rows)[["id", "price"]].assign(title=title, review=start + " " + end)


def sensors(rows: int) -> pd.DataFrame:
    readings = np.random.default_rng(0).normal(50, 20, (rows, 300)).round(3)
    return pd.DataFrame(readings).add_prefix("sensor").rename(columns={"sensor0": "price"})


def lengths(csv_rows: int, excel_rows: int) -> dict[str, int]:
    shorter = {"day-first.csv": csv_rows // 5, "text.csv": csv_rows // 5, "wide.csv": csv_rows // 100}
    return dict.fromkeys(READERS, csv_rows) | shorter | {"book.xlsx": excel_rows}


def save(path: Path, rows: int) -> None:
    frame = {"text.csv": reviews, "wide.csv": sensors}.get(path.name, orders)(rows)
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
        return
    options = {
        "decimal-comma.csv": {"sep": ";", "decimal": ","},
        "quoted.csv": {"quoting": csv.QUOTE_ALL},
        "day-first.csv": {"date_format": "%d/%m/%Y %H:%M:%S"},
    }
    frame.to_csv(path, index=False, **options.get(path.name, {}))


def compare(path: Path, rows: int):
    # In a child, since a process's peak memory starts from that of its parent.
    measure(sys.executable, "-c", f"from {__spec__.name} import *; save(Path({str(path)!r}), {rows})")
    scripts = {"farout": FAROUT} | {name: PANDAS.format(call=c) for name, c in READERS[path.name].items()}
    for reader, script in scripts.items():
        run = middle([measure(sys.executable, "-c", script, path) for _ in range(REPEATS)])
        assert run.output.split() == [str(rows), "True"], f"{reader} misread {path.name}"
        figures = (f"{figure:.2f}" for figure in (run.seconds, run.cpu_seconds, run.peak_gb))
        yield path.name, f"{rows:,}", reader, *figures
    path.unlink()


def main(csv_rows: int = 5_000_000, excel_rows: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = lengths(csv_rows, excel_rows).items()
        rows = (row for file, length in files for row in compare(Path(folder, file), length))
        print_table(["File", "Rows", "Reader", "Seconds", "CPU seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
