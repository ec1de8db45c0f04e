"""The first pass: one triangle for each group and kind of row. Every fit is a merge of some of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.regression.qr import Triangles
from farout.regression.rows import CHANGED, EXOGENOUS, KINDS, KINDS_IN, ModelBatch
from farout.regression.solution import Solution
from farout.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Factors:
    """The triangles and counts of some rows, and the predictors' ranges."""

    triangles: Triangles
    counts: Ints
    """By group and kind."""
    low: Floats
    high: Floats
    """By predictor and group, over the rows that are not flagged."""

    @classmethod
    def of(cls, groups: int, batch: ModelBatch) -> Factors:
        special, rows = batch.special, batch.common.shape[1]
        cell = special.group * KINDS + special.kind
        counts = np.bincount(cell, minlength=groups * KINDS).reshape(groups, KINDS)
        if batch.group is None:
            counts[0, 0] = rows - len(batch.absent)
        else:
            counts[:, 0] = np.bincount(np.delete(batch.group, batch.absent), minlength=groups)
        common, others = Triangles.of(batch.common, batch.group), Triangles.of(special.matrix, cell)
        triangles = Triangles(
            np.hstack([common.matrix, others.matrix]), np.concatenate([common.cell * KINDS, others.cell])
        )
        return cls(triangles, counts, *_ranges(groups, batch))

    @classmethod
    def merged(cls, found: Sequence[Factors]) -> Factors:
        return cls(
            Triangles.merged([factors.triangles for factors in found]),
            np.add.reduce([factors.counts for factors in found]),
            np.fmin.reduce([factors.low for factors in found]),
            np.fmax.reduce([factors.high for factors in found]),
        )

    @property
    def nbytes(self) -> int:
        return self.triangles.matrix.nbytes + self.counts.nbytes + 2 * self.low.nbytes

    @cached_property
    def has_exogenous(self) -> Bools:
        return self.count([kind for kind in KINDS_IN["flagged"] if kind & EXOGENOUS]) > 0

    def count(self, kinds: Sequence[int]) -> Ints:
        counts: Ints = self.counts[:, list(kinds)].sum(1)
        return counts

    def solve(self) -> dict[str, Solution]:
        """Solve each fit in `KINDS_IN`. Fits of the same rows share one solution."""
        group, kind = np.divmod(self.triangles.cell, KINDS)
        present = self.counts.sum(0)
        sets = {name: tuple(kind for kind in kinds if present[kind]) for name, kinds in KINDS_IN.items()}
        solved = {}
        for kinds in set(sets.values()):
            chosen = np.isin(kind, kinds)
            r = Triangles.of(self.triangles.matrix[:, chosen], group[chosen]).dense(len(self.counts))
            solved[kinds] = Solution.of(r, self.count(kinds))
        return {name: solved[kinds] for name, kinds in sets.items()}


def _ranges(groups: int, batch: ModelBatch) -> tuple[Floats, Floats]:
    low, high = np.full((2, len(batch.predictors), groups), np.nan)
    special = batch.special
    unflagged = special.position[special.kind == CHANGED]
    for i, values in enumerate(batch.predictors):
        kept = values.copy()
        kept[batch.absent] = np.nan
        kept[unflagged] = values[unflagged]
        for result, extreme in ((low, np.fmin), (high, np.fmax)):
            if batch.group is None:
                result[i] = extreme.reduce(kept)
            else:
                extreme.at(result[i], batch.group, kept)
    return low, high
