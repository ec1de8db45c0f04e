"""Fit one model per group, from a sample of whole rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.methods.base import Fit, FitData
from farout.methods.batch import Batch
from farout.methods.group_fences import Fences, summarise
from farout.methods.multivariate.samples import Samples, stacked
from farout.methods.small_groups import columns_needing_parents, inherit, skip_small
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.transforms import TRANSFORMS, Parameters, Transform

Arrays = dict[str, NDArray[Any]]
MODEL = "model"
"""The statistic that gives a group's place in the fit's arrays."""


@dataclass(frozen=True)
class Models:
    """The fitted models of one stack of groups."""

    arrays: Arrays
    """One entry per model, or the models' entries one after another. Stacks are joined on the first axis."""
    failed: dict[str, Bools] = field(default_factory=dict)
    """The models that are of no use, by reason."""


@dataclass(frozen=True)
class Sampling:
    """Each group gives `most` rows; or fewer, down to `least`, to keep all groups within `total`."""

    least: int
    most: int
    total: int

    def size(self, groups: int) -> int:
        return max(self.least, min(self.most, self.total // max(groups, 1)))


@dataclass(frozen=True)
class GroupLearner:
    """Samples each group, fits the groups in stacks, and falls back on coarser groups where configured."""

    columns: Sequence[str]
    """The columns to assess."""
    reads: Sequence[str]
    matrix: Callable[[Batch, Parameters], tuple[Floats, Bools]]
    """Gives the values by variable and row, and which rows are complete."""
    learn: Callable[[Samples, Parameters], Models]
    min_rows: int
    sampling: Sampling
    transform: Transform = TRANSFORMS["none"]

    def fit(self, data: FitData) -> Fit:
        with np.errstate(all="ignore"):
            summaries, rows, fitted = self._fit(data, np.ones(len(data.group_sizes), bool), 0)
        arrays = {name: np.concatenate([stack[name] for stack in fitted]) for name in (fitted or [{}])[0]}
        fences = {
            column: replace(rows, n=summary.n, statistics=summary.statistics | rows.statistics)
            for column, summary in summaries.items()
        }
        return Fit(fences, arrays)

    def _fit(
        self, data: FitData, wanted: Bools, first: int
    ) -> tuple[dict[str, Fences], Fences, list[Arrays]]:
        """Give each column's summary, each group's model number or reason for having none, and the models."""
        blocks = data.map_slices(self.columns, partial(summarise, self.transform))
        summaries = {column: Fences.concat(blocks[column]) for column in self.columns}
        statistics = summaries[self.columns[0]].statistics
        parameters = {name: statistics[name] for name in self.transform.parameters}
        n = np.min([summary.n for summary in summaries.values()], axis=0)
        # A sparse column needs more rows drawn for as many values.
        size = self.sampling.size(int(np.count_nonzero(wanted & (n >= data.min_group_size))))
        size = int(max(size, 3 * self.min_rows) * data.group_sizes.sum() / max(n.sum(), 1))
        sample = data.sample(self.reads, max(size, 1), per_group=True)
        matrix, complete = self.matrix(sample, parameters)
        matrix, group = (
            (matrix, sample.group) if complete.all() else (matrix[:, complete], sample.group[complete])
        )
        drawn = np.bincount(group, minlength=len(n))
        model = np.full(len(n), np.nan)
        fences = skip_small(Fences.unbounded(n, parameters | {MODEL: model}), data.min_group_size)
        min_rows = np.where(data.group_sizes <= size, max(self.min_rows, data.min_group_size), self.min_rows)
        fences = fences.skip(
            drawn < min_rows, f"fewer than {max(self.min_rows, data.min_group_size)} complete rows"
        )
        fitted, failed = [], dict[str, Bools]()
        stacks = list(stacked(matrix, group, wanted & fences.assessed))
        learn = np.errstate(all="ignore")(lambda samples: self.learn(samples, parameters))
        for samples, models in zip(stacks, data.each(learn, stacks), strict=True):
            fitted.append({"centre": samples.centre, "scale": samples.scale} | models.arrays)
            model[samples.groups] = first + np.arange(len(samples.n))
            first += len(samples.n)
            for reason, which in models.failed.items():
                failed.setdefault(reason, np.zeros(len(n), bool))[samples.groups] = which
        for reason, which in failed.items():
            fences = fences.skip(which, reason)
        if columns_needing_parents(data, {"": replace(fences, n=n * wanted)}):
            coarse, parent = data.coarser()
            needed = np.bincount(parent, wanted & ~fences.assessed & (n > 0)) > 0
            _, inherited, more = self._fit(coarse, needed, first)
            fences, fitted = inherit(fences, inherited, parent), fitted + more
        return summaries, fences, fitted


def modelled(fences: Fences, group: Ints, complete: Bools) -> tuple[Ints, Ints]:
    """Give the positions of the complete rows whose group has a model, and that model's number."""
    numbers = np.where(fences.assessed, fences.statistics[MODEL], -1).astype(np.intp).take(group)
    position = np.flatnonzero(complete & (numbers >= 0))
    return position, numbers[position]
