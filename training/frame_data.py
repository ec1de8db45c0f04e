"""A pandas frame as `FitData`, so that thousands of tables can be fitted without a run folder each."""

import numpy as np
import pyarrow as pa

from farout.methods.batch import Batch
from farout.stats.floats import as_time
from farout.stats.precision import decimals
from farout.stats.sampling import spread_rows, uniform
from farout.stats.series import Series
from farout.stats.slices import Slices


class FrameData:
    min_group_size, small_groups, seed = 1, "skip", 0

    def __init__(self, frame, columns, group_by=(), order_by=None):
        group_by = list(group_by)
        table = pa.Table.from_pandas(frame, preserve_index=False)
        group = np.zeros(len(frame), np.intp)
        if group_by:
            group = frame.groupby(group_by, dropna=False, observed=True).ngroup().to_numpy()
        self.batch = Batch(table, range(1, len(frame) + 1), group)
        self.schema, self.measures, self.order_by = table.schema, list(columns), order_by
        self.others = [name for name in frame if name not in (*columns, *group_by)]
        self.group_keys = table.select(group_by).take(np.unique(group, return_index=True)[1])
        self.group_sizes = np.bincount(group)

    def decimals(self, column):
        return decimals(self.batch.numbers(column))

    def sample(self, columns, size, *, per_group=False):
        batch = self.batch
        if per_group:
            return batch.take(np.flatnonzero(uniform(batch.rows, 0) * self.group_sizes[batch.group] < size))
        return batch.take(spread_rows(1, len(batch), len(batch) / size, 0))

    def head(self, columns, size):
        return self.batch.take(np.arange(min(size, len(self.batch))))

    def map_slices(self, columns, work):
        group, count = self.batch.group, len(self.group_sizes)
        return {name: [work(name, Slices.of(self.batch.numbers(name), group, count))] for name in columns}

    def map_series(self, columns, work, beside=()):
        times = as_time(self.batch.table[self.order_by])
        order, results = np.lexsort((times, self.batch.group)), {}
        for name in columns:
            values = self.batch.numbers(name)
            at = order[~np.isnan(values + times)[order]]
            offsets = np.searchsorted(self.batch.group[at], np.arange(len(self.group_sizes) + 1))
            others = tuple(self.batch.numbers(other)[at] for other in beside)
            results[name] = [work(name, Series(values[at], times[at], at + 1, offsets, beside=others))]
        return results
