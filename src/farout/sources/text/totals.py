"""Find rows of totals and subtotals, by their labels and their arithmetic.

A label alone proves nothing, since `Total Energies` is a firm. So a row is a total only if it also equals
the sum of the rows above it, below it, or of all others. The weaker its label, the closer it must be.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.snapshot import Snapshot
from farout.sources.parsing.cells import as_mask
from farout.sources.text.summary_rows import SummaryRows
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.types import is_numeric, is_text

_WORD = (
    r"(?:(?:sub|sous|zwischen|gesamt|grand|overall)[- ]?)?(?:total(?:s|e|es)?|totaal|sum|summe|summa|gesamt)"
)
_LABEL = rf"(?i)\b(?:{_WORD}|insgesamt|ergebnis|razem)\b|итого|合计|合計|小計|总计"
_BARE_LABEL = re.compile(rf"\W*{_WORD}\W*", re.IGNORECASE)

_SEARCHED_ROWS = 100_000
"""A file with no subtotal in this many rows has none. A total at its end is still found."""
_MOST_CANDIDATES = 20_000
_MOST_MISSES = 50
_SMALL = 30


@dataclass(frozen=True)
class _Evidence:
    """How closely a row must add up, given its label."""

    tolerance: float
    least_rows: int
    """The fewest non-zero values that the sum must cover."""
    least_columns: float
    """The share of the row's numbers that must add up. The others may be means, rates or years."""


# Suppressed and rounded figures keep published totals from adding up exactly.
_BARE = _Evidence(0.05, 2, 0)
_LABELLED = _Evidence(0.005, 2, 0)
_BLANK = _Evidence(1e-4, 3, 0.5)
_AT_AN_END = _Evidence(1e-4, 8, 0.5)


@dataclass(frozen=True)
class _Candidate:
    row: int
    evidence: _Evidence
    label: tuple[str, str] | None
    """The column and the text."""
    values: Floats
    """Two rows, with a column for each numeric column: the value, and 1 where it is not zero."""
    before: Floats
    """The sum of `values` over all earlier rows of the file."""

    def equals(self, sums: Floats, least_rows: int | None = None, *, alone: bool = False) -> bool:
        """Tell whether the row equals any of `sums`, each of which is laid out like `values`.

        Small whole numbers equal a sum by chance, and do not count where the row `alone` must prove it.
        """
        value, evidence = self.values[0], self.evidence
        covered = sums[..., 1, :]
        tolerance = np.where(covered < 5, evidence.tolerance / 10, evidence.tolerance)
        close = np.abs(sums[..., 0, :] - value) < tolerance * np.abs(value)
        if alone and evidence is not _BARE:
            close &= (np.abs(value) >= _SMALL) | (value % 1 > 0)
        columns = (close & (covered >= (least_rows or evidence.least_rows))).sum(axis=-1)
        return bool((columns >= max(evidence.least_columns * self.values[1].sum(), 1)).any())


def find_totals(snapshot: Snapshot, file_rows: Sequence[int], labels: Collection[str]) -> list[int]:
    """Return the rows, from 0, that total other rows of their file. `labels` are the keys and groups."""
    if not any(map(is_numeric, snapshot.schema.types)):
        return []
    files = [_File(start, stop) for start, stop in pairwise(np.cumsum([0, *file_rows]).tolist())]
    with np.errstate(all="ignore"):
        for piece in snapshot.pieces:
            table, first = snapshot.read(piece), piece.first_row - 1
            for file in files:
                edges = np.clip([file.start, file.searched_to, file.stop], first, first + piece.rows)
                for start, stop in pairwise(np.unique(edges).tolist()):
                    file.add(table[start - first : stop - first], start, _stray_labels(snapshot, start, stop))
        rows, summaries = list[int](), SummaryRows(snapshot)
        for file in files:
            totals = file.totals(labels)
            rows += [*totals, *summaries.find(file.start, file.stop, totals)]
    return sorted(rows)


def _stray_labels(snapshot: Snapshot, start: int, stop: int) -> dict[int, tuple[str, str]]:
    """Find labels that stand in a column of numbers or dates, by row."""
    if (rejects := snapshot.rejects) is None:
        return {}
    rejects = rejects[slice(*np.searchsorted(rejects["row"].to_numpy(), [start + 1, stop + 1]))]
    found = rejects.filter(pc.match_substring_regex(rejects["raw"], _LABEL))[:_MOST_CANDIDATES]
    return {reject["row"] - 1 - start: ("", reject["raw"]) for reject in found.to_pylist()}


