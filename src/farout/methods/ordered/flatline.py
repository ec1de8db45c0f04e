"""A sensor that is stuck: one value repeated for longer than the rest of its series makes plausible."""

from __future__ import annotations

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farout.methods.fences.one_column import check_shares
from farout.methods.flags import Flags
from farout.methods.group_fences import Fences
from farout.methods.ordered.base import OrderedMethod
from farout.stats.arrays import Floats, Ints, spans
from farout.stats.series import Series
from farout.stats.slices import Slices
from farout.stats.ties import count_equal

_HABIT = 5
"""A value with this many other runs is one that the series rests at, such as no rain."""
_LONGEST_MEMORY = 30


class Flatline(OrderedMethod):
    name: Literal["flatline"] = "flatline"
    label = "stuck values"
    min_length: int = Field(default=5, ge=2, description="The shortest run that can be flagged.")
    alpha: float = Field(default=1e-4, gt=0, lt=1, description="The chance of so long a run in the series.")
    extreme_alpha: float = Field(default=1e-8, gt=0, description="The same for the extreme level.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_shares(self, "alpha", "extreme_alpha")
        return self

    def find(self, series: Series, slices: Slices) -> tuple[Fences, Flags]:
        values, offsets, n = series.values, series.offsets, slices.n
        changes = np.concatenate([[True], values[1:] != values[:-1], [True]])[: len(values) + 1]
        changes[offsets] = True
        edges = np.flatnonzero(changes)
        length, first_run = np.diff(edges), np.searchsorted(edges, offsets)
        runs, long = np.diff(first_run), np.flatnonzero(length >= self.min_length)
        start, size = edges[long], length[long]
        group, value = np.searchsorted(offsets, start, "right") - 1, values[start]
        surprise = np.zeros(len(long))
        if len(long):
            # Long runs count only in part, or two stuck spells would vouch for each other.
            longest = 4 * Slices.sort(length.astype(float), first_run).quantile(0.75)
            counted = np.minimum(length, np.repeat(longest, runs))
            cells = np.diff(np.concatenate([[0], np.cumsum(counted)])[first_run])
            surprise = _surprise(size, cells[group] - counted[long], runs[group])
        if len(odd := np.flatnonzero(surprise > -np.log10(self.alpha))):
            held = count_equal(slices.select(group[odd]), value[odd])
            visits = count_equal(Slices.sort(values[edges[:-1]], first_run).select(group[odd]), value[odd])
            habitual = np.where(visits > _HABIT, _surprise(size[odd], held - size[odd], visits), np.inf)
            surprise[odd] = np.minimum(surprise[odd], habitual)
        stuck = surprise > -np.log10(self.alpha)
        # The first reading of a run may well be true.
        score = np.repeat(surprise[stuck], size[stuck] - 1)
        rows = series.rows[spans(start[stuck] + 1, size[stuck] - 1)]
        fences = Fences.unbounded(n).excusing(n <= self.min_length, f"no more than {self.min_length} values")
        fences = fences.excusing(runs == 1, "the value never changes, so no run is longer than usual")
        return fences, Flags.of(rows, score > -np.log10(self.extreme_alpha), score)


def _surprise(length: Ints, cells: Floats | Ints, runs: Ints) -> Floats:
    """Minus log10 of how many of `runs` runs would be this long, where the others hold `cells` values.

    A run goes on with a fixed chance, which has a beta posterior. Real runs vary more than that law allows,
    so the evidence counts as at most 30 runs, which gives the lengths a heavier tail.
    """
    from scipy.special import betaln

    repeats, ends = cells - (runs - 1), runs - 1
    weight = np.minimum(_LONGEST_MEMORY / np.maximum(ends, 1), 1)
    a, b = weight * (repeats + 1), weight * ends + 1
    found: Floats = (betaln(a, b) - betaln(a + length - 1, b) - np.log(runs)) / np.log(10)
    return found
