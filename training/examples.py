"""Tables with known mistakes, drawn at random, from which `auto`'s second opinion learns.

Each lesson has its own rate of mistakes and its own mix of kinds, whose factors and values are drawn too.
"""

import numpy as np
import pandas as pd

from benchmarks.accuracy.mistakes import Case
from farout.methods.auto import mistakes
from farout.stats.precision import decimals


def _either_way(rng, least, most, size=None):
    return np.exp(rng.choice([-1, 1], size) * rng.uniform(np.log(least), np.log(most), size))


def _mistyped(values, places, rng):
    """One digit is replaced, lost, or joined by another."""
    typed = []
    for value in values:
        text = f"{abs(value):.{places}f}"
        at = rng.choice([i for i, character in enumerate(text) if character != "."][:3])
        digits = rng.choice([f"{rng.integers(10)}", "", f"{text[at]}{rng.integers(10)}"])
        typed.append(np.copysign(float(f"0{text[:at]}{digits}{text[at + 1 :]}"), value))
    return typed


def _wrong(kind, values, column, places, beside, rng):
    """The `values` of a column, as one kind of mistake leaves them. `beside` are their rows."""
    count, (low, middle, high) = len(values), np.nanquantile(column, [0.05, 0.5, 0.95])
    extent = (high - low or abs(middle) or 1) * rng.choice([-1, 1], p=[0.3, 0.7])
    return KINDS[kind][1](
        v=values,
        rng=rng,
        n=count,
        column=column[~np.isnan(column)],
        places=places,
        beside=beside,
        middle=middle,
        extent=extent,
    )


_CONVERSIONS = mistakes.FACTORS[mistakes.CONVERSION[: mistakes.ZERO]]
KINDS = {
    "slips": (3, lambda v, rng, n, **_: v * 10.0 ** rng.choice([-2, -1, 1, 2, 3], n)),
    "one slip": (2, lambda v, rng, **_: v * 10.0 ** rng.choice([-3, -2, -2, -1, -1, 1, 1, 2, 2, 3])),
    "factors": (3, lambda v, rng, n, **_: v * _either_way(rng, 2, 50, n)),
    "one factor": (2, lambda v, rng, **_: v * _either_way(rng, 1.6, 60)),
    "one conversion": (1, lambda v, rng, **_: v * rng.choice(_CONVERSIONS)),
    "offsets": (
        1.5,
        lambda v, rng, n, extent, **_: v + extent * _either_way(rng, 1, 2, n) * rng.normal(0, 3, n),
    ),
    "one offset": (0.5, lambda v, rng, extent, **_: v + extent * rng.uniform(1, 6)),
    "sign": (1.5, lambda v, **_: -v),
    "stuck": (
        0.7,
        lambda rng, n, middle, extent, **_: np.full(n, middle + extent * np.exp(rng.uniform(0.7, 6))),
    ),
    "no value": (2, lambda rng, n, **_: rng.choice(rng.choice([0, 0, -1, -99, 999, -9999, 999999], 2), n)),
    "typing": (1.5, lambda v, rng, places, **_: _mistyped(v, places, rng)),
    "another row": (1, lambda rng, n, column, **_: rng.choice(column, n)),
    "another column": (
        0.5,
        lambda v, rng, n, beside, **_: np.nan_to_num(
            beside[np.arange(n), rng.integers(beside.shape[1], size=n)]
        ),
    ),
}
"""Each kind's weight, and how it is made."""
_SYSTEMATIC = (
    "one slip",
    "one slip",
    "one slip",
    "one conversion",
    "one conversion",
    "one factor",
    "one offset",
    "stuck",
)
_SYSTEMATIC_SHARE = 0.25
"""Of lessons: one fault in a feed spoils many cells in the same way."""
_OF_ROWS = ("another row", "another column", "typing")
"""The kinds that mostly show against the rest of a row. They are more frequent in lessons that have one."""


def spoiled(case, rng, clean):
    """The table with mistakes in up to 6% of its cells, and which cells those are."""
    rate, several = np.exp(rng.uniform(np.log(0.0007), np.log(0.06))), len(case.columns) > 1
    weights = np.array(
        [weight * (3 if several and kind in _OF_ROWS else 1) for kind, (weight, _) in KINDS.items()]
    )
    mix = rng.dirichlet(weights * rng.choice([0.02, 0.3, 2], p=[0.25, 0.35, 0.4]))
    if rng.random() < _SYSTEMATIC_SHARE:
        rate, mix = rng.uniform(0.003, 0.058), np.array(list(KINDS)) == rng.choice(_SYSTEMATIC)
    dirty = case.frame[case.group_by].join(case.frame[case.columns].astype(float))
    cells = dirty[case.columns].to_numpy(copy=True)
    for name, column in zip(case.columns, cells.T, strict=True):
        places = 10 if (known := decimals(column)) is None else known
        rows = np.flatnonzero((rng.random(len(column)) < rate * (not clean)) & (np.nan_to_num(column) != 0))
        values, kinds = column.copy(), rng.choice(list(KINDS), len(rows), p=mix)
        for kind in np.unique(kinds):
            own = rows[kinds == kind]
            values[own] = np.round(_wrong(kind, column[own], column, places, cells[own], rng), places)
        dirty[name] = values
    return dirty, ~np.isclose(dirty[case.columns], cells, rtol=1e-6, atol=0, equal_nan=True)