class _File:
    """The candidates for totals in one file, with running sums."""

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop
        self.searched_to = min(start + _SEARCHED_ROWS, stop)
        self._candidates: list[_Candidate] = []
        self._sum: Floats = np.zeros(())
        self._searching = True

    def add(self, table: pa.Table, start: int, stray_labels: dict[int, tuple[str, str]]) -> None:
        columns = [as_floats(column) for column in table.columns if is_numeric(column.type)]
        ends = [*range(min(3, len(table)) if start == self.start else 0)]
        ends += range(max(len(table) - 5, 0), len(table)) if start + len(table) > self.stop - 5 else ()
        searched = np.arange(len(table)) if self._searching else np.unique(np.array(ends, int))
        text = table if self._searching else table.take(searched)
        evidence = dict.fromkeys(ends, _AT_AN_END) | dict.fromkeys(
            searched[_blank_rows(text)].tolist(), _BLANK
        )
        labels = stray_labels | {int(searched[at]): label for at, label in _labels(text)}
        evidence |= {
            at: _BARE if _BARE_LABEL.fullmatch(label[1]) else _LABELLED for at, label in labels.items()
        }
        positions = np.array(sorted(evidence), int)
        values, sums = (
            np.zeros((len(positions), 2, len(columns))),
            np.zeros((len(positions) + 1, 2, len(columns))),
        )
        for place, column in enumerate(columns):
            column = column if np.isfinite(column.sum()) else np.where(np.isfinite(column), column, 0)
            for level, terms in enumerate((column, column != 0)):
                values[:, level, place] = terms[positions]
                sums[:, level, place] = _sums_before(terms, positions)
        sums += self._sum
        self._sum = sums[-1]
        self._candidates += [
            _Candidate(start + at, evidence[at], labels.get(at), row, before)
            for at, row, before in zip(positions.tolist(), values, sums, strict=False)
            if row[1].any()
        ]
        promising = start + len(table) < self.searched_to or any(c.label for c in self._candidates)
        self._searching &= promising and len(self._candidates) < _MOST_CANDIDATES

    def totals(self, labels: Collection[str]) -> set[int]:
        # A label that keeps coming back in a key, in a group or in every few rows is a category.
        repeats = Counter(c.label for c in self._candidates if c.label)
        often = max((self.stop - self.start) / 4, 2)
        categories = {label for label, n in repeats.items() if n > (1 if label[0] in labels else often)}
        candidates = [c for c in self._candidates if c.label not in categories]
        labelled = [c for c in candidates if c.label]
        unlabelled = [c for c in candidates if c.label or c.evidence is _BLANK]
        found: set[int] = set()
        for tried in (labelled, unlabelled):
            upward = [replace(c, before=self._sum - c.before - c.values) for c in reversed(tried)]
            for ordered in (tried, upward):
                rows, proven = _subtotals(ordered)
                # One weak match, or a few among many candidates, may be chance.
                if proven >= max(len(tried) / 2, 2) and len(rows) > len(found):
                    found = rows
        data = self._sum - sum(c.values for c in candidates if c.row in found)
        others = (c for c in candidates if c.row not in found)
        return found | {c.row for c in others if c.equals(data - c.values, alone=True)}


def _sums_before(terms: np.ndarray, positions: Ints) -> Floats:
    """Return the sum of the terms before each position, and then that of all."""
    if not len(positions):
        return np.array([np.count_nonzero(terms) if terms.dtype == bool else terms.sum()], float)
    starts = np.concatenate([[0], positions])
    parts = np.add.reduceat(terms, starts, dtype=float)
    parts[:-1][np.diff(starts) == 0] = 0  # `reduceat` gives one term for an empty range
    return np.cumsum(parts)


def _labels(table: pa.Table) -> Iterator[tuple[int, tuple[str, str]]]:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_text(column.type):
            distinct = pc.unique(column).cast(pa.string())
            if len(matching := distinct.filter(pc.match_substring_regex(distinct, _LABEL))):
                for at in np.flatnonzero(as_mask(pc.is_in(column, matching)))[:_MOST_CANDIDATES].tolist():
                    yield at, (name, column[at].as_py())


def _blank_rows(table: pa.Table) -> Ints:
    """Find the rows that lack a name, a date or a first cell which most rows have."""
    blank = np.zeros(len(table), bool)
    for place, column in enumerate(table.columns):
        if (not place or not is_numeric(column.type)) and 0 < column.null_count <= len(table) / 3:
            blank |= as_mask(column.is_null())
    return np.flatnonzero(blank)[:_MOST_CANDIDATES]


def _subtotals(candidates: list[_Candidate]) -> tuple[set[int], int]:
    """Find the candidates that equal the sum of the data since the start, or since an earlier candidate.

    Also weigh the proof: nothing for a subtotal of a single row, and double for a bare label or a long sum.
    """
    rows: set[int] = set()
    if not candidates:
        return rows, 0
    proven = 0
    starts = np.zeros((len(candidates) + 1, *candidates[0].values.shape))
    totalled = starts[0].copy()
    for index, candidate in enumerate(candidates):
        data = candidate.before - totalled
        latest = data - starts[index]
        is_sum = candidate.equals(latest) or candidate.equals(data - starts[:index])
        if is_sum or candidate.equals(latest, least_rows=1):
            rows.add(candidate.row)
            is_long = candidate.evidence is _LABELLED and candidate.equals(
                data, _AT_AN_END.least_rows, alone=True
            )
            proven += is_sum + (is_sum and len(candidates) <= 2 and (candidate.evidence is _BARE or is_long))
            totalled += candidate.values
        elif index - len(rows) > _MOST_MISSES + len(rows) / 10:
            break
        starts[index + 1] = candidate.before + candidate.values - totalled
    return rows, proven
