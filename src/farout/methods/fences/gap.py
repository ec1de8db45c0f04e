"""Cut the sorted values at their widest gaps, and flag what lies outside."""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import Field

from farout.methods.fences.fence_method import TwoLevels
from farout.methods.group_fences import BOUNDS, Fences
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices
from farout.stats.ties import spread_or_fallback

# Among m normal values, the chance of a gap c times their width falls as c ** (1 - m), as in Dixon's test.
_RARITY = 5000.0


class Gap(TwoLevels):
    name: Literal["gap"] = "gap"
    label = "widest gaps"
    keep: float = Field(default=0.95, gt=0.5, lt=1, description="The share of the values that must remain.")
    stop: Literal["stands_out", "budget"] = Field(
        default="stands_out", description="Stop when no gap stands out, or go on until `keep` is reached."
    )
    outlier: float = Field(default=0.5, gt=0, description="A gap stands out at this many widths of the bulk.")
    extreme: float = Field(
        default=1.5, gt=0, description="Values past a gap of this many widths are extreme."
    )

    def fences(self, slices: Slices) -> Fences:
        n = slices.n
        budget = np.floor(n * (1 - self.keep) + 1e-9).astype(np.int64)
        # The bulk excludes what may be removed on the gap's side, and a little on the other against masking.
        far = np.clip((n - 1) // 8, 0, budget)
        widths = [slices.at(n - 1 - far) - slices.at(budget), slices.at(n - 1 - budget) - slices.at(far)]
        width = np.array([spread_or_fallback(slices, each, 4) for each in widths])
        unit = width * _RARITY ** (1 / np.maximum(n - budget - far - 1, 1))
        # Counts and prices move in steps, and a step that the bulk also takes is no gap.
        step = _widest_step(slices, budget) * (1 + 1e-6)
        inner = np.maximum(self.outlier * unit, step) * (self.stop != "budget")
        outer = np.maximum(self.extreme * unit, step)
        bounds, kept = [], []
        for least in (inner, outer):
            below, above = self._cut(slices, budget, least)
            kept.append((slices.at(below), slices.at(n - 1 - above)))
            bounds += [kept[-1][0] - least[0], kept[-1][1] + least[1]]
        bounds[2:] = np.minimum(bounds[0], bounds[2]), np.maximum(bounds[1], bounds[3])
        statistics = {
            "centre": slices.median,
            "low": kept[0][0],
            "high": kept[0][1],
            "unit": width.max(axis=0),
        }
        fences = Fences.of(n, dict(zip(BOUNDS, bounds, strict=True)), statistics)
        fences = fences.skip(
            budget == 0, f"too few values for one to go while {self.keep:.4g} of them remain"
        )
        return fences.skip(n < 4, "fewer than 4 values: there is no bulk to compare a gap with")

    def _cut(self, slices: Slices, budget: Ints, least: Floats) -> Ints:
        """Count the values removed below and above, when only gaps wider than `least` are cut."""
        removed = np.zeros((2, len(slices)), np.int64)
        for groups, lowest, highest in slices.tails(budget):
            # Column 2k is the upper gap that k + 1 values lie beyond, and the next is the lower one.
            gaps = np.stack([-np.diff(highest), np.diff(lowest)], axis=2)
            judged = np.array([self.tails != "lower", self.tails != "upper"])
            gaps = np.where((gaps > least[::-1, groups].T[:, None]) & judged, gaps, 0).reshape(
                len(groups), -1
            )
            some = np.flatnonzero(gaps.any(axis=1))
            removed[:, groups[some]] = _widest_first(gaps[some], budget[groups[some], None])
        return removed


def _widest_first(gaps: Floats, budget: Ints) -> Ints:
    """Cut each row's gaps from the widest down, skipping those that the budget no longer allows."""
    order = np.argsort(-gaps, axis=1, kind="stable")[:, : np.count_nonzero(gaps, axis=1).max(initial=0)]
    depth = np.where(np.take_along_axis(gaps, order, 1) > 0, order // 2 + 1, 0)
    wanted = np.array([depth * (order % 2), depth * (1 - order % 2)])
    removed = np.zeros((2, len(gaps), 1), np.int64)
    while (wanted := wanted * ((wanted > removed) & (wanted + removed[::-1] <= budget))).any():
        # Every cut up to the first one that would overspend is made at once.
        reached = np.maximum(np.maximum.accumulate(wanted, axis=2), removed)
        removed = (reached * (reached.sum(axis=0) <= budget)).max(axis=2, keepdims=True)
    return removed[:, :, 0]


def _widest_step(slices: Slices, trim: Ints) -> Floats:
    """Find the widest gap among the values that cannot be removed."""
    steps = np.append(np.diff(slices.values), [0, 0])
    edges = np.column_stack([slices.start + trim, slices.start + np.maximum(slices.n - 1 - trim, trim)])
    return np.where(edges[:, 1] > edges[:, 0], np.maximum.reduceat(steps, edges.ravel())[::2], 0)
