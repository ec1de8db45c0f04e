"""Join what several methods say about one column into one flag per cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.methods.flags import Flags
from farout.schemas.sections.column import Combine
from farout.stats.arrays import Bools, Ints

REVIEW = -1
"""In place of a detector's number: a person said that the value is wrong."""


@dataclass(frozen=True)
class ColumnFlags:
    """The flags of one column in one piece, each with the number of the detector that raised it."""

    flags: Flags
    detector: Ints

    @classmethod
    def by(cls, detector: int, flags: Flags) -> ColumnFlags:
        return cls(flags, np.full(len(flags), detector, np.int16))

    def take(self, chosen: Ints | Bools) -> ColumnFlags:
        return ColumnFlags(self.flags.take(chosen), self.detector[chosen])


def vote(ballots: Sequence[ColumnFlags], combine: Combine = "any") -> ColumnFlags:
    """Return the cells that enough ballots flag. A cell is extreme if enough of them call it so.

    A cell keeps the details of the first ballot that gives it that level.
    """
    needed = {"any": 1, "all": len(ballots), "majority": len(ballots) // 2 + 1}[combine]
    cast = [ballot for ballot in ballots if len(ballot.flags)]
    if len(cast) < max(needed, 1):
        return ColumnFlags.by(0, Flags.none())
    if len(cast) == 1:
        return cast[0]
    every = ColumnFlags(Flags.concat([b.flags for b in cast]), np.concatenate([b.detector for b in cast]))
    _, cell, votes = np.unique(every.flags.position, return_inverse=True, return_counts=True)
    extreme = np.bincount(cell, every.flags.extreme) >= needed
    order = np.lexsort((every.flags.extreme != extreme[cell], cell))
    chosen = order[np.cumsum(votes) - votes]
    result = every.take(chosen[votes >= needed])
    result.flags.extreme[:] = extreme[votes >= needed]
    return result
