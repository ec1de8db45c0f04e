"""Put errors into a table as they really come: of every size, scattered or clustered, in rows and in runs.

Each table gets its own rate of errors and its own mix of kinds, whose factors and values are drawn too.
"""

import numpy as np
import pandas as pd

from farout.stats.precision import decimals

CONVERSIONS = (2.54, 2.20462, 1.609344, 3.28084, 3.785412, 60, 12, 1.8, 7, 24)


def log_uniform(rng, least, most, size=None):
    return np.exp(rng.uniform(np.log(least), np.log(most), size))


def either_way(rng, least, most, size=None):
    return log_uniform(rng, least, most, size) ** rng.choice([-1, 1], size)


def _mistyped(v, places, rng, **_):
    """One digit is replaced, lost, joined by another, or exchanged with the next."""
    typed = []
    for value in v:
        text = f"{abs(value):.{min(places, 4)}f}"
        at = rng.choice([i for i, character in enumerate(text) if character != "."][:4])
        digit, rest = rng.integers(10), text[at + 1 :]
        edits = [f"{digit}{rest}", f"{digit}{rest}", rest, f"{text[at]}{digit}{rest}"]
        if rest[:1].isdigit():
            edits.append(f"{rest[0]}{text[at]}{rest[1:]}")
        typed.append(np.copysign(float(f"0{text[:at]}{rng.choice(edits)}"), value))
    return typed


KINDS = {
    "slips": (3, lambda v, rng, n, **_: v * 10.0 ** rng.choice([-2, -1, 1, 2, 3], n)),
    "one slip": (2, lambda v, rng, **_: v * 10.0 ** rng.choice([-3, -2, -2, -1, -1, 1, 1, 2, 2, 3])),
    "factors": (3, lambda v, rng, n, **_: v * either_way(rng, 1.5, 40, n)),
    "small factors": (2, lambda v, rng, n, **_: v * either_way(rng, 1.08, 2, n)),
    "one factor": (1, lambda v, rng, **_: v * either_way(rng, 1.6, 60)),
    "one conversion": (1, lambda v, rng, **_: v * rng.choice(CONVERSIONS) ** rng.choice([-1, 1])),
    "offsets": (
        1.5,
        lambda v, rng, n, extent, **_: v + extent * log_uniform(rng, 0.3, 3) * rng.normal(0, 2, n),
    ),
    "one offset": (0.4, lambda v, rng, extent, **_: v + extent * rng.uniform(1, 6)),
    "jumps": (
        2,
        lambda v, rng, n, step, **_: v + step * log_uniform(rng, 3, 150, n) * rng.choice([-1, 1], n),
    ),
    "miscounts": (
        1,
        lambda v, rng, n, places, **_: v + rng.choice([-1, 1], n) * rng.geometric(0.2, n) / 10**places,
    ),
    "sign": (1.5, lambda v, **_: -v),
    "one value": (
        0.5,
        lambda rng, n, middle, extent, **_: np.full(n, middle + extent * log_uniform(rng, 2, 400)),
    ),
    "zero": (1, lambda n, **_: np.zeros(n)),
    "code": (
        1.3,
        lambda rng, n, **_: rng.choice(rng.choice([-1, -99, 999, -999, 9999, -9999, 999999], 2), n),
    ),
    "typing": (4, _mistyped),
    "another row": (1.5, lambda rng, n, column, **_: rng.choice(column, n)),
    "another column": (
        0.7,
        lambda rng, n, beside, **_: beside[np.arange(n), rng.integers(beside.shape[1], size=n)],
    ),
}
"""Each kind's weight, and how it is made from the right values `v`."""
_SYSTEMATIC = ("one slip", "one slip", "one conversion", "one factor", "one offset", "one value", "zero")
RUNS = {
    "scaled": (3, lambda v, rng, **_: v * either_way(rng, 1.5, 20)),
    "part left out": (1.5, lambda v, rng, **_: v * (1 - log_uniform(rng, 0.02, 0.5))),
    "other unit": (2, lambda v, rng, **_: v * 10.0 ** rng.choice([-3, -2, -1, 1, 2, 2, 3])),
    "offset": (2, lambda v, rng, extent, **_: v + extent * log_uniform(rng, 0.4, 8)),
    "lost": (
        2,
        lambda rng, n, middle, **_: middle * either_way(rng, 2, 100) * rng.lognormal(0, rng.random() ** 3, n),
    ),
    "burst": (
        3,
        lambda v, rng, n, **_: np.where(
            rng.random(n) < rng.uniform(0.35, 1), v * either_way(rng, 1.3, 99, n), v
        ),
    ),
}
"""The same for errors that last for a stretch of a series."""


