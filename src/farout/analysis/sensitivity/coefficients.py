"""A model's key coefficients under each choice of fences and treatment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from farout.analysis.sensitivity.scenarios import FENCES, TREATMENTS, Scenario
from farout.formulas.columns import columns_of, taken
from farout.formulas.design import Design
from farout.methods.batch import Batch
from farout.methods.formulas import counted_rows
from farout.regression.qr import Triangles
from farout.regression.solution import Solution
from farout.regression.verdict import Shifts, from_to, name_of
from farout.schemas.regression import Regression
from farout.stats.arrays import Floats

KEY_TERMS = 5


def coefficients(
    design: Design,
    entry: Regression,
    batch: Batch,
    weight: Floats,
    by_column: Mapping[str, Mapping[str, Scenario]],
) -> dict[str, Any]:
    """Refit a model on the weighted sample, under each kind of fences and each treatment."""
    formula = design.formula
    columns, counted = columns_of(formula, batch.table), counted_rows(batch, formula.variables)
    counted = np.ones(len(batch), bool) if counted is None else counted
    watched = {name: by_column[name] for name in formula.variables if name in by_column}
    root = np.sqrt(weight)
    matrix, usable = design.matrix(columns, counted)
    matrix *= root
    fits: dict[str, dict[str, Solution]] = {}
    for fences in FENCES:
        if watched and not any(fences in found for found in watched.values()):
            continue
        chosen = {name: found.get(fences, found["configured"]) for name, found in watched.items()}
        flagged = np.zeros(len(batch), bool)
        for scenario in chosen.values():
            flagged[scenario.flags.position] = True
        unflagged, position = Triangles.of(matrix[:, ~flagged], None), np.flatnonzero(flagged)
        count = weight[usable & ~flagged].sum()
        fits[fences] = {}
        for treatment in TREATMENTS:
            new = taken(columns, position)
            for name, scenario in chosen.items():
                new[name][np.searchsorted(position, scenario.flags.position)] = scenario.values[treatment]
            rows, kept = design.matrix(new, counted[position])
            r = Triangles.of(np.hstack([unflagged.matrix, rows * root[position]]), None).dense(1)
            fits[fences][treatment] = Solution.of(r, np.array([round(count + weight[position][kept].sum())]))
    return _summary(design, entry, fits)


def _summary(design: Design, entry: Regression, fits: dict[str, dict[str, Solution]]) -> dict[str, Any]:
    """Report the most affected terms, shifted so that `configured` with `drop` equals the exact fit."""
    as_read, unflagged = (
        np.array([coefficient["estimate"] for coefficient in entry["fits"][name]["coefficients"]], float)
        for name in ("with", "without")
    )
    reference = fits["configured"]["drop"]
    correction = np.nan_to_num(unflagged - reference.estimate[0])
    every_fit = [fit for by_treatment in fits.values() for fit in by_treatment.values()]
    shifts = [Shifts.of(reference, fit, design.has_intercept, entry["threshold"]) for fit in every_fit]
    estimates = np.vstack([fit.estimate for fit in every_fit]) + correction
    moved = np.sum([shift.material[0] for shift in shifts], 0) > 0
    spreads = reference.spreads(design.has_intercept)[0, :-1]
    size = np.nan_to_num(np.abs(np.vstack([estimates, as_read]) - unflagged) * spreads).max(0)
    slopes = np.arange(min(design.has_intercept, len(as_read) - 1), len(as_read))
    key = slopes[np.lexsort((-size[slopes], ~moved[slopes]))][:KEY_TERMS]
    term = int(key[0] if moved[key[0]] or not moved.any() else 0)
    is_level = design.has_intercept and term == 0
    values = np.array([shift.new[0, 0] for shift in shifts]) if is_level else estimates[:, term]
    if np.isnan(values).all():
        summary = f"Under no choice of fences and treatment is {name_of(design, term)} estimable."
    else:
        span = f"{name_of(design, term)} runs {from_to(np.nanmin(values), np.nanmax(values))}"
        depends = "depends on" if moved.any() else "hardly depends on"
        summary = f"The answer {depends} the choice of fences and treatment: {span}."
    key.sort()
    return {
        "formula": entry["formula"],
        "terms": [design.terms[i] for i in key],
        "estimates": as_read[key],
        "scenarios": [
            {
                "fences": fences,
                "treatments": {name: (f.estimate[0] + correction)[key] for name, f in by_treatment.items()},
            }
            for fences, by_treatment in fits.items()
        ],
        "depends": bool(moved.any()),
        "summary": summary,
    }
