"""Rows as the predictors see them: transformed values, some of which are hidden from their neighbours."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from farout.methods.auto.column.categories import Category
from farout.methods.auto.column.scale import LARGEST, LINEAR, Scale
from farout.methods.auto.column.traits import Traits
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.hashing import Hashes, positions_in
from farout.stats.types import is_numeric


@dataclass(frozen=True)
class Rows:
    """A view of the rows `at` of a batch. Columns go by their number in the model."""

    batch: Batch
    names: Sequence[str]
    all_written: Sequence[Floats]
    all_values: Sequence[Floats]
    all_groups: Ints
    levels: dict[Category, Ints]
    """Filled on demand, for the whole batch."""
    at: Ints | slice = field(default_factory=lambda: slice(None))
    hidden: Bools | None = None
    """By column and row of the batch: cells that are probably wrong, from which nothing is predicted."""
    without: Ints | None = None
    """For each of these rows, one more column to hide."""
    _scaled: dict[tuple[int, Scale], Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, batch: Batch, names: Sequence[str], traits: Sequence[Traits], used: Container[int] | None = None
    ) -> Rows:
        """Columns that are not `used` count as missing."""
        missing = np.broadcast_to(np.nan, len(batch))
        written = [
            written_values(batch, n) if used is None or j in used else missing for j, n in enumerate(names)
        ]
        values = [each.transform(column) for each, column in zip(traits, written, strict=True)]
        together = [j for j, each in enumerate(traits) if each.refunds_together]
        if together:
            negatives = np.sum([written[j] < 0 for j, each in enumerate(traits) if each.refunds], axis=0)
            for j in together:
                values[j] = np.where(negatives == 1, written[j], values[j])
        group = batch.group if batch.valid is None else np.where(batch.valid, batch.group, 0)
        return cls(batch, names, written, values, group.astype(np.intp, copy=False), {})

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def position(self) -> Ints:
        """Each row's position in the batch."""
        return np.arange(*self.at.indices(len(self.batch))) if isinstance(self.at, slice) else self.at

    @cached_property
    def group(self) -> Ints:
        return self.all_groups[self.at]

    @property
    def number(self) -> Ints:
        """Each row's number in the source."""
        return self.batch.rows[self.at]

    def take(self, chosen: Ints | Bools | slice) -> Rows:
        without = None if self.without is None else self.without[chosen]
        return replace(self, at=self.position[chosen], without=without)

    def having(self, j: int, values: Floats) -> Rows:
        """These rows with other values in one column."""
        rows = replace(self)
        rows._scaled[j, LINEAR] = values
        return rows

    def among(self, numbers: Ints) -> tuple[Ints, Ints]:
        """Which of these rows have one of the ascending source row `numbers`, and its place among those."""
        mine = self.number
        if not len(numbers) or not len(mine):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        if isinstance(self.at, slice):  # the rows ascend and are many, so the search goes the other way
            entry = np.arange(*np.searchsorted(numbers, [mine[0], mine[-1] + 1]))
            at = np.searchsorted(mine, numbers[entry])
        else:
            at, entry = np.arange(len(mine)), np.minimum(np.searchsorted(numbers, mine), len(numbers) - 1)
        found = mine[at] == numbers[entry]
        return at[found], entry[found]

    def isin(self, numbers: Ints) -> Bools:
        found = np.zeros(len(self), bool)
        found[self.among(numbers)[0]] = True
        return found

    def written(self, j: int) -> Floats:
        return self.all_written[j][self.at]

    def value(self, j: int, scale: Scale = LINEAR) -> Floats:
        """The values to judge. NaN stands for missing ones, and for those of a shared error."""
        if (j, scale) not in self._scaled:
            self._scaled[j, scale] = (
                scale.forward(self.value(j)) if scale.knee else self.all_values[j][self.at]
            )
        return self._scaled[j, scale]

    def input(self, j: int, scale: Scale = LINEAR) -> Floats:
        """The values to predict from: NaN also where they are hidden."""
        if self.hidden is None and self.without is None:
            return self.value(j, scale)
        hidden = False if self.hidden is None else self.hidden[j][self.at]
        if self.without is not None:
            hidden = hidden | (self.without == j)
        return np.where(hidden, np.nan, self.value(j, scale))

    def blank(self, j: int) -> Bools:
        """Which cells are NULL in the source."""
        if not self.batch.has(self.names[j]):
            return np.zeros(len(self), bool)
        blank: Bools = np.isnan(self.batch.assessable(self.names[j])[self.at])
        exempt = self.batch.hidden.get(self.names[j])
        return blank if exempt is None else blank & ~exempt[self.at]

    def level(self, category: Category, keys: Hashes) -> Ints:
        """Each row's position among a category's known `keys`, or -1."""
        if category not in self.levels:
            self.levels[category] = positions_in(category.keys(self.batch.table), keys)
        return self.levels[category][self.at]


def written_values(batch: Batch, name: str) -> Floats:
    """A column's numbers; all NaN where the batch has no such numbers."""
    if not batch.has(name) or not is_numeric(batch.table.schema.field(name).type):
        return np.full(len(batch), np.nan)
    values = batch.numbers(name)
    huge = len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > LARGEST
    return np.clip(values, -LARGEST, LARGEST) if huge else values
