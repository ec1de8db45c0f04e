"""Predict a cell from a balance carried forward: the last balance, plus credits, less debits.

A wrong amount breaks one step of the balance. A wrong balance breaks two, by opposite amounts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import LINEAR
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.predictors.identity import RELATIVE, sums_in
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows, written_values
from farout.methods.auto.storage import stored
from farout.methods.base import FitData
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_time
from farout.stats.series import Series

_SEARCHED_ROWS, _MOST_COLUMNS = 20_000, 12
_HOLDS = 0.9


@stored("balance", "column scale density balance amounts signs slack name rows implied")
@dataclass(frozen=True)
class Balance(Predictor):
    balance: str
    amounts: tuple[str, ...]
    signs: tuple[float, ...]
    slack: float
    name: str
    """The column that it predicts: the balance, or one of the amounts."""
    rows: Ints
    """Ascending: the cells that are to blame for a break, and those that cannot be checked."""
    implied: Floats
    """NaN for the latter."""

    signal: ClassVar[str] = "identity"
    cause: ClassVar[str] = "identity"
    agreement: ClassVar[str] = "it agrees with the balance"
    in_time: ClassVar[bool] = True
    rule: ClassVar[bool] = True
    exact: ClassVar[bool] = True

    @property
    def needs_digits(self) -> bool:
        """A missing row looks just like a wrong amount."""
        return self.name != self.balance

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        centre, (at, entry) = rows.value(self.column).copy(), rows.among(self.rows)
        written = rows.written(self.column)[at]
        # A refund is modelled as a sale, and its implied value must follow it.
        centre[at] = self.implied[entry] * np.where(centre[at] == written, 1, -1)
        return centre, np.full(len(rows), self.slack / 2) + RELATIVE * np.abs(centre)

    def calibrated(self, rows: Rows) -> Self:
        residuals = self.residuals(rows)
        return replace(self, density=Density.of_rule(residuals, residuals != 0))

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        if self.name == self.balance:
            source = f"the {self.balance} before and after it, with {wording.listed(self.amounts)}, gives"
        else:
            source = f"the change in {self.balance} since the row before gives"
        return [f"{source} {wording.number(each)}" for each in expected.tolist()]

    def listing(self, data: FitData) -> Self:
        if not {self.balance, *self.amounts} <= set(data.schema.names):
            return self
        empty = replace(self, rows=np.empty(0, np.int64), implied=np.empty(0))
        blocks = data.map_series([self.balance], empty._breaks, beside=self.amounts)[self.balance]
        rows, implied = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        return replace(self, rows=np.sort(rows), implied=implied[np.argsort(rows)])

    @np.errstate(all="ignore")  # a worker thread has its own state
    def _breaks(self, _: str, series: Series) -> tuple[Ints, Floats]:
        amounts, first = np.array(series.beside), np.zeros(len(series.values) + 1, bool)
        first[series.offsets] = True
        excess = np.diff(series.values, prepend=0) - np.dot(self.signs, np.nan_to_num(amounts))
        unchecked: Bools = first[:-1] | np.isnan(amounts).all(axis=0)
        room = self.slack + RELATIVE * np.abs(series.values)
        broken = ~unchecked & (np.abs(excess) > room)
        undone = broken & np.append(broken[1:] & (np.abs(excess[1:] + excess[:-1]) <= 2 * room[1:]), False)
        if self.name == self.balance:
            blamed, implied = undone, series.values - excess
        else:
            at = self.amounts.index(self.name)
            blamed = broken & ~undone & ~np.append(False, undone[:-1])
            blamed &= np.nan_to_num(np.abs(amounts), nan=-1).argmax(axis=0) == at
            implied = amounts[at] + self.signs[at] * excess
        listed = blamed | unchecked
        return series.rows[listed], np.where(unchecked, np.nan, implied)[listed]


def learn(sample: Sample) -> Iterator[Predictor]:
    """Look for balances in the table's first rows, which hold neighbours in time unless it is shuffled."""
    data, names = sample.data, list(sample.rows.names[:_MOST_COLUMNS])
    if data.order_by is None or len(names) < 2:
        return
    head = data.head([*names, data.order_by], _SEARCHED_ROWS)
    order = np.lexsort((as_time(head.table[data.order_by]), head.group))
    values, group = np.array([written_values(head, name)[order] for name in names]), head.group[order]
    follows = np.flatnonzero(np.diff(group) == 0) + 1
    steps = np.array([traits.step for traits in sample.traits[: len(names)]])
    for b in range(len(names)):
        parts = np.nan_to_num(values[:, follows])
        parts[b] = values[b, follows] - values[b, follows - 1]
        for signs in sums_in(parts, steps, group[follows]):
            used, slack = np.flatnonzero(signs), float(np.max(steps[signs != 0])) / 4
            room = slack + RELATIVE * np.abs(values[b, follows])
            if signs[b] and (np.abs(signs[used] @ parts[used]) <= room).mean() > _HOLDS:
                amounts = [k for k in used.tolist() if k != b]
                for j in (j for j in used.tolist() if j < sample.assessed):
                    yield (
                        Balance(
                            j,
                            LINEAR,
                            sample.groups[j].density,
                            names[b],
                            tuple(names[k] for k in amounts),
                            tuple(float(-signs[k] * signs[b]) for k in amounts),
                            slack + 1e-300,
                            names[j],
                            np.empty(0, np.int64),
                            np.empty(0),
                        )
                        .listing(data)
                        .calibrated(sample.rows)
                    )
                break
