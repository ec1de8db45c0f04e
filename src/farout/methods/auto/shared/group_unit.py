"""A whole group in another unit: a hundred or a thousand times its siblings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.levels import Summary, centre_and_spread
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices

_FEWEST_GROUPS, _FEWEST_IN_FAMILY = 6, 3
_LEAST_RATIO = 70


@stored("group_unit", "column siblings ratio")
@dataclass(frozen=True)
class GroupUnit(SharedError):
    """It is never `extreme`: a group may be in another currency, or just be that large."""

    siblings: str
    """Who they are, in words."""
    ratio: Floats
    """Per group: its median over that of its siblings, or NaN where it is in line."""

    @property
    def cause(self) -> str:
        return "unit"

    def covers(self, rows: Rows) -> Bools:
        covered: Bools = ~np.isnan(self.ratio)[rows.group] & (np.abs(rows.written(self.column)) > 0)
        return covered

    def describe(self, rows: Rows) -> list[str]:
        groups, each = np.unique(rows.group, return_inverse=True)
        texts = [f"its whole group is {wording.times(ratio)} {self.siblings}" for ratio in self.ratio[groups]]
        return [texts[i] for i in each.tolist()]


def find_group_units(sample: Sample) -> Iterator[GroupUnit]:
    if len(sample.groups[0].median) < _FEWEST_GROUPS:
        return
    families: list[tuple[str, Ints]] | None = None
    for j, group in enumerate(sample.groups[: sample.assessed]):
        logs = np.log(np.where((group.size > 0) & (group.median > 0), group.median, np.nan))
        amounts = not (sample.traits[j].signed or sample.traits[j].zero_state)
        known = logs[~np.isnan(logs)]
        if len(known) < _FEWEST_GROUPS or np.ptp(known) < np.log(_LEAST_RATIO) or not amounts:
            continue
        families = families or list(_families(sample))
        trials = [(words, *_against_siblings(logs, parent)) for words, parent in families]
        words, offset, spread = min(trials, key=lambda trial: _mean_log(trial[2], trials[0][2]))
        # Chauvenet's criterion: among so many groups, not even half of one would lie as far out.
        limit = max(3, -NormalDist().inv_cdf(0.25 / len(known)))
        odd = np.abs(offset) > np.maximum(limit * spread, np.log(_LEAST_RATIO))
        if (odd := odd & ~np.isnan(group.spread)).any():
            yield GroupUnit(j, words, np.where(odd, np.exp(offset), np.nan))


def _families(sample: Sample) -> Iterator[tuple[str, Ints]]:
    """Each group's parent, or -1: in the whole table, then in each category that holds whole groups."""
    rows, count = sample.rows, len(sample.groups[0].median)
    yield "the other groups", np.zeros(count, np.intp)
    for pairs in sample.pairs:
        level = np.unique(pairs.category.keys(rows.batch.table), return_inverse=True)[1]
        parent = np.full(count, -1)
        parent[rows.group] = level
        if (parent[rows.group] == level).mean() > 0.95:
            yield f"the other groups of its {pairs.category.label}", parent


def _against_siblings(logs: Floats, parent: Ints) -> tuple[Floats, Floats]:
    """Each group's distance from the median of its family, and the family's spread."""
    logs, parent = np.where(parent < 0, np.nan, logs), np.maximum(parent, 0)
    summary = Summary.of(Slices.of(logs, parent, int(parent.max()) + 1))
    centre, spread = centre_and_spread(summary, parent, logs)
    return logs - centre[parent], np.where(summary.size >= _FEWEST_IN_FAMILY, np.hypot(spread, 0.1), np.nan)[
        parent
    ]


def _mean_log(spread: Floats, otherwise: Floats) -> float:
    return float(np.nanmean(np.log(np.where(np.isnan(spread), otherwise, spread))))
