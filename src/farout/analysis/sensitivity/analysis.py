"""Build `sensitivity.json`. A sample only estimates differences from the exact figures without flags."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from farout.analysis.models import Regressions
from farout.analysis.profile import Profile
from farout.analysis.sensitivity.coefficients import coefficients
from farout.analysis.sensitivity.sample import Sample, draw
from farout.analysis.sensitivity.scenarios import TREATMENTS, Scenario, scenarios
from farout.cleaning.cleaned import Cleaned
from farout.formulas.design import Design
from farout.methods.batch import Batch
from farout.plain import plain
from farout.schemas.regression import Regression
from farout.stats.arrays import Floats

MAX_COLUMNS = 20
SAMPLE_ROWS = 25_000
"""Sampled evenly, and as many by size. A table of up to four times as many rows is taken whole."""
_SAMPLE_CELLS = 500_000


@dataclass(frozen=True)
class Sensitivity:
    summary: dict[str, Any]
    """The content of `sensitivity.json`."""
    sample: Sample | None
    """The rows that it rests on, which the report draws."""


@np.errstate(all="ignore")
def sensitivity(cleaned: Cleaned, profile: Profile, regressions: Regressions) -> Sensitivity:
    """Estimate the totals and coefficients under other fences and treatments."""
    models = _models(regressions)
    variables = list(dict.fromkeys(name for design, _ in models for name in design.formula.variables))
    scales = {}
    for column in _columns_covered(profile, variables):
        unflagged = profile[column]["without"]
        scales[column] = unflagged["mean"] or 0.0, unflagged["sd"] or 0.0
    if not scales:
        return Sensitivity({"sampled": False, "rows": 0, "note": None, "columns": [], "models": []}, None)
    rows = min(SAMPLE_ROWS, _SAMPLE_CELLS // max((len(design.terms) for design, _ in models), default=1))
    valid = int(cleaned.data.group_sizes.sum())
    sampled = valid > 4 * rows
    sample, weight = draw(cleaned, [*scales, *variables], scales, rows if sampled else None)
    batch = sample.batch
    found = {
        column: scenarios(cleaned, profile, column, batch, sample.flags[column], sampled) for column in scales
    }
    note = f"Estimated from {len(batch):,} of {valid:,} rows, sampled so as to keep the largest values."
    summary = {
        "sampled": sampled,
        "rows": len(batch),
        "note": note if sampled else None,
        "columns": [
            _column_totals(
                profile[column], cleaned.columns[column]["flags"], column, batch, weight, by_fences
            )
            for column, by_fences in found.items()
        ],
        "models": [coefficients(design, entry, batch, weight, found) for design, entry in models],
    }
    return Sensitivity(plain(summary), sample)


def _models(regressions: Regressions) -> list[tuple[Design, Regression]]:
    """List the models without `by` or `split`, each with its entry."""
    pooled = [e for e in regressions.entries if not (e["group"] or e["split"]) and e["fits"]["without"]["n"]]
    return [(regressions.designs[entry["formula"]], entry) for entry in pooled]


def _columns_covered(profile: Profile, variables: list[str]) -> list[str]:
    """List the measures that models read and, up to a limit, those with the most flags."""
    filled = [name for name in profile if profile[name]["with"]["count"]]
    chosen = {*sorted(filled, key=lambda name: -profile[name]["flags"])[:MAX_COLUMNS], *variables}
    return [name for name in filled if name in chosen]


def _column_totals(
    profile: dict[str, Any],
    levels: dict[str, int],
    column: str,
    batch: Batch,
    weight: Floats,
    by_fences: Mapping[str, Scenario],
) -> dict[str, Any]:
    """Estimate a column's flags, total and mean under each scenario and treatment."""
    values, configured = batch.numbers(column), by_fences["configured"].flags.position
    unflagged = values.copy()
    unflagged[configured] = np.nan

    def total_and_count(cells: Floats, weights: Floats) -> Floats:
        present = np.isfinite(cells)
        return np.array([cells[present] @ weights[present], weights[present].sum()])

    def exact(version: str) -> Floats:
        count, mean = profile[version]["count"], profile[version]["mean"]
        return np.array([np.nan if mean is None else count * mean, count]) if count else np.zeros(2)

    def outcome(figures: Floats) -> dict[str, float]:
        return {"total": figures[0], "mean": figures[0] / figures[1]}

    found = []
    for name, scenario in by_fences.items():
        position = scenario.flags.position
        cleared = np.setdiff1d(configured, position, assume_unique=True)
        rest = exact("without") - total_and_count(unflagged[position], weight[position])
        rest += total_and_count(values[cleared], weight[cleared])
        added = np.setdiff1d(position, configured, assume_unique=True)
        count = levels["extreme"] if name == "looser" else weight[position].sum()
        if name in ("stricter", "configured"):
            count = sum(levels.values()) + weight[added].sum()
        treatments = {
            treatment: outcome(rest + total_and_count(scenario.values[treatment], weight[position]))
            for treatment in TREATMENTS
        }
        found.append(
            {"fences": name, "label": scenario.label, "flags": round(count), "treatments": treatments}
        )
    return {"column": column} | outcome(exact("with")) | {"scenarios": found}
