"""A sensor that is stuck: one value repeated for longer than the rest of its series makes plausible."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.fences.one_column import check_levels
from farout.methods.flags import Flags
from farout.methods.group_fences import Fences
from farout.methods.ordered.base import OrderedMethod
from farout.stats.arrays import Floats, Ints, spans
from farout.stats.series import Series
from farout.stats.slices import Slices
from farout.stats.ties import count_equal

_RESTING_RUNS = 5
"""A value with this many other runs is one that the series rests at, such as no rain."""
_MOST_RUNS = 30


class Flatline(OrderedMethod):
    name: Literal["flatline"] = "flatline"
    label = "stuck values"
    evidence = "the same value for longer than the rest of its series makes plausible"
    min_length: int = Field(default=5, ge=2, description="The shortest run that can be flagged.")
    alpha: float = Field(default=1e-4, gt=0, lt=1, description="The chance of so long a run in the series.")
    extreme_alpha: float = Field(default=1e-8, gt=0, description="The same for the extreme level.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_levels(self, "alpha", "extreme_alpha")
        return self

    def reach(self) -> int:
        return 10_000  # enough of the series to show how long its runs usually are

    def find(self, series: Series, slices: Slices) -> tuple[Fences, Flags]:
        values, offsets, n = series.values, series.offsets, slices.n
        changes = np.concatenate([[True], values[1:] != values[:-1], [True]])[: len(values) + 1]
        changes[offsets] = True
        edges = np.flatnonzero(changes)
        length, first_run = np.diff(edges), np.searchsorted(edges, offsets)
        runs, long = np.diff(first_run), np.flatnonzero(length >= self.min_length)
        start, size = edges[long], length[long]
        group, value = np.searchsorted(offsets, start, "right") - 1, values[start]
        rarity = np.zeros(len(long))
        if len(long):
            # Long runs count only in part, or two stuck spells would hide each other.
            longest = 4 * Slices.sort(length.astype(float), first_run).quantile(0.75)
            counted = np.minimum(length, np.repeat(longest, runs))
            cells = np.diff(np.concatenate([[0], np.cumsum(counted)])[first_run])
            rarity = _rarity(size, cells[group] - counted[long], runs[group])
        if len(rare := np.flatnonzero(rarity > -np.log10(self.alpha))):
            value_cells = count_equal(slices.select(group[rare]), value[rare])
            value_runs = count_equal(
                Slices.sort(values[edges[:-1]], first_run).select(group[rare]), value[rare]
            )
            at_rest = np.where(
                value_runs > _RESTING_RUNS, _rarity(size[rare], value_cells - size[rare], value_runs), np.inf
            )
            rarity[rare] = np.minimum(rarity[rare], at_rest)
        stuck = rarity > -np.log10(self.alpha)
        # The first reading of a run may well be true.
        score = np.repeat(rarity[stuck], size[stuck] - 1)
        rows = series.rows[spans(start[stuck] + 1, size[stuck] - 1)]
        fences = Fences.unbounded(n).skip(n <= self.min_length, f"no more than {self.min_length} values")
        fences = fences.skip(runs == 1, "the value never changes, so no run is longer than usual")
        flags = Flags.of(rows, score > -np.log10(self.extreme_alpha), score).with_evidence()
        return fences, replace(flags, finding=np.repeat(series.rows[start[stuck] + 1], size[stuck] - 1))


def _rarity(length: Ints, cells: Floats | Ints, runs: Ints) -> Floats:
    """Compute -log10 of the expected number of runs this long, where the others hold `cells` values.

    A run goes on with a fixed chance, which has a beta posterior. Real runs vary more than that law allows,
    so the evidence counts as at most 30 runs, which gives the lengths a heavier tail.
    """
    from scipy.special import betaln

    repeats, ends = cells - (runs - 1), runs - 1
    weight = np.minimum(_MOST_RUNS / np.maximum(ends, 1), 1)
    a, b = weight * (repeats + 1), weight * ends + 1
    found: Floats = (betaln(a, b) - betaln(a + length - 1, b) - np.log(runs)) / np.log(10)
    return found
