"""The flags that other fences would raise in a column, and each treatment's values for them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from farout.analysis.profile import Profile
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.flag import without_flagged
from farout.methods.batch import Batch
from farout.methods.fences.fence_method import TwoLevels, beyond
from farout.methods.fences.iqr import Iqr
from farout.methods.flags import Flags
from farout.methods.group_fences import Fences
from farout.stats.arrays import Floats
from farout.treatments.base import Cells
from farout.treatments.cap import Cap
from farout.treatments.grid import Grid
from farout.treatments.median import Median

FENCES = ("stricter", "configured", "looser", "log")
TREATMENTS = ("drop", "cap", "median")
_STRICTER = 2 / 3


@dataclass(frozen=True)
class Scenario:
    label: str
    flags: Flags
    values: dict[str, Floats]
    """By treatment, the new value of each flagged cell; NaN where its row is dropped."""


def scenarios(
    cleaned: Cleaned, profile: Profile, column: str, batch: Batch, flags: Flags, sampled: bool
) -> dict[str, Scenario]:
    """Build one scenario for each kind of fences. `flags` are those that the run raised in `batch`."""
    method, fences = _quartile_fences(cleaned, column)
    q1, q3, median = (np.where(fences.assessed, fences.statistics[n], np.nan) for n in ("q1", "q3", "median"))
    if method is None:
        label, low, high, margin = "As configured, and Tukey's fences too", q1, q3, 1.5 * (q3 - q1)
    else:
        low, high, unit = (fences.statistics[name] for name in ("low", "high", "unit"))
        label = f"A multiple of {_STRICTER * method.outlier:.3g} in place of {method.outlier:g}"
        margin = np.where(fences.assessed, _STRICTER * method.outlier * unit, np.nan)
    nearer = _outside(batch, column, low, high, margin)
    extreme = flags.take(flags.extreme)
    others = flags.take(~np.isin(flags.position, nearer.position))
    found = {
        "stricter": (label, Flags.concat([nearer, others])),
        "configured": ("As configured", flags),
        "looser": (
            "Extremes only",
            replace(extreme, lower=extreme.extreme_lower, upper=extreme.extreme_upper),
        ),
    }
    if (profile[column]["with"]["min"] or 0) > 0:
        low, high = np.log(q1), np.log(q3)
        found["log"] = (
            "Tukey's fences on a log scale",
            _outside(batch, column, low, high, 1.5 * (high - low), True),
        )
    if not sampled:  # for a large table, the median of all values saves sorting it again
        median = Median().prepare(without_flagged(cleaned.data, cleaned.findings), column)
    grid = Grid(batch.table[column].type, cleaned.data.decimals(column))
    return {
        name: Scenario(label, raised, _treated(batch, column, raised, grid, median))
        for name, (label, raised) in found.items()
    }


def _quartile_fences(cleaned: Cleaned, column: str) -> tuple[TwoLevels | None, Fences]:
    """Find fences that hold the column's quartiles, and their method if it uses a multiple of a spread."""
    for fitted in cleaned.detectors:
        method, fences = fitted.detector.method, fitted.fit.fences.get(column)
        if fences and fitted.renumber is None and {"q1", "q3", "median"} <= fences.statistics.keys():
            statistics = fences.statistics
            if isinstance(method, TwoLevels) and {"low", "high", "unit"} <= statistics.keys():
                upper = statistics["high"] + method.outlier * statistics["unit"]
                if np.allclose(upper[fences.assessed], fences.upper[fences.assessed], 1e-9, 0):
                    return method, fences
            return None, fences
    return None, Iqr().fit(cleaned.data, [column]).fences[column]


def _outside(
    batch: Batch, column: str, low: Floats, high: Floats, margin: Floats, log: bool = False
) -> Flags:
    """Flag the cells over `margin` below `low` or above `high`. A group with no spread has none."""
    margin = np.where(margin > 0, margin, np.nan)
    lower, upper = (np.exp(bound) if log else bound for bound in (low - margin, high + margin))
    values, lower, upper = batch.assessable(column), lower[batch.group], upper[batch.group]
    position = np.flatnonzero((values < lower) | (values > upper))
    position = position[beyond(values[position], lower[position], upper[position], batch.epsilon(column))]
    nothing = np.zeros(len(position))
    return Flags.of(position, nothing > 0, nothing, lower=lower[position], upper=upper[position])


def _treated(batch: Batch, column: str, flags: Flags, grid: Grid, median: Floats) -> dict[str, Floats]:
    old = batch.assessable(column)[flags.position]
    cells = Cells(old, batch.rows[flags.position], batch.group[flags.position], flags, grid, True)
    values = {"drop": np.full(len(old), np.nan)}
    for name, result in (("cap", Cap().replace(None, cells)), ("median", Median().replace(median, cells))):
        refused = np.logical_or.reduce(list(result.refused.values()))
        values[name] = np.where(refused, old, grid.nearest(result.values))
    return values
