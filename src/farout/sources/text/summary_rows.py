"""Find the rows such as `Mean`, `SD` and `N` that a spreadsheet has below its data.

As with a total, the label is not enough: one of them must be a mean, and equal that of the rows above.
"""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.snapshot import Snapshot
from farout.stats.floats import as_floats
from farout.stats.types import is_numeric, is_text

_MEAN = re.compile(r"(?i)\W*(?:mean|average|avg|mittelwert|durchschnitt|moyenne)\W*")
_STATISTIC = re.compile(
    rf"{_MEAN.pattern}|\W*(?:median|min(?:imum)?|max(?:imum)?|n|count|sum|s\.?d|se|sem|cv|variance"
    r"|st(?:an)?d(?:ard)?\.? ?(?:dev(?:iation)?|err(?:or)?)?|stdev)\W*"
)
_MOST_ROWS, _FEWEST_DATA_ROWS, _TOLERANCE = 12, 8, 0.005


class SummaryRows:
    """Searches the ends of a snapshot's files. Rows count from 0."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._read = lru_cache(1)(snapshot.read)  # many small files share a piece

    def find(self, start: int, stop: int, totals: Collection[int]) -> list[int]:
        """Return the rows that summarise the file in rows `start` to `stop`, other than its `totals`."""
        block: dict[int, str] = {}
        for row in reversed(range(max(stop - _MOST_ROWS, start + _FEWEST_DATA_ROWS), stop)):
            if label := next(filter(_STATISTIC.fullmatch, self._texts(row)), None):
                block[row] = label
            elif row not in totals:
                break
        means = [row for row, label in block.items() if _MEAN.fullmatch(label)]
        if len(means) == 1 and self._is_mean(means[0], block[means[0]], range(start, min(block)), totals):
            return [row for row in block if row not in totals]
        return []

    def _texts(self, row: int) -> list[str]:
        """Return the text in a row, also that which stands in a column of numbers."""
        ((_, table),) = self._slices(range(row, row + 1))
        texts = [column[0].as_py() for column in table.columns if is_text(column.type)]
        if rejects := self._snapshot.rejects:
            own = slice(*np.searchsorted(rejects["row"].to_numpy(), [row + 1, row + 2]))
            texts += rejects["raw"][own].to_pylist()
        return list(filter(None, texts))

    def _is_mean(self, row: int, label: str, data: range, totals: Collection[int]) -> bool:
        """Tell whether each number in a row is the mean of its column, and its label is no category."""
        sums = counts = np.zeros(())
        for first, table in self._slices(data):
            if any(pc.any(pc.equal(c, label)).as_py() for c in table.columns if is_text(c.type)):
                return False
            values = _numbers(table)[:, ~np.isin(np.arange(first, first + len(table)), list(totals))]
            sums, counts = sums + np.nansum(values, axis=1), counts + np.isfinite(values).sum(axis=1)
        ((_, table),) = self._slices(range(row, row + 1))
        stated = _numbers(table)[:, 0]
        close = np.isclose(stated * counts, sums, rtol=_TOLERANCE, atol=0) & (counts > 0)
        return bool(close.any() and close[~np.isnan(stated)].all())

    def _slices(self, rows: range) -> Iterator[tuple[int, pa.Table]]:
        for piece in self._snapshot.pieces:
            offset = piece.first_row - 1
            if (first := max(rows.start, offset)) < (last := min(rows.stop, offset + piece.rows)):
                yield first, self._read(piece)[first - offset : last - offset]


def _numbers(table: pa.Table) -> np.ndarray:
    columns = [as_floats(column) for column in table.columns if is_numeric(column.type)]
    return np.array(columns).reshape(len(columns), len(table))
