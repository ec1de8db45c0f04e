"""Add a night's generated orders to raw.orders in warehouse.duckdb.

python make_data.py NIGHT [--broken]
"""

import argparse

import duckdb
import numpy as np
import pyarrow as pa

ROWS = 400
CENTS = {"kettle": 3_500, "lamp": 6_000, "chair": 14_000}

parser = argparse.ArgumentParser()
parser.add_argument("night", type=int, help="1, 2, 3 and so on")
parser.add_argument("--broken", action="store_true", help="a bad load: no amounts")
arguments = parser.parse_args()

random = np.random.default_rng(arguments.night)
product = random.integers(len(CENTS), size=ROWS)
cents = np.rint(np.array([*CENTS.values()])[product] * random.lognormal(0, 0.1, ROWS)).astype(int)
cents[0] *= 100
orders = pa.table(
    {
        "id": [f"00000000-0000-4000-8000-{arguments.night * ROWS + row:012}" for row in range(ROWS)],
        "day": np.full(ROWS, np.datetime64("2026-03-01") + np.timedelta64(arguments.night - 1, "D")),
        "product": np.array([*CENTS])[product],
        "cents": pa.nulls(ROWS, pa.int64()) if arguments.broken else cents,
    }
)
with duckdb.connect("warehouse.duckdb") as connection:
    connection.execute("create schema if not exists raw")
    connection.execute(
        "create table if not exists raw.orders (id uuid, day date, product text, cents bigint)"
    )
    connection.from_arrow(orders).insert_into("raw.orders")
