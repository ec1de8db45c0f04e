"""Count a run's flags by group, and pick the ones to list and to draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.plan import IMPACT
from farout.cleaning.voting import ColumnFlags
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.sampling import uniform

FLAG_NUMBERS = ("score", "lower", "upper", "expected", "suggestion")
CELL = np.dtype(
    [(name, np.int64) for name in ("row", "column", "group", "cause", "detector", "finding")]
    + [(name, float) for name in ("value", "rank", "impact", *FLAG_NUMBERS)]
    + [("extreme", bool), ("position", np.int64)]
)
Cells = NDArray[np.void]
"""Records of `CELL`. `column` is an index into the measures, and `position` one into its piece's flags."""


@dataclass(frozen=True)
class PieceFlags:
    """The flags of one column in one piece."""

    piece: Piece
    name: str
    column: int
    found: ColumnFlags
    values: Floats
    group: Ints
    impact: Floats | None

    @cached_property
    def rows(self) -> Ints:
        return self.found.flags.position.astype(np.int64) + self.piece.first_row

    @cached_property
    def severity(self) -> Floats:
        """0 to 1 for outliers and 2 to 3 for extremes, by score. A review has no score, and ranks highest."""
        flags = self.found.flags
        severity: Floats = 2 * flags.extreme + np.fmin(1 - 1 / (1 + np.abs(flags.score)), 1)
        return severity

    def cells(self, at: Ints) -> Cells:
        cells, flags = np.zeros(len(at), CELL), self.found.flags
        for name in (*FLAG_NUMBERS, "cause", "extreme"):
            cells[name] = getattr(flags, name)[at]
        cells["row"], cells["column"], cells["group"] = self.rows[at], self.column, self.group[at]
        cells["detector"], cells["value"] = self.found.detector[at], self.values[at]
        cells["position"], cells["finding"] = at, 0 if flags.finding is None else flags.finding[at]
        cells["impact"] = np.nan if self.impact is None else self.impact[at]
        return cells


def magnitude(values: Floats) -> Floats:
    """Return absolute values, with NaN below all others."""
    size: Floats = np.fmax(np.abs(values), -1)
    return size


def impact_of(data: Dataset, piece: Piece) -> Floats | None:
    return as_floats(data.read(piece, [IMPACT])[IMPACT]) if IMPACT in data.expressions.texts else None


def flags_by_piece(cleaned: Cleaned, columns: Collection[str]) -> Iterator[PieceFlags]:
    """Yield the flags of those measures that are among `columns`."""
    data = cleaned.data
    wanted = [(column, name) for column, name in enumerate(data.measures) if name in columns]
    for piece in data.snapshot.pieces if wanted else ():
        findings, group, impact = (
            cleaned.findings[piece.index],
            data.group_numbers(piece),
            impact_of(data, piece),
        )
        for column, name in wanted:
            found = findings.found[name]
            if len(at := found.flags.position):
                impacts = None if impact is None else impact[at]
                yield PieceFlags(piece, name, column, found, findings.values[name], group[at], impacts)


def largest(rank: Floats, most: int) -> Ints:
    """Return the positions of the `most` largest ranks, largest first. Of equal ones, the earlier wins."""
    at = np.arange(len(rank))
    if len(rank) > most:
        at = np.flatnonzero(rank >= np.partition(rank, -most)[-most])
    return at[np.argsort(-rank[at], kind="stable")[:most]]


class TopCells:
    """Keeps the highest-ranked cells. Add them in row order, so that ties do not depend on the pieces."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.cells: Cells = np.empty(0, CELL)

    def candidates(self, rank: Floats) -> Ints:
        """Return the positions of the ranks that would be kept."""
        if len(self.cells) < self._most:
            return largest(rank, self._most)
        at = np.flatnonzero(rank > self.cells["rank"][-1])
        return at[largest(rank[at], self._most)]

    def add_flags(self, flags: PieceFlags, rank: Floats, among: Ints | None = None) -> None:
        at = self.candidates(rank) if among is None else among[self.candidates(rank[among])]
        if len(at):
            cells = flags.cells(at)
            cells["rank"] = rank[at]
            self.add(cells)

    def add(self, cells: Cells) -> None:
        if len(cells):
            both = np.concatenate([self.cells, cells], dtype=CELL)
            self.cells = both.take(largest(both["rank"], self._most))


def merge_top(data: Dataset, by_column: Collection[TopCells], most: int) -> Cells:
    """Merge the columns' top cells. Without `impact` their ranks do not compare, so they take turns."""
    cells = np.concatenate([np.empty(0, CELL), *(top.cells for top in by_column)])
    if IMPACT not in data.expressions.texts and len(cells):
        turn = np.concatenate([np.arange(len(top.cells)) for top in by_column])
        cells = cells[np.lexsort((-cells["rank"], turn))[:most]]
    return cells[np.lexsort((cells["column"], cells["row"], -cells["rank"]))[:most]]


