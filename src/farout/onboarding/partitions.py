"""Choose the time column and the period by which a table is loaded."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

_LEAST_PERIODS = 4
_LEAST_PERIOD_ROWS = 20
"""Low enough for hourly readings: with no partitions, one broken day would hold back all later ones."""
_MOST_PERIODS = 5_000
_NOT_THE_EVENT = re.compile(
    r"updat|modif|chang|birth|dob|expir|due|deleted|valid_?to|end(_|$)", re.IGNORECASE
)
"""Such a time moves a row between partitions, or says nothing of when the row arrived."""


def find_partitions(sample: pa.Table, times: list[str], rows: int) -> dict[str, str] | None:
    """Return `partition_by` for the first time that every row has, if its days or months are full enough."""
    for name in times:
        if sample[name].null_count or _NOT_THE_EVENT.search(name):
            continue
        moments = sample[name].to_numpy()
        for every, unit in (("day", "D"), ("month", "M")):
            counts = np.unique(moments.astype(f"datetime64[{unit}]"), return_counts=True)[1]
            usual_rows = np.median(counts) * rows / sample.num_rows
            if _LEAST_PERIODS <= len(counts) <= _MOST_PERIODS and usual_rows >= _LEAST_PERIOD_ROWS:
                return {"column": name, "every": every}
    return None
