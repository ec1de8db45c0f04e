"""What a person waits for: `farout --help`, and a warm `farout.clean` against the pandas script's own work.

python -m benchmarks.speed.interactive
"""

import json
import tempfile
import timeit
from pathlib import Path
from statistics import median
from unittest.mock import patch

import pandas as pd

import farout
from benchmarks.measure import FAROUT, measure, middle, print_table
from benchmarks.speed import scripts


def warm(work) -> str:
    return f"{median(timeit.repeat(work, number=1, repeat=16)[1:]):.3f}"


def rows(folder: Path):
    yield "`farout --help`", f"{middle([measure(*FAROUT, '--help') for _ in range(9)]).seconds:.3f}"
    scripts.make(folder, 100_000, 300)
    keys = json.loads((folder / "farout.yaml").read_text())["tables"]["sales"]
    frame = pd.read_parquet(folder / keys.pop("source"))

    def clean(method):
        result = farout.clean(frame, **keys | {"method": method})
        return result.flagged, result.treated, result.regression

    for method in ("iqr", "auto"):
        yield f"`farout.clean`, `{method}`, 100,000 rows", warm(lambda method=method: clean(method))
    with patch("pandas.read_parquet", return_value=frame), patch("pandas.DataFrame.to_parquet"):
        yield (
            "The pandas script, without its reading and writing",
            warm(lambda: scripts.with_pandas(folder)),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["What", "Seconds"], rows(Path(name)))
