"""A load beside the good loads before it, and what those lead one to expect."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.monitor.incident import Incident
from farout.monitor.summary import Stat, Summary
from farout.stats.arrays import Bools, Floats
from farout.stats.hashing import Hashes

WINDOW = 42
"""A load is judged by at most this many good loads: six of each weekday."""
ENOUGH = 7
"""With fewer loads than this, only the plainest faults are reported."""
FEWEST_VALUES = 5
"""Fewer values than this are cells to flag, and say nothing about their load."""


def quantile(values: NDArray[Any], share: float = 0.5) -> Floats:
    """Along the first axis, without NaN. On small arrays this is many times quicker than `np.nanquantile`."""
    ordered = np.sort(values.reshape(len(values), -1), axis=0)
    if np.isnan(ordered[-1]).any():
        at = np.maximum(len(ordered) - 1 - np.isnan(ordered).sum(axis=0), 0) * share
        columns = np.arange(ordered.shape[1])
        below, above = ordered[at.astype(int), columns], ordered[np.ceil(at).astype(int), columns]
    else:
        position = (len(ordered) - 1) * share
        below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    result: Floats = ((below + above) / 2).reshape(values.shape[1:])
    return result


@dataclass(frozen=True)
class Expected:
    """Numbers of a load, each with what earlier loads suggest for it. NaN where they suggest nothing."""

    observed: Floats
    centre: Floats
    spread: Floats
    """Like a standard deviation, but not inflated by a few unusual loads."""
    lowest: Floats
    highest: Floats

    def __getitem__(self, at: Any) -> Expected:
        return Expected(
            self.observed[at], self.centre[at], self.spread[at], self.lowest[at], self.highest[at]
        )

    @cached_property
    def change(self) -> Floats:
        return self.observed - self.centre

    @cached_property
    def beyond(self) -> Floats:
        """How far the observed number lies outside the range of the earlier ones."""
        return np.maximum(np.maximum(self.observed - self.highest, self.lowest - self.observed), 0)


@dataclass(frozen=True)
class Evidence:
    """What a check sees."""

    now: Summary
    past: Sequence[Summary]
    """Oldest first. No check runs while it is empty."""
    found: list[Incident] = field(default_factory=list)
    """What earlier checks have found in this load."""

    @property
    def enough(self) -> bool:
        return len(self.past) >= ENOUGH

    @property
    def is_early(self) -> bool:
        """Whether the load's period is not over, and too few of its rows have come to judge their values."""
        return self.now.load.open and float(self.volume.change) < math.log(0.7)

    def has_error(self, *kinds: str) -> bool:
        return any(each.level == "error" and each.kind in kinds for each in self.found)

    def explained(self, column: str) -> bool:
        """Whether an error already accounts for what is odd in a column."""
        return any(each.level == "error" and each.column == column for each in self.found)

    @cached_property
    def weekdays(self) -> NDArray[np.int64]:
        return np.array([each.load.weekday for each in self.past])

    @cached_property
    def same_weekday(self) -> Bools:
        same: Bools = (self.weekdays == self.now.load.weekday) & (self.weekdays >= 0)
        return same

    @cached_property
    def _week_apart(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.weekdays, kind="stable")
        paired = np.flatnonzero((np.diff(self.weekdays[order]) == 0) & (self.weekdays[order][1:] >= 0))
        return order[paired], order[paired + 1]

    def expect(self, observed: NDArray[Any], past: NDArray[Any]) -> Expected:
        """Compare numbers with their earlier values, which run along the first axis of `past`.

        The centre is the median of the last loads or of the last on this weekday, whichever is nearer. The
        spread is that about the median or that from week to week, whichever is less.
        """
        median = quantile(past)
        recent = quantile(past[-ENOUGH:])
        centre = np.where(np.isnan(recent), median, recent)
        if self.same_weekday.any():
            weekly = quantile(past[self.same_weekday][-4:])
            centre = np.where(np.abs(observed - weekly) < np.abs(observed - centre), weekly, centre)
        spread = quantile(np.abs(past - median), 0.8)
        earlier, later = self._week_apart
        if len(later) >= ENOUGH:
            spread = np.fmin(spread, quantile(np.abs(past[later] - past[earlier]), 0.8))
        # 80% of a normal distribution lies within 1.28 standard deviations.
        return Expected(observed, centre, spread / 1.28, np.fmin.reduce(past), np.fmax.reduce(past))

    def usual_for_weekday(self, happened: Bools) -> Bools:
        """Where `happened`, by earlier load, is a habit of another weekday, as a shop shuts on Sundays."""
        usual = np.zeros_like(happened)
        for weekday in {*self.weekdays.tolist()} - {-1, self.now.load.weekday}:
            own = self.weekdays == weekday
            usual[own] = happened[own].all(axis=0) & (own.sum() > 1)
        return usual

    @cached_property
    def past_stats(self) -> Floats:
        """By load, measure and `Stat`."""
        return np.array([each.stats for each in self.past])

    @cached_property
    def stats(self) -> Expected:
        """By measure and `Stat`."""
        return self.expect(self.now.stats, self.past_stats)

    @cached_property
    def volume(self) -> Expected:
        """Of the logarithm of the row count."""
        return self.expect(np.log(self.now.rows), np.log([each.rows for each in self.past]))

    @property
    def doubt(self) -> float:
        """What to add to the spread of a logarithm, since a short history understates it."""
        return 0.5 / len(self.past)

    def groups(self, breakdown: str, ids: Hashes) -> tuple[Floats, Floats]:
        """The past of some groups: rows by load and group, and statistics by load, group, measure and `Stat`.

        An absent group has 0 rows and NaN statistics. A load without this breakdown has NaN for both.
        """
        rows = np.full((len(self.past), len(ids)), np.nan)
        stats = np.full((*rows.shape, len(self.now.measures), Stat.MIN), np.nan)
        for number, each in enumerate(self.past):
            if own := each.breakdowns.get(breakdown):
                at, found = locate(ids, own.ids)
                rows[number] = own.rows[at] * found
                stats[number, found] = own.stats[at[found]]
        return rows, stats

    def group_rows(self, breakdown: str, group: int | np.integer[Any]) -> int:
        """The rows of one of the load's groups, estimated where it was only sampled."""
        rows = self.now.breakdowns[breakdown].rows
        return round(float(rows[group] / rows.sum()) * self.now.rows)


def locate(wanted: Hashes, among: Hashes) -> tuple[NDArray[np.intp], Bools]:
    """A position in the ascending `among` for each of `wanted`, and whether it is really there."""
    if wanted is among:
        return np.arange(len(among)), np.ones(len(among), bool)
    at = np.minimum(among.searchsorted(wanted), len(among) - 1)
    return at, among[at] == wanted
