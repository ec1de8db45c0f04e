"""Count a run's stored flags by group, and pick the ones to list and to draw."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from farout.analysis.evidence.rows import marked
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.plan import IMPACT
from farout.cleaning.voting import Found
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.sampling import uniform

_OF_FLAG = ("score", "lower", "upper", "expected", "suggestion")
CELL = np.dtype(
    [(name, np.int64) for name in ("row", "column", "group", "cause", "detector")]
    + [(name, float) for name in ("value", "rank", "impact", *_OF_FLAG)]
    + [("extreme", bool)]
)
Cells = NDArray[np.void]
"""Records of `CELL`. `column` counts along the measures."""


@dataclass(frozen=True)
class Stored:
    """The flags of one column in one piece."""

    piece: Piece
    name: str
    column: int
    found: Found
    values: Floats
    group: Ints
    impact: Floats | None

    @cached_property
    def rows(self) -> Ints:
        return self.found.flags.position.astype(np.int64) + self.piece.first_row

    @cached_property
    def severity(self) -> Floats:
        """0 to 1 for outliers and 2 to 3 for extremes, by score. A review has none, and is worst."""
        flags = self.found.flags
        severity: Floats = 2 * flags.extreme + np.fmin(1 - 1 / (1 + np.abs(flags.score)), 1)
        return severity

    def cells(self, at: Ints) -> Cells:
        cells, flags = np.zeros(len(at), CELL), self.found.flags
        for name in (*_OF_FLAG, "cause", "extreme"):
            cells[name] = getattr(flags, name)[at]
        cells["row"], cells["column"], cells["group"] = self.rows[at], self.column, self.group[at]
        cells["detector"], cells["value"] = self.found.detector[at], self.values[at]
        cells["impact"] = np.nan if self.impact is None else self.impact[at]
        return cells


def size_of(values: Floats) -> Floats:
    """Absolute values, with unknown ones below all others."""
    size: Floats = np.fmax(np.abs(values), -1)
    return size


def impact_of(data: Dataset, piece: Piece) -> Floats | None:
    return as_floats(data.read(piece, [IMPACT])[IMPACT]) if IMPACT in data.expressions.texts else None


def stored(cleaned: Cleaned, columns: Collection[str]) -> Iterator[Stored]:
    """The flags of those measures that are among `columns`, piece by piece."""
    data = cleaned.data
    wanted = [(column, name) for column, name in enumerate(data.measures) if name in columns]
    for piece in data.snapshot.pieces if wanted else ():
        own, group, impact = cleaned.findings[piece.index], data.group_numbers(piece), impact_of(data, piece)
        for column, name in wanted:
            if len(at := own.found[name].flags.position):
                worth = None if impact is None else impact[at]
                yield Stored(piece, name, column, own.found[name], own.values[name], group[at], worth)


def largest(rank: Floats, most: int) -> Ints:
    """The positions of the `most` largest ranks, largest first. Of equal ones, the earlier wins."""
    at = np.arange(len(rank))
    if len(rank) > most:
        at = np.flatnonzero(rank >= np.partition(rank, -most)[-most])
    return at[np.argsort(-rank[at], kind="stable")[:most]]


class Leaders:
    """The highest-ranked cells of those offered. Offer them in row order, so that pieces do not matter."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.cells: Cells = np.empty(0, CELL)

    def contenders(self, rank: Floats) -> Ints:
        if len(self.cells) < self._most:
            return largest(rank, self._most)
        at = np.flatnonzero(rank > self.cells["rank"][-1])
        return at[largest(rank[at], self._most)]

    def offer(self, own: Stored, rank: Floats, among: Ints | None = None) -> None:
        at = self.contenders(rank) if among is None else among[self.contenders(rank[among])]
        if len(at):
            cells = own.cells(at)
            cells["rank"] = rank[at]
            self.add(cells)

    def add(self, cells: Cells) -> None:
        if len(cells):
            both = np.concatenate([self.cells, cells], dtype=CELL)
            self.cells = both.take(largest(both["rank"], self._most))


def foremost(leaders: Sequence[Leaders], most: int, *, fairly: bool) -> Cells:
    """`fairly` takes from the columns in turn, as their ranks are on different scales."""
    cells = np.concatenate([np.empty(0, CELL), *(own.cells for own in leaders)])
    if fairly and len(cells):
        turn = np.concatenate([np.arange(len(own.cells)) for own in leaders])
        cells = cells[np.lexsort((-cells["rank"], turn))[:most]]
    return cells[np.lexsort((cells["column"], cells["row"], -cells["rank"]))[:most]]


@dataclass(frozen=True)
class Survey:
    counts: dict[str, Ints]
    """Per column: its outliers and its extremes, in each group. The shape is (groups, 2)."""
    worst: Cells

    @classmethod
    def of(cls, cleaned: Cleaned, columns: Sequence[str], most: int) -> Survey:
        data = cleaned.data
        counts: dict[str, Ints] = {name: np.zeros((len(data.groups), 2), np.int64) for name in columns}
        leaders = {name: Leaders(most) for name in data.measures}
        for own in stored(cleaned, leaders):
            if own.name in counts:
                np.add.at(
                    counts[own.name].ravel(), 2 * own.group.astype(np.intp) + own.found.flags.extreme, 1
                )
            leaders[own.name].offer(own, own.severity if own.impact is None else size_of(own.impact))
        return cls(
            counts, foremost(list(leaders.values()), most, fairly=IMPACT not in data.expressions.texts)
        )

    def busiest(self, data: Dataset, column: str, most: int) -> list[int]:
        """The groups with the most extremes, then the most outliers, then the most rows."""
        (outliers, extremes), sizes = self.counts[column].T, data.group_sizes
        rank = extremes * (outliers.max() + 1.0) + outliers + sizes / (sizes.max() + 1)
        groups: list[int] = largest(rank, most).tolist()
        return groups

    def thinned(self, cleaned: Cleaned, groups: Mapping[str, Sequence[int]], size: int) -> dict[str, Cells]:
        """Per column and group given: the worst few flags, and about `size` of each level picked evenly."""
        data = cleaned.data
        masks = {name: marked(data, own) for name, own in groups.items()}
        even = {name: [np.empty(0, CELL)] for name in groups}
        worst = {name: Leaders(size) for name in groups}
        for own in stored(cleaned, groups):
            if len(at := np.flatnonzero(masks[own.name].take(own.group))):
                crowd = self.counts[own.name][own.group[at], own.found.flags.extreme[at].astype(np.intp)]
                # The seed differs from the row sample's, or every flag in that sample would be picked too.
                even[own.name].append(own.cells(at[uniform(own.rows[at], data.seed ^ 1) * crowd < size]))
                worst[own.name].offer(own, own.severity, at)
        picked = {name: np.concatenate([*even[name], worst[name].cells], dtype=CELL) for name in groups}
        return {name: cells[np.unique(cells["row"], return_index=True)[1]] for name, cells in picked.items()}
