"""Lay rows out as stacks of equally wide matrices, so that one NumPy call serves many groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from farout.regression.solution import Solution
from farout.stats.arrays import Bools, Floats, Ints, spans

PINNED = 1 - 1e-10
"""A row with at least this leverage determines a coefficient alone, and has no leave-one-out residual."""
_CACHE_CELLS = 1 << 17
_RESULTS = 2048
"""A stack's matrices times its variables. NumPy lets other threads run only during a call with over 500
results, and threads that make many short calls wait for each other."""


@dataclass(frozen=True)
class Stack:
    values: Floats
    """By matrix, variable and row. A matrix holds rows of one group, and is padded with zeros."""
    group: Ints
    start: Ints
    order: Ints | None = None

    def positions(self, offset: Ints) -> Ints:
        """Find the original position of one row of each matrix."""
        return (
            self.start + offset if self.order is None else self.order.take(self.start + offset, mode="clip")
        )


@dataclass(frozen=True)
class WhitenedRows:
    """A stack's rows under one fit."""

    terms: Floats
    """The terms, transformed so that they are orthonormal over the fit's rows."""
    residual: Floats
    leverage: Floats

    @classmethod
    def of(cls, fit: Solution, stack: Stack) -> WhitenedRows:
        if stack.order is None:  # one product for all matrices, since they are of one group and adjacent
            flat = stack.values.swapaxes(0, 1)
            transformed = (fit.transform[0] @ flat.reshape(len(flat), -1)).reshape(flat.shape).swapaxes(0, 1)
        else:
            transformed = fit.transform[stack.group] @ stack.values
        terms = transformed[:, :-1]
        return cls(terms, transformed[:, -1], np.einsum("mtr,mtr->mr", terms, terms))

    @property
    def pinned(self) -> Bools:
        return ~(self.leverage < PINNED)


def stacks(matrix: Floats, group: Ints | None) -> Iterator[Stack]:
    """Yield every row once, in stacks of a few megabytes. Without `group`, they are views."""
    variables, rows = matrix.shape
    if not rows:
        return
    widest = min(max(256, 16 << (variables - 1).bit_length()), 4096)  # its triangle is many times smaller
    if group is None:
        step = widest * -(-_RESULTS // variables)
        edges = sorted({*range(0, rows, step), rows - rows % widest, rows})
        for first, last in pairwise(edges):
            start = np.arange(first, last, widest)
            values = matrix[:, first:last].reshape(variables, len(start), -1).swapaxes(0, 1)
            yield Stack(values, np.zeros(len(start), np.intp), start)
        return
    sizes = np.bincount(group)
    order = np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")
    matrices = -(-sizes // widest)
    owner = np.repeat(np.arange(len(sizes)), matrices)
    skipped = spans(np.zeros_like(matrices), matrices) * widest
    start, length = (np.cumsum(sizes) - sizes)[owner] + skipped, np.minimum(sizes[owner] - skipped, widest)
    widths = 1 << np.ceil(np.log2(length)).astype(int)
    ordered = np.zeros((variables, rows + 1))
    for target, source in zip(ordered, matrix, strict=True):
        source.take(order, out=target[:-1], mode="clip")
    for width in np.unique(widths).tolist():
        alike, offset = np.flatnonzero(widths == width), np.arange(width)
        step = max(_CACHE_CELLS // (variables * max(width, variables)), 1)
        for first in range(0, len(alike), step):
            chosen = alike[first : first + step]
            index = np.where(offset < length[chosen, None], start[chosen, None] + offset, rows)
            yield Stack(ordered.take(index, 1).swapaxes(0, 1), owner[chosen], start[chosen], order)


def unless_single(group: Ints, groups: int) -> Ints | None:
    """Give None in place of `group` if there is only one, so that `stacks` need not copy."""
    return group if groups > 1 else None
