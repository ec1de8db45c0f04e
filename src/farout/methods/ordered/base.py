"""The base class of the methods for ordered data.

A cell's flag depends on its neighbours in time, which a batch does not hold. So the fit finds the flags
and lists them by row, and `score` looks them up. Such a fit cannot serve as a baseline for other rows.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import ClassVar

import numpy as np

from farout.methods.base import Fit, FitData, Method
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored, Unassessed
from farout.methods.group_fences import Fences
from farout.methods.small_groups import LEVELS_UP, columns_needing_parents, inherit, skip_small
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_time
from farout.stats.series import Series
from farout.stats.slices import Slices

_FIELDS = [field.name for field in fields(Flags) if field.default is not None]


class OrderedMethod(Method):
    ordered = True
    evidence: ClassVar[str | None] = None
    """What to say of each cell, for a method whose flags come in runs with a `finding`."""

    @abstractmethod
    def find(self, series: Series, slices: Slices) -> tuple[Fences, Flags]:
        """Compute each group's count and statistics, and the flags, with rows in place of positions."""

    def values(self, column: str, batch: Batch, scored: Scored) -> Floats:
        """Get the values of a batch that `find` takes into account."""
        return batch.numbers(column)

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        assert data.order_by
        untimed = data.map_batches([data.order_by], partial(_rows_without_time, data.order_by))
        fit = Fit({}, {"untimed": np.concatenate(untimed)})
        for number, (column, (fences, levels)) in enumerate(self._search(data, columns).items()):
            fit.fences[column] = fences
            level = np.repeat(np.arange(len(levels), dtype=np.int8), [len(flags) for flags in levels])
            flags = Flags.concat(levels)
            order = np.argsort(flags.position)
            fit.arrays.update({f"{number}.{name}": getattr(flags, name)[order] for name in _FIELDS})
            fit.arrays[f"{number}.level"] = level[order]
            if flags.finding is not None:
                fit.arrays[f"{number}.finding"] = flags.finding[order]
        return fit

    def _search(self, data: FitData, columns: Sequence[str]) -> dict[str, tuple[Fences, list[Flags]]]:
        """Find each column's flags under the table's grouping, then under each coarser one that is needed."""
        fences, levels = {}, {}
        for column, blocks in data.map_series(columns, self._search_block).items():
            fences[column] = skip_small(Fences.concat([block for block, _ in blocks]), data.min_group_size)
            levels[column] = [Flags.concat([flags for _, flags in blocks])]
        if needing := columns_needing_parents(data, fences):
            coarse, parent = data.coarser()
            for column, (inherited, flags) in self._search(coarse, needing).items():
                fences[column] = inherit(fences[column], inherited, parent)
                levels[column] += flags
        return {column: (fences[column], levels[column]) for column in columns}

    def _search_block(self, column: str, series: Series) -> tuple[Fences, Flags]:
        with np.errstate(all="ignore"):
            slices = Slices.sort(series.values.copy(), series.offsets)
            fences, flags = self.find(series, slices)
            return replace(fences, statistics=slices.summary() | fences.statistics), flags

    def score(self, fit: Fit, batch: Batch) -> Scored:
        scored = Scored({})
        _, untimed = _find_rows(fit.arrays["untimed"], batch)
        for number, (column, fences) in enumerate(fit.fences.items()):
            values = self.values(column, batch, scored)
            listed, position = _find_rows(fit.arrays[f"{number}.position"], batch)
            flags = Flags(*(fit.arrays[f"{number}.{name}"][listed] for name in _FIELDS))
            if (finding := fit.arrays.get(f"{number}.finding")) is not None:
                flags = replace(
                    flags, evidence=np.full(len(flags), self.evidence, object), finding=finding[listed]
                )
            group = batch.group[position]
            level = fences.statistics[LEVELS_UP][group] if LEVELS_UP in fences.statistics else 0
            applies = fences.assessed[group] & (fit.arrays[f"{number}.level"][listed] == level)
            scored.flags[column] = replace(flags, position=position).take(applies)
            no_time = untimed[~np.isnan(values[untimed])]
            scored.unassessed.append(Unassessed(column, "the row has no `order_by` value", no_time))
            scored.unassessed.extend(fences.unassessed(column, batch.group, values))
        return scored


def _rows_without_time(order_by: str, batch: Batch) -> Ints:
    return batch.rows[np.isnan(as_time(batch.table[order_by]))]


def _find_rows(rows: Ints, batch: Batch) -> tuple[Ints, Ints]:
    """Find which of the ascending `rows` a batch holds, and their positions in it."""
    if not len(batch):
        return rows[:0], rows[:0]
    near = np.arange(*np.searchsorted(rows, [batch.rows[0], batch.rows[-1] + 1]))
    position = np.searchsorted(batch.rows, rows[near])
    held = batch.rows[position] == rows[near]
    return near[held], position[held]
