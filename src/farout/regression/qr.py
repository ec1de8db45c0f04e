"""A QR factorisation that streams and merges (TSQR: Demmel, Grigori, Hoemmen and Langou, 2012).

The triangle R of some rows can replace those rows in any least-squares problem, so the triangles of two
sets of rows, stacked and factorised again, give the triangle of both.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.stacks import stacks
from farout.stats.arrays import Floats, Ints


def triangle(rows: Floats) -> Floats:
    """Compute R for each matrix of a stack, by Householder reflections."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


@dataclass(frozen=True)
class Triangles:
    """The rows of one triangle per cell, where a cell is any numbered set of rows."""

    matrix: Floats
    cell: Ints

    @classmethod
    def of(cls, matrix: Floats, cell: Ints | None) -> Triangles:
        """Factorise `matrix`, which is by variable and row. Without `cell`, every row is in cell 0."""
        variables = len(matrix)
        while True:
            rows, cells = [np.empty((0, variables))], [np.empty(0, np.intp)]
            for stack in stacks(matrix, cell):
                r = triangle(stack.values.swapaxes(1, 2))
                rows.append(r.reshape(-1, variables))
                cells.append(stack.group.astype(np.intp).repeat(r.shape[1]))
            matrix, found = np.concatenate(rows).T, np.concatenate(cells)
            if np.bincount(found).max(initial=0) <= variables:
                return cls(matrix, found)
            cell = None if cell is None else found

    @classmethod
    def merged(cls, found: Sequence[Triangles]) -> Triangles:
        return cls.of(np.hstack([t.matrix for t in found]), np.concatenate([t.cell for t in found]))

    def dense(self, cells: int) -> Floats:
        """Give a square triangle for each cell, which is zero where it has no rows."""
        variables = len(self.matrix)
        first = np.flatnonzero(np.diff(self.cell, prepend=-1))
        depth = np.arange(len(self.cell)) - np.repeat(first, np.diff(first, append=len(self.cell)))
        result = np.zeros((cells, variables, variables))
        result[self.cell, depth] = self.matrix.T
        return result