def _first_cells(flags: PieceFlags, run_sizes: Counter[int]) -> Ints | None:
    """Return the positions of lone cells and of each run's first, or None for all. Adds to `run_sizes`."""
    if (finding := flags.found.flags.finding) is None:
        return None
    is_first = finding == 0
    for run, at, size in zip(*np.unique(finding, return_index=True, return_counts=True), strict=True):
        if run:
            is_first[at] = run not in run_sizes
            run_sizes[int(run)] += int(size)
    return np.flatnonzero(is_first)


@dataclass(frozen=True)
class FlagSummary:
    counts: dict[str, Ints]
    """By column: its outliers and its extremes in each group. The shape is (groups, 2)."""
    worst: Cells
    """A run of cells that share one fault is there once, as its first cell."""
    run_sizes: dict[str, Counter[int]]
    """By column: the number of cells in each such run, by its `finding`."""

    @classmethod
    def of(cls, cleaned: Cleaned, columns: Sequence[str], most: int) -> FlagSummary:
        """Count the flags of `columns`, and keep the `most` worst of all columns."""
        data = cleaned.data
        counts: dict[str, Ints] = {name: np.zeros((len(data.groups), 2), np.int64) for name in columns}
        top = {name: TopCells(most) for name in data.measures}
        run_sizes = {name: Counter[int]() for name in data.measures}
        for flags in flags_by_piece(cleaned, top):
            if flags.name in counts:
                slots = 2 * flags.group.astype(np.intp) + flags.found.flags.extreme
                np.add.at(counts[flags.name].ravel(), slots, 1)
            rank = flags.severity if flags.impact is None else magnitude(flags.impact)
            top[flags.name].add_flags(flags, rank, _first_cells(flags, run_sizes[flags.name]))
        return cls(counts, merge_top(data, top.values(), most), run_sizes)

    def most_flagged(self, data: Dataset, column: str, most: int) -> list[int]:
        """Return the groups with the most extremes, then the most outliers, then the most rows."""
        (outliers, extremes), sizes = self.counts[column].T, data.group_sizes
        rank = extremes * (outliers.max() + 1.0) + outliers + sizes / (sizes.max() + 1)
        groups: list[int] = largest(rank, most).tolist()
        return groups

    def sample(self, cleaned: Cleaned, sizes: Mapping[str, Ints]) -> dict[str, Cells]:
        """Pick flags to draw: each column's worst few, and an even sample of each group and level.

        `sizes` has, by column, about how many to take from each group.
        """
        even = {name: [np.empty(0, CELL)] for name in sizes}
        worst = {name: TopCells(int(size.max())) for name, size in sizes.items()}
        for flags in flags_by_piece(cleaned, sizes):
            size = sizes[flags.name].take(flags.group)
            if len(at := np.flatnonzero(size)):
                total = self.counts[flags.name][
                    flags.group[at], flags.found.flags.extreme[at].astype(np.intp)
                ]
                # The seed differs from the row sample's, or every flag in that sample would be picked too.
                picked = uniform(flags.rows[at], cleaned.data.seed ^ 1) * total < size[at]
                even[flags.name].append(flags.cells(at[picked]))
                worst[flags.name].add_flags(flags, flags.severity, at)
        both = {name: np.concatenate([*even[name], worst[name].cells], dtype=CELL) for name in sizes}
        return {name: cells[np.unique(cells["row"], return_index=True)[1]] for name, cells in both.items()}