def spoiled(case, rng, clean=False):
    """The table with errors, and by row and measure which cells are wrong."""
    right = case.frame[case.columns].to_numpy(float, copy=True)
    cells, count = right.copy(), len(right)
    rate = 0 if clean else max(log_uniform(rng, 0.0007, 0.04), rng.uniform(0, 1.5) / right.size)
    weights = np.array([weight for weight, _ in KINDS.values()])
    weights[list(KINDS).index("jumps")] *= 4 if case.order_by else 0.01
    mix = rng.dirichlet(weights * rng.choice([0.02, 0.3, 2], p=[0.25, 0.35, 0.4]))
    if rate and rng.random() < 0.15:  # one fault in a feed spoils many cells in the same way
        rate, mix = rng.uniform(0.005, 0.055), np.array(list(KINDS)) == rng.choice(_SYSTEMATIC)
    elif rate and rng.random() < 0.25:  # a few errors, however large the table
        rate = rng.uniform(1, 4) / max(right.size, 40)
    chance = rate * _proneness(case, rng)
    places = [10 if (known := decimals(column)) is None else known for column in right.T]

    steps = pd.DataFrame(right).diff().abs().rolling(15, 1, center=True).median().to_numpy()

    def spoil(j, rows, make):
        known = right[~np.isnan(right[:, j]), j]
        low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
        extent = (high - low or abs(middle) or 1) * rng.choice([-1, 1], p=[0.3, 0.7])
        facts = {"column": known, "middle": middle, "extent": extent, "beside": right[rows]}
        facts["step"] = steps[rows, j]
        wrong = make(v=right[rows, j], rng=rng, n=len(rows), places=places[j], **facts)
        cells[rows, j] = np.round(wrong, places[j])

    measured = [j for j, column in enumerate(right.T) if not np.isnan(column).all()]
    for j in measured:
        rows = np.flatnonzero(
            (rng.random(count) < chance * rng.choice([0.3, 1, 1.2])) & ~np.isnan(right[:, j])
        )
        kinds = rng.choice(list(KINDS), len(rows), p=mix)
        for kind in np.unique(kinds):
            spoil(j, rows[kinds == kind], KINDS[kind][1])
    if rng.random() < 0.35:
        _propagate(right, cells, places[-1])
    if rate and len(measured) > 1 and rng.random() < (0.6 if case.order_by else 0.25):
        # Whole rows, filed under the wrong group or day.
        rows = np.flatnonzero(rng.random(count) < chance)
        cells[rows] = right[rng.integers(count, size=len(rows))]
    if rate and len(measured) > 1 and rng.random() < 0.15:  # two cells change places
        rows, (j, k) = np.flatnonzero(rng.random(count) < chance), rng.permutation(measured)[:2]
        cells[rows, j], cells[rows, k] = right[rows, k].round(places[j]), right[rows, j].round(places[k])
    if rate and case.order_by and rng.random() < 0.7:
        weights = np.array([weight for weight, _ in RUNS.values()])
        for rows in _stretches(case, rng):
            make = RUNS[rng.choice(list(RUNS), p=weights / weights.sum())][1]
            for j in rng.permutation(measured)[: rng.choice([1, 1, len(measured)])]:
                spoil(j, rows, make)
    cells = np.where(np.isnan(cells) | np.isnan(right), right, cells)
    dirty = case.frame.assign(**dict(zip(case.columns, cells.T, strict=True)))
    return dirty, ~np.isclose(cells, right, rtol=1e-6, atol=0, equal_nan=True)


def _propagate(right, cells, places):
    """Where the last measure is the sum or product of the others, compute it from the wrong values."""
    for combine in (np.sum, np.prod):
        if right.shape[1] > 2 and np.allclose(combine(right[:, :-1], axis=1), right[:, -1], atol=0.01):
            changed = (cells[:, :-1] != right[:, :-1]).any(axis=1)
            cells[changed, -1] = combine(cells[changed, :-1], axis=1).round(places)


def _proneness(case, rng):
    """Each row's factor on the rate: errors may gather in one part of the file, or in a few groups."""
    count, draw = len(case.frame), rng.random()
    if draw < 0.15:
        return np.where(np.abs(np.arange(count) / count - rng.random()) < 0.1, 4, 0.25)
    if draw < 0.3 and case.group_by:
        group = case.frame.groupby(case.group_by, dropna=False).ngroup().to_numpy()
        return rng.choice([0.25, 4], group.max() + 1, p=[0.8, 0.2])[group]
    return np.ones(count)


def _stretches(case, rng):
    """The rows of a few stretches, each within one series. The table is sorted by series and time."""
    frame = case.frame
    group = (
        frame.groupby(case.group_by, dropna=False).ngroup().to_numpy()
        if case.group_by
        else np.zeros(len(frame))
    )
    for start in rng.integers(len(frame), size=rng.integers(1, 2 + int(np.sqrt(len(frame)) / 12))):
        series = np.flatnonzero(group == group[start])
        length = int(log_uniform(rng, 2, max(min(len(series) / 3, 500), 3)))
        yield series[-length:] if rng.random() < 0.1 else series[series >= start][:length]
