"""A generated feed of orders, and ways to spoil one of its days."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

START = datetime(2024, 1, 1)  # a Monday
KEYS = {"order_by": "time", "group_by": "store", "columns": ["price", "weight"], "method": "iqr"}


def date(number):
    return START + timedelta(days=number)


def day(number, rows=120):
    rng = np.random.default_rng(number)
    rows = rng.poisson(rows)
    return pd.DataFrame(
        {
            "id": number * 100_000 + np.arange(rows),
            "time": date(number) + pd.to_timedelta(np.sort(rng.integers(8 * 3600, 20 * 3600, rows)), "s"),
            "store": rng.choice(["North", "South", "West"], rows),
            "channel": rng.choice(["web", "shop"], rows),
            "price": rng.lognormal(3, 0.5, rows).round(2),
            "weight": rng.lognormal(5, 0.8, rows).round(),
        }
    )


def feed(days, spoil=None, rows=120):
    """`spoil` has a function of a day's rows, by the day's number."""
    parts = [(spoil or {}).get(number, lambda own: own)(day(number, rows)) for number in range(days)]
    return pd.concat(parts, ignore_index=True)


def changed(column, new, store=None):
    def spoil(rows):
        hit = rows["store"].eq(store) | (store is None)
        return rows.assign(**{column: rows[column].mask(hit, new(rows[column]))})

    return spoil


in_cents = changed("price", lambda values: (values * 100).round())
