"""What people have decided about cells, as the steps need it."""

from dataclasses import dataclass

import numpy as np

from farout.engine.snapshot import Piece
from farout.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Decisions:
    """The reviews of one column, by ascending source row.

    An accepted cell is not flagged. A wrong one is flagged extreme by the method `review`, and gets its
    correction or, with none, the treatment for extremes.
    """

    row: Ints
    wrong: Bools
    correction: Floats
    """NaN for none."""

    def within(self, piece: Piece) -> tuple[Ints, Bools, Floats]:
        """Return the reviewed positions in a piece, whether each is wrong, and its correction."""
        inside = slice(*np.searchsorted(self.row, [piece.first_row, piece.first_row + piece.rows]))
        return self.row[inside] - piece.first_row, self.wrong[inside], self.correction[inside]
