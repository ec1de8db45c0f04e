"""Append a night's generated meter readings to the Delta table at $LAKE/raw/readings.

python make_data.py NIGHT
"""

import os
import sys

import numpy as np
import pyarrow as pa
from deltalake import write_deltalake

ROWS = 1000
night = int(sys.argv[1])
random = np.random.default_rng(night)
meter = np.arange(ROWS) % 10
kwh = np.round((20 + 5 * meter) * random.lognormal(0, 0.08, ROWS), 2)
kwh[0] *= 100  # a lost decimal point
readings = pa.table(
    {
        "id": night * ROWS + np.arange(ROWS),
        "day": np.full(ROWS, np.datetime64("2026-03-01") + np.timedelta64(night - 1, "D")),
        "meter": [f"M{number}" for number in meter],
        "kwh": kwh,
    }
)
write_deltalake(f"{os.environ['LAKE']}/raw/readings", readings, mode="append", partition_by=["day"])
