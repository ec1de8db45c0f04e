"""Tables and mistakes for the accuracy benchmark that are apart from those of the reference yardstick."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import SHARED
from farout.stats.precision import decimals


class Case(NamedTuple):
    frame: pd.DataFrame
    columns: list[str]
    group_by: list[str]
    order_by: str | None = None


def _transposed(value, places, frame, column, row, rng):
    text = list(f"{abs(value):.{places}f}")
    digits = [i for i, character in enumerate(text) if character.isdigit()]
    digits = digits[next(n for n, i in enumerate(digits) if text[i] != "0") :]
    if len(digits) > 1:
        text[digits[0]], text[digits[1]] = text[digits[1]], text[digits[0]]
    return np.copysign(float("".join(text)), value)


def _retyped(value, places, frame, column, row, rng):
    """One of the first three digits is dropped or typed twice."""
    text = f"{abs(value):.{places}f}"
    i = rng.choice([i for i, character in enumerate(text) if character.isdigit()][:3])
    return np.copysign(float(f"0{text[:i]}{text[i] * rng.choice([0, 2])}{text[i + 1 :]}"), value)


def _extent(values):
    low, high = np.nanquantile(values, [0.05, 0.95])
    return high - low


def _shifted(value, places, frame, column, row, rng):
    return value + rng.choice([-1, 1]) * rng.uniform(1, 4) * _extent(frame[column])


MISTAKES = {
    "transposed digits": _transposed,
    "dropped or doubled digit": _retyped,
    "other units": lambda value, *rest: value * rest[-1].choice([3.6, 24, 28.35, 1024, 1 / 3.6, 1 / 24]),
    "other placeholders": lambda value, *rest: rest[-1].choice([-1, -9999, 8888, 123456]),
    "additive shift": _shifted,
    "another row's value": lambda value, places, frame, column, row, rng: rng.choice(frame[column].dropna()),
    "another column's value": lambda value, places, frame, column, row, rng: rng.choice(frame.iloc[row]),
}
FAULTS = {
    **{
        f"times {factor:.3g}": lambda value, *rest, factor=factor: value * factor
        for factor in (10, 100, 1000, 0.1, 0.01, -1, 2.54, 1 / 2.20462, 24, 1 / 3.6, 0)
    },
    "offset": lambda value, places, frame, column, *rest: value + 2 * _extent(frame[column]),
    "stuck": lambda value, places, frame, column, *rest: frame[column].median() + 4 * _extent(frame[column]),
}
"""Each is tried alone, as when one broken feed spoils many cells in the same way."""


def spoil(case, seed, rate, mistakes=MISTAKES):
    """The spoiled table, and the 1-based row, column and kind of each spoiled cell."""
    rng, clean = np.random.default_rng(seed), case.frame[case.columns].astype(float)
    dirty, truth = case.frame[case.group_by].join(clean), []
    for column in case.columns:
        values = clean[column].to_numpy(copy=True)
        known = decimals(values)
        places = 8 if known is None else known
        rows = np.flatnonzero(np.round(np.nan_to_num(values), places))
        for row in rng.choice(rows, rng.binomial(len(rows), rate), replace=False):
            kind = rng.choice(list(mistakes))
            wrong = round(float(mistakes[kind](values[row], places, clean, column, row, rng)), places)
            if np.isfinite(wrong) and not np.isclose(wrong, values[row]):
                truth.append((row + 1, column, kind))
                values[row] = wrong
        dirty[column] = values
    return dirty, pd.DataFrame(truth, columns=["row", "column", "kind"])


def orders(rows=20_000, products=300):
    """Order lines with two list prices per product, a discount, and refunds."""
    rng = np.random.default_rng(0)
    product = (rng.random(rows) ** 2 * products).astype(int)
    price = (rng.lognormal(2, 1, products)[product] * rng.choice([1, 0.8], rows, p=[0.8, 0.2])).round(2)
    quantity = np.ceil(rng.lognormal(1, 1, rows)) * rng.choice([1, -1], rows, p=[0.97, 0.03])
    amount = (quantity * price * rng.choice([1, 0.9], rows, p=[0.9, 0.1])).round(2)
    return pd.DataFrame({"product": product, "price": price, "quantity": quantity, "amount": amount})


def shops(rows=20_000, count=3000):
    """Log-normal revenue in thousands of small groups."""
    rng = np.random.default_rng(0)
    shop = rng.integers(count, size=rows)
    revenue = np.exp(rng.normal(4, 1, count)[shop] + rng.normal(0, 0.4, rows)).round(2)
    return pd.DataFrame({"shop": shop, "revenue": revenue})


def case(frame, columns=None, group_by=()):
    columns = columns or [name for name in frame if name not in group_by]
    return Case(frame.reset_index(drop=True), list(columns), list(group_by))


def bundled(name):
    from statsmodels import datasets

    return getattr(datasets, name).load_pandas().data


def shared(path):
    return (pd.read_parquet if path.endswith("parquet") else pd.read_csv)(SHARED / "data" / path)


def cases():
    from sklearn import datasets as sklearn_data

    cells = sklearn_data.load_breast_cancer(as_frame=True).frame
    diabetes = sklearn_data.load_diabetes(as_frame=True, scaled=False).frame
    return {
        "breast cancer": case(cells, list(cells)[:10], ["target"]),
        "diabetes": case(diabetes, ["age", "bmi", "bp", "s1", "s2", "s3", "s5", "s6"]),
        "US economy": case(bundled("macrodata"), ["realgdp", "realcons", "realinv", "cpi", "m1", "pop"]),
        "Grunfeld": case(bundled("grunfeld"), ["invest", "value", "capital"], ["firm"]),
        "thyroid": case(shared("labelled/annthyroid.parquet"), ["x1", "x3", "x4", "x5", "x6"]),
        "orders (generated)": case(orders(), group_by=["product"]),
        "CO2": case(bundled("co2")),
        "doctor visits": case(bundled("randhie"), ["mdvis"]),
        "machine temperature": case(shared("business/nab_machine_temperature.csv"), ["value"]),
        "soil calcium": case(shared("classics/condroz.csv"), ["Ca"]),
        "household income": case(bundled("engel"), ["income"]),
        "shops (generated)": case(shops(), group_by=["shop"]),
    }
