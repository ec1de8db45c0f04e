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
from farout.methods.fences.fence_method import graded
from farout.methods.fences.one_column import Multiples, OneColumn
from farout.methods.flags import Flags, Scored, Unassessed
from farout.methods.formulas import counted_rows, design_of
from farout.methods.group_fences import Fences
from farout.methods.multivariate.sampled import Arrays, Learner, Models, Sampling, described, modelled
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
        fewest = 2 * len(design.terms) + 2
        sampling = Sampling(least=100, most=20_000, total=_SAMPLE_CELLS // (len(design.terms) + 2))
        lines = partial(self._lines, design)
        fit = Learner([response], formula.variables, lines, learn, fewest, sampling, self.scale).fit(data)
        others = [column for column in columns if column != response]
        for column, blocks in data.map_slices(others, partial(described, self.scale)).items():
            own = Fences.concat(blocks)
            fit.fences[column] = own.excusing(own.assessed, f"the formula judges {response} alone")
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

    def _lines(self, design: Design, batch: Batch, parameters: Parameters) -> tuple[Floats, Bools]:
        formula = design.formula
        counted = counted_rows(batch, formula.variables)
        lines, usable = design.matrix(columns_of(formula, batch.table), counted)
        usable &= ~self.scale.refuses(lines[-1])
        lines[-1] = self.scale.forward(lines[-1], parameters, batch.group)
        return lines[design.has_intercept :], usable

    def _learn(
        self, design: Design, step: float, seed: int, samples: Samples, parameters: Parameters
    ) -> Models:
        centre, scale, present = samples.centre, samples.scale, samples.present[:, None]
        if design.has_intercept:
            z = np.concatenate([present.astype(float), samples.z], axis=1)
        else:
            z, centre = (samples.z + (centre / scale)[..., None]) * present, np.zeros_like(centre)
        typical = self.scale.inverse(samples.centre[:, -1], parameters, samples.groups)
        steps = self.scale.stretch(typical, step, parameters, samples.groups) / scale[:, -1]
        return Models(fit_robustly(z, samples, self.support, steps, seed) | {"centre": centre})

    def score(self, fit: Fit, batch: Batch) -> Scored:
        formula = Formula.parse(self.formula, batch.table.schema)
        design = _design(replace(formula, labels=frozenset(fit.facts["labels"])), fit.facts["design"])
        if fit.arrays and fit.arrays["centre"].shape[1] != len(design.terms) + 1 - design.has_intercept:
            raise InputError(f"The baseline was fitted with other terms than {self.formula!r}. Fit it again.")
        response, scored = formula.responses[0], Scored({})
        fences, values = fit.fences[response], self.admit(response, batch.numbers(response), scored)
        for column, own in fit.fences.items():
            scored.unassessed.extend(own.unassessed(column, batch.group, batch.numbers(column)))
        parts, complete = [Flags.none()], np.zeros(len(batch), bool)
        step = max(_CELLS // (len(design.terms) + 1), 1)
        for first in range(0, len(batch), step):
            own_rows = slice(first, first + step)
            part = _part(batch, own_rows)
            with np.errstate(all="ignore"):
                lines, complete[own_rows] = self._lines(design, part, fences.statistics)
                position, model = modelled(fences, part.group, complete[own_rows])
                if len(position):
                    flags = self._judge(fit.arrays, fences, lines, part, values[own_rows], position, model)
                    parts.append(replace(flags, position=flags.position + first))
        scored.flags[response] = Flags.concat(parts)
        lost = np.flatnonzero(~complete & ~np.isnan(values))
        scored.unassessed.append(Unassessed(response, "a predictor is missing or unusable", lost))
        return scored

    def _judge(
        self,
        models: Arrays,
        fences: Fences,
        lines: Floats,
        batch: Batch,
        values: Floats,
        at: Ints,
        model: Ints,
    ) -> Flags:
        lines = lines if len(at) == len(batch) else lines[:, at]
        centre, scale = (models[name].T.take(model, axis=1) for name in ("centre", "scale"))
        coefficients = models["coefficients"].T.take(model, axis=1)
        z = (lines - centre) / scale
        terms = np.vstack([np.ones((len(coefficients) + 1 - len(z), len(at))), z[:-1]])
        fitted = np.einsum("tr,tr->r", terms, coefficients)
        base, growth, least = (models[name].take(model) for name in ("base", "growth", "least"))
        spread, miss = np.maximum(base + growth * fitted, least), z[-1] - fitted
        miss = {"both": np.abs(miss), "upper": miss, "lower": -miss}[self.tails]
        far = np.flatnonzero(miss > self.outlier * spread)
        # The fit is itself unsure, most of all far from the rows that it saw.
        error = np.einsum("ir,rij,jr->r", terms[:, far], models["covariance"][model[far]], terms[:, far])
        unit = np.sqrt(spread[far] ** 2 + np.maximum(error, 0))
        score, at, group = miss[far] / unit, at[far], batch.group[at[far]]
        middle, unit = centre[-1, far] + scale[-1, far] * fitted[far], unit * scale[-1, far]
        bounds = self.reach(middle, middle, unit, unit) | {"expected": middle}
        flags = graded(at, values[at], self.in_units(bounds, fences.statistics, group), 0)
        return replace(flags, score=score).take(score > self.outlier)


def _part(batch: Batch, rows: slice) -> Batch:
    hidden = {column: cells[rows] for column, cells in batch.hidden.items()}
    valid = None if batch.valid is None else batch.valid[rows]
    return Batch(batch.table[rows], batch.extent[rows], batch.group[rows], valid, hidden)


@lru_cache(maxsize=16)
def _design(formula: Formula, state: str) -> Design:
    return Design(formula, json.loads(state))
