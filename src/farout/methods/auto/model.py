"""All that `auto` has learnt of a table, and that decides a flag."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farout.methods.auto.classifier.ensemble import Classifier
from farout.methods.auto.column.levels import ValueCounts
from farout.methods.auto.column.traits import TraitArrays, Traits
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.predictors.group import Group
from farout.methods.auto.predictors.table import PredictorTable
from farout.methods.auto.rows import Rows
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.storage import pack, stored, unpack
from farout.methods.base import Fit
from farout.methods.batch import Batch
from farout.methods.group_fences import Fences
from farout.stats.arrays import Floats, Ints

_RECENT: dict[int, tuple[object, Model]] = {}
_MOST_RECENT = 4


@stored("column", "name traits group predictors shared cancellations rates")
@dataclass(frozen=True)
class ColumnModel:
    name: str
    traits: Traits
    group: Group
    others: tuple[Predictor, ...]
    """The other predictors, the sharpest first."""
    shared: tuple[SharedError, ...]
    cancellations: ValueCounts
    rates: Floats
    """The share of cells with each kind of error."""

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (*self.others, self.group)

    @cached_property
    def inputs(self) -> frozenset[int]:
        """The measures of the same row that any of its predictors reads."""
        return frozenset(k for predictor in self.others for k in predictor.inputs)


@stored("auto", "columns assessed classifier")
@dataclass(frozen=True)
class Model:
    columns: tuple[ColumnModel, ...]
    assessed: int
    """How many of the columns, from the first, get flags. The others only help to predict."""
    classifier: Classifier

    @cached_property
    def used(self) -> list[int]:
        """The assessed columns, and those that they are predicted from."""
        return sorted(set(range(self.assessed)).union(*(c.inputs for c in self.columns[: self.assessed])))

    @cached_property
    def predictors(self) -> PredictorTable:
        return PredictorTable([column.predictors for column in self.columns])

    @cached_property
    def traits(self) -> TraitArrays:
        return TraitArrays.of([column.traits for column in self.columns])

    @cached_property
    def rates(self) -> Floats:
        """By kind of error and column."""
        return np.array([column.rates for column in self.columns]).T

    @cached_property
    def links(self) -> Ints:
        """The ascending pairs of used columns of which one predicts the other, each pair once."""
        used = set(self.used)
        pairs = {(min(j, k), max(j, k)) for j in used for k in self.columns[j].inputs & used}
        return np.array(sorted(pairs), np.intp).reshape(-1, 2).T

    @classmethod
    def from_fit(cls, fit: Fit) -> Model:
        """The last few models are kept, so that their tables are computed once and not for each batch."""
        if (known := _RECENT.get(id(fit.arrays))) is None:
            if len(_RECENT) >= _MOST_RECENT:
                _RECENT.clear()
            # The arrays are held too, so that no others get their id.
            known = _RECENT[id(fit.arrays)] = fit.arrays, unpack(fit.facts["model"], fit.arrays)
        return known[1]

    def as_fit(self, fences: dict[str, Fences]) -> Fit:
        tree, arrays = pack(self)
        return Fit(fences, arrays, {"model": tree, "reads": self._reads()})

    def _reads(self) -> list[str]:
        """The columns of the table that scoring needs."""
        used = [self.columns[j] for j in self.used]
        categories = (name for column in used for each in column.others for name in each.categories)
        return list(dict.fromkeys([*(column.name for column in used), *categories]))

    def rows(self, batch: Batch, *, every: bool = False) -> Rows:
        """A batch's rows, with cancelled orders as orders, and without the cells of shared errors."""
        names = [column.name for column in self.columns]
        rows = Rows.of(
            batch, names, [column.traits for column in self.columns], None if every else set(self.used)
        )
        values = list(rows.all_values)
        for j, column in enumerate(self.columns):
            if len(column.cancellations.pairs):
                at = np.flatnonzero(values[j] < 0)
                values[j] = values[j].copy()
                values[j][at[column.cancellations.count(rows.group[at], values[j][at]) > 0]] *= -1
            for error in column.shared:
                values[j] = np.where(error.covers(rows), np.nan, values[j])
        return replace(rows, all_values=values)
