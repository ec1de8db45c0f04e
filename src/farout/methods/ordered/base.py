"""What the methods for ordered data share.

A cell's verdict rests on its neighbours in time, which a batch does not hold. So the fit finds the flags
and lists them by row, and `score` looks them up. Such a fit cannot serve as a baseline for other rows.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from farout.methods.base import Fit, FitData, Method
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored, Unassessed
from farout.methods.group_fences import Fences
from farout.methods.small_groups import LEVELS_UP, adopt, excuse_small, wanting_parents
from farout.methods.times import as_time
from farout.stats.arrays import Floats, Ints
from farout.stats.series import Series
from farout.stats.slices import Slices

_FIELDS = [field.name for field in fields(Flags)]


class OrderedMethod(Method):
    ordered = True

    @abstractmethod
    def find(self, series: Series, slices: Slices) -> tuple[Fences, Flags]:
        """Each group's count and statistics, and the flags, with rows in place of positions."""

    def values(self, column: str, batch: Batch, scored: Scored) -> Floats:
        """The values of a batch that `find` takes into account."""
        return batch.numbers(column)

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        assert data.order_by
        untimed = data.map_batches([data.order_by], partial(_untimed, data.order_by))
        fit = Fit({}, {"untimed": np.concatenate(untimed)})
        for number, (column, (fences, levels)) in enumerate(self._search(data, columns).items()):
            fit.fences[column] = fences
            level = np.repeat(np.arange(len(levels), dtype=np.int8), [len(flags) for flags in levels])
            flags = Flags.concat(levels)
            order = np.argsort(flags.position)
            fit.arrays.update({f"{number}.{name}": getattr(flags, name)[order] for name in _FIELDS})
            fit.arrays[f"{number}.level"] = level[order]
        return fit

    def _search(self, data: FitData, columns: Sequence[str]) -> dict[str, tuple[Fences, list[Flags]]]:
        """Per column, the flags of the table's own grouping, and then of each coarser one that is needed."""
        fences, levels = {}, {}
        for column, blocks in data.map_series(columns, self._search_block).items():
            fences[column] = excuse_small(Fences.concat([own for own, _ in blocks]), data.min_group_size)
            levels[column] = [Flags.concat([flags for _, flags in blocks])]
        if wanting := wanting_parents(data, fences):
            coarse, parent = data.coarser()
            for column, (above, flags) in self._search(coarse, wanting).items():
                fences[column] = adopt(fences[column], above, parent)
                levels[column] += flags
        return {column: (fences[column], levels[column]) for column in columns}

    def _search_block(self, column: str, series: Series) -> tuple[Fences, Flags]:
        with np.errstate(all="ignore"):
            slices = Slices.sort(series.values.copy(), series.offsets)
            fences, flags = self.find(series, slices)
            return replace(fences, statistics=slices.summary() | fences.statistics), flags

    def score(self, fit: Fit, batch: Batch) -> Scored:
        scored = Scored({})
        _, untimed = _located(fit.arrays["untimed"], batch)
        for number, (column, fences) in enumerate(fit.fences.items()):
            values = self.values(column, batch, scored)
            listed, position = _located(fit.arrays[f"{number}.position"], batch)
            flags = Flags(*(fit.arrays[f"{number}.{name}"][listed] for name in _FIELDS))
            group = batch.group[position]
            level = fences.statistics[LEVELS_UP][group] if LEVELS_UP in fences.statistics else 0
            counts = fences.assessed[group] & (fit.arrays[f"{number}.level"][listed] == level)
            scored.flags[column] = replace(flags, position=position).take(counts)
            lost = untimed[~np.isnan(values[untimed])]
            scored.unassessed.append(Unassessed(column, "the row has no `order_by` value", lost))
            scored.unassessed.extend(fences.unassessed(column, batch.group, values))
        return scored


def _untimed(order_by: str, batch: Batch) -> Ints:
    return batch.rows[np.isnan(as_time(batch.table[order_by]))]


def _located(rows: Ints, batch: Batch) -> tuple[Ints, Ints]:
    """Which of the ascending `rows` a batch holds, and where."""
    if not len(batch):
        return rows[:0], rows[:0]
    near = np.arange(*np.searchsorted(rows, [batch.rows[0], batch.rows[-1] + 1]))
    position = np.searchsorted(batch.rows, rows[near])
    held = batch.rows[position] == rows[near]
    return near[held], position[held]
