"""The distance from a robust fit of a formula, so that a value is judged given the rest of its row."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from farout.errors import InputError
from farout.formulas.columns import columns_of
from farout.formulas.design import Design
from farout.formulas.formula import Formula
from farout.methods.base import Fit, FitData
from farout.methods.batch import Batch
from farout.methods.fences.fence_method import flags_with_levels
from farout.methods.fences.one_column import Multiples, OneColumn
from farout.methods.flags import Flags, Scored, Unassessed
from farout.methods.formulas import counted_rows, design_of
from farout.methods.group_fences import Fences, summarise
from farout.methods.multivariate.group_models import (
    Arrays,
    GroupLearner,
    Models,
    Sampling,
    modelled,
)
from farout.methods.multivariate.samples import Samples
from farout.methods.multivariate.trimmed_squares import fit_robustly
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.transforms import Parameters

_SAMPLE_CELLS = 2_000_000
_CELLS = 1 << 18


class Residual(OneColumn, Multiples):
    name: Literal["residual"] = "residual"
    label = "residuals of a robust fit"
    formula: str = Field(description="Such as `fare ~ distance`. Its response is the column that is judged.")
    outlier: float = Field(default=3.5, gt=0, description="Residual deviations from the fit to an outlier.")
    extreme: float = Field(default=5, gt=0, description="Residual deviations from the fit to an extreme.")
    support: float = Field(default=0.75, ge=0.5, lt=1, description="The share of rows that the fit rests on.")

    def reads(self, columns: Sequence[str], available: Sequence[str]) -> list[str]:
        named = Formula.parse(self.formula, pa.schema([(name, pa.float64()) for name in available]))
        return [*columns, *named.variables]

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        formula = Formula.parse(self.formula, data.schema)
        response = self._response(formula, columns)
        design = design_of(data, formula)
        decimals = data.decimals(response)
        learn = partial(self._learn, design, 0 if decimals is None else 10.0**-decimals, data.seed)
        min_rows = 2 * len(design.terms) + 2
        sampling = Sampling(least=100, most=20_000, total=_SAMPLE_CELLS // (len(design.terms) + 2))
        matrix = partial(self._matrix, design)
        fit = GroupLearner([response], formula.variables, matrix, learn, min_rows, sampling, self.scale).fit(
            data
        )
        others = [column for column in columns if column != response]
        for column, blocks in data.map_slices(others, partial(summarise, self.scale)).items():
            summary = Fences.concat(blocks)
            fit.fences[column] = summary.skip(summary.assessed, f"the formula judges {response} alone")
        return replace(fit, facts={"design": json.dumps(design.state), "labels": sorted(formula.labels)})

    def _response(self, formula: Formula, columns: Sequence[str]) -> str:
        response = formula.responses[0]
        if not re.fullmatch(rf"\s*{formula.aliases[response]}\s*", formula.code.partition("~")[0]):
            raise InputError(
                f"`residual` needs a bare column left of the tilde, not {formula.response!r}. "
                "Use its `transform` setting, or a `derived` column."
            )
        if response not in columns:
            raise InputError(f"`residual` judges its formula's response. Give the method to {response!r}.")
        return response

    def _matrix(self, design: Design, batch: Batch, parameters: Parameters) -> tuple[Floats, Bools]:
        formula = design.formula
        counted = counted_rows(batch, formula.variables)
        matrix, usable = design.matrix(columns_of(formula, batch.table), counted)
        usable &= ~self.scale.outside_domain(matrix[-1])
        matrix[-1] = self.scale.forward(matrix[-1], parameters, batch.group)
        return matrix[design.has_intercept :], usable

    def _learn(
        self, design: Design, step: float, seed: int, samples: Samples, parameters: Parameters
    ) -> Models:
        centre, scale, present = samples.centre, samples.scale, samples.present[:, None]
        if design.has_intercept:
            z = np.concatenate([present.astype(float), samples.z], axis=1)
        else:
            z, centre = (samples.z + (centre / scale)[..., None]) * present, np.zeros_like(centre)
        typical = self.scale.inverse(samples.centre[:, -1], parameters, samples.groups)
        steps = self.scale.step_length(typical, step, parameters, samples.groups) / scale[:, -1]
        return Models(fit_robustly(z, samples, self.support, steps, seed) | {"centre": centre})

    def score(self, fit: Fit, batch: Batch) -> Scored:
        formula = Formula.parse(self.formula, batch.table.schema)
        design = _design(replace(formula, labels=frozenset(fit.facts["labels"])), fit.facts["design"])
        if fit.arrays and fit.arrays["centre"].shape[1] != len(design.terms) + 1 - design.has_intercept:
            raise InputError(f"The baseline was fitted with other terms than {self.formula!r}. Fit it again.")
        response, scored = formula.responses[0], Scored({})
        fences, values = fit.fences[response], self.in_domain(response, batch.numbers(response), scored)
        for column, column_fences in fit.fences.items():
            scored.unassessed.extend(column_fences.unassessed(column, batch.group, batch.numbers(column)))
        found, complete = [Flags.none()], np.zeros(len(batch), bool)
        step = max(_CELLS // (len(design.terms) + 1), 1)
        for first in range(0, len(batch), step):
            rows = slice(first, first + step)
            window = batch.window(rows)
            with np.errstate(all="ignore"):
                matrix, complete[rows] = self._matrix(design, window, fences.statistics)
                position, model = modelled(fences, window.group, complete[rows])
                if len(position):
                    flags = self._judge(fit.arrays, fences, matrix, window, values[rows], position, model)
                    found.append(replace(flags, position=flags.position + first))
        scored.flags[response] = Flags.concat(found)
        incomplete = np.flatnonzero(~complete & ~np.isnan(values))
        scored.unassessed.append(Unassessed(response, "a predictor is missing or unusable", incomplete))
        return scored

    def _judge(
        self,
        models: Arrays,
        fences: Fences,
        matrix: Floats,
        batch: Batch,
        values: Floats,
        at: Ints,
        model: Ints,
    ) -> Flags:
        matrix = matrix if len(at) == len(batch) else matrix[:, at]
        centre, scale = (models[name].T.take(model, axis=1) for name in ("centre", "scale"))
        coefficients = models["coefficients"].T.take(model, axis=1)
        z = (matrix - centre) / scale
        terms = np.vstack([np.ones((len(coefficients) + 1 - len(z), len(at))), z[:-1]])
        fitted = np.einsum("tr,tr->r", terms, coefficients)
        base, growth, least = (models[name].take(model) for name in ("base", "growth", "least"))
        spread, residual = np.maximum(base + growth * fitted, least), z[-1] - fitted
        residual = {"both": np.abs(residual), "upper": residual, "lower": -residual}[self.tails]
        far = np.flatnonzero(residual > self.outlier * spread)
        # Add the fit's own error, which is largest far from the sampled rows.
        error = np.einsum("ir,rij,jr->r", terms[:, far], models["covariance"][model[far]], terms[:, far])
        unit = np.sqrt(spread[far] ** 2 + np.maximum(error, 0))
        score, at, group = residual[far] / unit, at[far], batch.group[at[far]]
        middle, unit = centre[-1, far] + scale[-1, far] * fitted[far], unit * scale[-1, far]
        bounds = self.bounds(middle, middle, unit, unit) | {"expected": middle}
        flags = flags_with_levels(at, values[at], self.in_units(bounds, fences.statistics, group), 0)
        return replace(flags, score=score).take(score > self.outlier)


@lru_cache(maxsize=16)
def _design(formula: Formula, state: str) -> Design:
    return Design(formula, json.loads(state))
