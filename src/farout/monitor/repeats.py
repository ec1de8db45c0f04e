"""How many of a sample's rows occur more than once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from farout.stats.arrays import Floats
from farout.stats.hashing import Hashes


@dataclass(frozen=True)
class Repeats:
    columns: Sequence[str]
    hashes: Callable[[str], Hashes]
    """Gives the hashes of a column's cells."""
    stamps: Collection[str]
    """The key, and the times other than the rows' own. A second loading may give these new values."""
    possible_ids: Collection[str]
    """So it may to any of these whose values are all distinct."""

    def shares(self, rows: slice, measures: Floats, stride: int) -> tuple[float, float]:
        """The share of distinct rows that occur again: in every column, and apart from stamps and ids."""
        # Cancelled flights have no measures to tell them apart, so only the fuller rows count.
        nulls = np.isnan(measures).sum(axis=0) if np.isnan(measures).any() else np.zeros(1, int)
        full = nulls <= np.quantile(nulls, 0.25) if nulls.any() else slice(None)
        # Rows that differ in their measures differ, and that is far cheaper to find out.
        with np.errstate(all="ignore"):
            blend = np.nan_to_num(measures[:, full]) if nulls.any() else measures
            blend = (blend * np.sqrt(np.arange(2, len(measures) + 2))[:, None]).sum(axis=0)
        if not _repeated(blend.view(np.uint64)):
            return 0.0, 0.0
        cells = {name: self.hashes(name)[rows][full] for name in self.columns}
        ids = {name for name in self.possible_ids if not _repeated(cells[name])}
        rest = [own for name, own in cells.items() if name not in ids and name not in self.stamps]
        in_all = _repeated(np.sum(list(cells.values()), axis=0))
        in_rest = _repeated(np.sum(rest, axis=0)) if 0 < len(rest) < len(cells) else in_all
        # A sample has both of two copies once in this many times that it has either.
        odds = 2 * stride - 1
        return min(in_all * odds, 1), min(in_rest * odds, 1)


def _repeated(hashes: Hashes) -> float:
    """The share of distinct values that occur again. A block of like rows counts once."""
    ordered = np.sort(hashes)
    again = ordered[1:] == ordered[:-1]
    if not (copies := np.count_nonzero(again)):
        return 0.0
    return float((np.count_nonzero(again[1:] & ~again[:-1]) + int(again[0])) / (len(hashes) - copies))
