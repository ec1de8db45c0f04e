"""Describe each measure over the whole table: with its outliers, without them, and treated."""

from __future__ import annotations

from bisect import bisect_left
from functools import cache, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.edits import EditedValues
from farout.cleaning.plan import Plan
from farout.engine.dataset import Dataset
from farout.engine.workspace import PerPiece
from farout.methods.fences.fence_method import FenceMethod, beyond
from farout.methods.fences.iqr import Iqr
from farout.methods.group_fences import BOUNDS, Fences
from farout.plain import plain
from farout.stats.arrays import Floats
from farout.stats.describe import Edited, Moments, describe, locate
from farout.stats.slices import Slices

_BINS = 60
_PROBES = 199
Profile = dict[str, Any]
"""The content of `profile.json`."""


def profile(cleaned: Cleaned) -> Profile:
    """Describe each measure, without exempt cells and quarantined rows.

    `missing` counts NULL, NaN, placeholders and infinity.
    """
    data, plan, counts = cleaned.data, cleaned.plan, cleaned.columns
    pooled, _ = data.coarser(0)
    of_column = partial(_profile, data, plan, cleaned.edited_values)
    profiles = {name: found[0] for name, found in pooled.map_slices(data.measures, of_column).items()}
    for name, measure in plan.measures.items():
        assessed = profiles[name]["with"]["count"] - sum(counts[name]["not_assessed"].values())
        chance = measure.methods[0].chance() if len(measure.methods) == 1 else None
        profiles[name]["flags"] = sum(counts[name]["flags"].values())
        profiles[name]["flags_by_chance"] = None if chance is None else chance * assessed
    result: dict[str, Any] = plain(profiles)
    return result


def _profile(
    data: Dataset, plan: Plan, edited: dict[str, PerPiece[EditedValues]], column: str, slices: Slices
) -> dict[str, Any]:
    """Describe all three versions of a column, from one sort of its values as read."""
    values = slices.values[: slices.n[0]]
    stored = [edited[column][piece.index] for piece in data.snapshot.pieces]
    replaced, staying, dropped, new = (
        np.concatenate(arrays) for arrays in zip(*(values.parts for values in stored), strict=True)
    )
    cells, cells_kept = sum(v.cells for v in stored), sum(v.cells_kept for v in stored)

    def indices(*arrays: Floats) -> Any:
        return locate(values, np.sort(np.concatenate(arrays)))

    flagged = indices(replaced, staying)
    bulk = Moments.of(values, indices(replaced, staying, dropped) if len(dropped) else flagged)
    nothing, stayed = np.empty(0), Moments.of(np.sort(staying))
    unflagged = bulk + Moments.of(np.sort(dropped))
    whole, new = Edited(values, flagged[:0], nothing), np.sort(new)
    result: dict[str, Any] = {
        "with": describe(whole, unflagged + stayed + Moments.of(np.sort(replaced))),
        "without": describe(Edited(values, flagged, nothing), unflagged),
        "treated": describe(Edited(values, indices(replaced, dropped), new), bulk + stayed + Moments.of(new)),
    }
    result["with"]["missing"] = result["without"]["missing"] = cells - len(values)
    result["treated"]["missing"] = cells_kept - result["treated"]["count"]
    pooled = _pooled(plan, column, slices)
    return (
        result
        | _shape(whole)
        | {"pooled": pooled, "histogram": _histogram(whole, pooled, data.decimals(column))}
    )


def _pooled(plan: Plan, column: str, slices: Slices) -> dict[str, Any]:
    """Count what one pair of fences for the whole table would flag, by the column's method or Tukey's."""
    method = next((m for m in plan.measures[column].methods if isinstance(m, FenceMethod)), Iqr())
    fences, slices = method.pooled(slices), method.scale.domain(slices)
    bounds = {name: getattr(fences, name)[0] for name in BOUNDS}
    flags = None
    if fences.assessed[0]:
        values = slices.values[slices.start[0] :][: slices.n[0]]
        below = values[: np.searchsorted(values, np.fmax(fences.lower[0], -np.inf))]
        above = values[np.searchsorted(values, fences.upper[0], "right") :]
        flags = _count_beyond(below[::-1], fences) + _count_beyond(above, fences)
    return {"method": method.name, "flags": flags} | bounds


def _count_beyond(outward: Floats, fences: Fences) -> int:
    """Count values past a fence, given nearest first. The first few may lie on it, but for rounding."""

    def is_beyond(at: int) -> bool:
        return bool(beyond(outward[[at]], fences.lower, fences.upper, float(np.finfo(float).eps))[0])

    if not len(outward) or is_beyond(0):
        return len(outward)
    return len(outward) - bisect_left(range(len(outward)), True, key=is_beyond)


def _shape(values: Edited) -> dict[str, Any]:
    """Fit lines through the normal and the log-normal Q-Q plot. The straighter plot is the better fit."""
    probes = min(_PROBES, len(values))
    if probes < 3:
        return {"better_fit": None, "normal": None, "lognormal": None}
    p = np.arange(1, probes + 1) / (probes + 1)
    z, quantiles = _normal_scores(probes), values.quantiles(p)

    def line(y: Floats) -> dict[str, float] | None:
        with np.errstate(all="ignore"):
            centred = y - y.mean()
            fit = {
                "mean": y.mean(),
                "sd": z @ centred / (z @ z),
                "r": z @ centred / np.sqrt((z @ z) * (centred @ centred)),
            }
        return fit if y[0] < y[-1] and np.isfinite(list(fit.values())).all() else None

    fits = {"normal": line(quantiles), "lognormal": line(np.log(quantiles)) if quantiles[0] > 0 else None}
    scores = {name: fit["r"] for name, fit in fits.items() if fit}
    return {"better_fit": max(scores, key=scores.__getitem__, default=None)} | fits


@cache
def _normal_scores(count: int) -> Floats:
    return np.array([NormalDist().inv_cdf(rank / (count + 1)) for rank in range(1, count + 1)])


def _histogram(values: Edited, pooled: dict[str, Any], decimals: int | None) -> dict[str, Any] | None:
    """Count the bulk of the values in bins, and how many lie to either side of it."""
    if not len(values):
        return None
    least, low, q1, q3, high, most = values.quantiles(np.array([0, 0.005, 0.25, 0.75, 0.995, 1]))
    with np.errstate(all="ignore"):
        margin = 6 * (q3 - q1) or np.inf
        low = max(least, np.fmin(low, pooled["extreme_lower"]), q1 - margin)
        high = min(most, np.fmax(high, pooled["extreme_upper"]), q3 + margin)
        edges = np.linspace(low, high, _BINS + 1) if low < high else np.array([low - 0.5, high + 0.5])
        if decimals is not None and 1 < (steps := np.round((high - low) * 10.0**decimals) + 1) < 20 * _BINS:
            # Bins span whole steps, or some would hold more distinct values than their neighbours.
            width, step = np.ceil(steps / _BINS), 10.0**-decimals
            edges = (np.round(low / step) - 0.5 + width * np.arange(np.ceil(steps / width) + 1)) * step
    passed = np.append(
        np.searchsorted(values.base, edges[:-1]), np.searchsorted(values.base, edges[-1], "right")
    )
    return {"edges": edges, "counts": np.diff(passed), "below": passed[0], "above": len(values) - passed[-1]}