def any_part(case, rng):
    """Some of a table's rows and columns, grouped or not."""
    frame = case.frame
    if rng.random() < 0.3:
        frame = frame.sample(min(len(frame), int(np.exp(rng.uniform(4.2, 8)))), random_state=rng)
    count = 1 if rng.random() < 0.72 else rng.integers(2, 8)
    keys = rng.permutation(case.group_by)[: int(rng.random() < 0.6)].tolist()
    return Case(frame.reset_index(drop=True), rng.permutation(case.columns)[:count].tolist(), keys)


def _listed(size, rng):
    """Pack sizes or list prices, of which the larger are the rarer."""
    count = rng.integers(4, 16)
    listed = np.cumprod(rng.uniform(1.1, 2.2, count)) * rng.choice([1, rng.uniform(1, 50)])
    chances = rng.dirichlet(np.full(count, 2)) * rng.uniform(0.6, 1) ** np.arange(count)
    return rng.choice(listed.round(rng.choice([0, 2])), size, p=chances / chances.sum())


def _two_humps(size, rng):
    """The smaller lies on either side. It is as wide as the larger only by chance."""
    second = rng.random(size) < np.exp(rng.uniform(np.log(0.08), np.log(0.5)))
    distance = rng.choice([-1, 1]) * np.exp(rng.uniform(1.3, 3.7))
    x = rng.normal(distance * second, np.where(second, _either_way(rng, 1, abs(distance) ** 0.5), 1))
    return x - x.min() + np.exp(rng.uniform(0, 3))


def _with_a_niche(size, rng):
    """A small population of its own, such as a premium tier, whose spread is unrelated to the rest's."""
    niche = rng.random(size) < np.exp(rng.uniform(np.log(0.01), np.log(0.08)))
    spreads = np.exp(rng.uniform(np.log(0.05), np.log(0.7), 2))
    usual, own = (rng.gamma(spread**-2, spread**2, size) for spread in spreads)
    return np.where(niche, own * _either_way(rng, 1.4, 8), usual) * rng.uniform(1, 10)


def _related(frame, rng):
    """One more measure, which follows from the others but for some noise."""
    size, x = len(frame), frame["x"]
    noise = np.exp(rng.uniform(-5, -1)) * rng.standard_t(rng.uniform(5, 30), size)
    other = rng.lognormal(rng.uniform(0, 3), rng.uniform(0.2, 1), size).round(rng.choice([0, 2]))
    more = (
        {"y": x * rng.uniform(0.5, 5) * np.exp(noise)},
        {"y": other, "product": x * other * np.exp(noise)},
        {"y": other, "sum": x + other + noise * x.std()},
    )
    return frame.join(pd.DataFrame(more[rng.integers(len(more))]).round(2))


def generated(rng, niche):
    """A table of textbook noise. Unlike a real one, it is known to have no mistakes of its own."""
    size = int(np.exp(rng.triangular(4.2, 4.2, 10.5)))
    group = rng.integers(max(1, size // np.exp(rng.uniform(1.5, 7))), size=size)
    group *= rng.random() < 0.5
    level = rng.lognormal(0, rng.choice([0, 0.3, 1]), size)[group]
    draws = (
        lambda: rng.normal(rng.uniform(2, 20), 1, size),
        lambda: rng.standard_t(rng.uniform(4, 8), size) + rng.choice([0, rng.uniform(3, 15)]),
        lambda: rng.standard_t(rng.uniform(4, 8), size) + rng.choice([0, rng.uniform(3, 15)]),
        lambda: rng.lognormal(0, rng.uniform(0.2, 1.6), size),
        lambda: rng.gamma(rng.uniform(0.6, 3), 1, size),
        lambda: rng.lognormal(0, rng.uniform(0.4, 1.3), size) * (rng.random(size) < rng.uniform(0.1, 0.9)),
        lambda: (
            rng.lognormal(0, 0.15, size)
            * np.where(rng.random(size) < rng.uniform(0.1, 0.5), rng.uniform(2, 8), 1)
        ),
        lambda: _two_humps(size, rng),
    )
    x = (
        (_with_a_niche(size, rng) if niche else draws[rng.integers(len(draws))]())
        * level
        * 10 ** rng.uniform(0, 2)
    )
    frame = pd.DataFrame({"g": group, "x": x.round(rng.choice([0, 1, 2, 2, 12]))})
    if rng.random() < 0.15 * (not niche):
        frame["x"] = rng.poisson(level * np.exp(rng.uniform(0, 3.5)))
    elif rng.random() < 0.12 * (not niche):
        frame["x"] = _listed(size, rng)
    if rng.random() < 0.15:
        frame = _related(frame, rng)
    return Case(frame, list(frame)[1:], ["g"] * bool(group.any()))
