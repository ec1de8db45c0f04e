"""The base class of the methods that judge several columns together, and flag one cell of a row."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from farout.methods.base import Fit, FitData, Method
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored, Unassessed
from farout.methods.group_fences import BOUNDS
from farout.methods.multivariate.group_models import Arrays, GroupLearner, Models, Sampling, modelled
from farout.methods.multivariate.samples import Samples, standardised
from farout.settings import Names
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.transforms import Parameters

_CELLS = 1 << 20


class Multivariate(Method):
    columns: Annotated[Names, Field(min_length=2)] = Field(description="The columns to judge together.")
    sampling: ClassVar[Sampling]

    @abstractmethod
    def min_rows(self, variables: int) -> int:
        """Give the number of complete rows that a group needs."""

    @abstractmethod
    def learn(self, samples: Samples, steps: Floats, seed: int) -> Models:
        """Fit one model per group. `steps` is each column's precision, or 0, by group and standardised."""

    @abstractmethod
    def judge(self, models: Arrays, z: Floats, model: Ints) -> tuple[Flags, Ints]:
        """Flag standardised rows, in standardised units. Also give the column of each flag."""

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        steps = np.array(
            [0 if (places := data.decimals(name)) is None else 10.0**-places for name in columns]
        )

        def learn(samples: Samples, parameters: Parameters) -> Models:
            return self.learn(samples, steps / samples.scale, data.seed)

        matrix = partial(_matrix, columns)
        return GroupLearner(columns, columns, matrix, learn, self.min_rows(len(columns)), self.sampling).fit(
            data
        )

    def score(self, fit: Fit, batch: Batch) -> Scored:
        columns = list(fit.fences)
        matrix, complete = _matrix(columns, batch, {})
        position, model = modelled(fit.fences[columns[0]], batch.group, complete)
        # Rows of one model come together, so that it stays in the cache.
        order = np.argsort(model.astype(np.min_scalar_type(model.max(initial=0))), kind="stable")
        found, blamed = [Flags.none()], [position[:0]]
        step = max(_CELLS // len(columns) ** 2, 1)
        for first in range(0, len(order), step):
            at, number = position[order[first : first + step]], model[order[first : first + step]]
            centre, scale = fit.arrays["centre"][number], fit.arrays["scale"][number]
            with np.errstate(all="ignore"):
                flags, column = self.judge(fit.arrays, standardised(matrix.T[at], centre, scale), number)
                cell = flags.position, column
                in_units = {n: centre[cell] + scale[cell] * getattr(flags, n) for n in (*BOUNDS, "expected")}
            found.append(replace(flags, position=at[flags.position], **in_units))
            blamed.append(column)
        flags, column = Flags.concat(found), np.concatenate(blamed)
        order, scored = np.argsort(flags.position), Scored({})
        for index, (name, fences) in enumerate(fit.fences.items()):
            scored.flags[name] = flags.take(order[column[order] == index])
            incomplete = np.flatnonzero(~complete & ~np.isnan(matrix[index]))
            scored.unassessed.append(
                Unassessed(name, "another of the row's columns has no value", incomplete)
            )
            scored.unassessed.extend(fences.unassessed(name, batch.group, matrix[index]))
        return scored


def _matrix(columns: Sequence[str], batch: Batch, parameters: Parameters) -> tuple[Floats, Bools]:
    matrix = np.array([batch.numbers(column) for column in columns])
    return matrix, ~np.isnan(matrix).any(axis=0)
