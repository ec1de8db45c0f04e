"""Build `sensitivity.json`. A sample only estimates differences from the exact figures without flags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from farout.analysis.model_rows import PreparedModel
from farout.analysis.models import Regressions
from farout.analysis.profile import Profile
from farout.analysis.sensitivity.coefficients import coefficients
from farout.analysis.sensitivity.sample import Sample, Sampler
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


def plan_sample(cleaned: Cleaned, profile: Profile, models: Sequence[PreparedModel]) -> Sampler | None:
    """Choose the columns and the size of the sample. None if no measure has a value."""
    designs = [model.design for model in models if _is_covered(model)]
    variables = [name for design in designs for name in design.formula.variables]
    scales = {}
    for column in _columns_covered(profile, variables):
        unflagged = profile[column]["without"]
        scales[column] = unflagged["mean"] or 0.0, unflagged["sd"] or 0.0
    if not scales:
        return None
    rows = min(SAMPLE_ROWS, _SAMPLE_CELLS // max((len(design.terms) for design in designs), default=1))
    sampled = cleaned.data.group_sizes.sum() > 4 * rows
    return Sampler(cleaned, list(dict.fromkeys([*scales, *variables])), scales, rows if sampled else None)


@np.errstate(all="ignore")
def sensitivity(
    cleaned: Cleaned, profile: Profile, regressions: Regressions, sampler: Sampler | None
) -> Sensitivity:
    """Estimate the totals and coefficients under other fences and treatments. `sampler` has had its scan."""
    if sampler is None:
        return Sensitivity({"sampled": False, "rows": 0, "note": None, "columns": [], "models": []}, None)
    (sample, weight), sampled = sampler.result(), sampler.rows is not None
    batch, valid = sample.batch, int(cleaned.data.group_sizes.sum())
    found = {
        column: scenarios(cleaned, profile, column, batch, sample.flags[column], sampled)
        for column in sampler.scales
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
        "models": [
            coefficients(design, entry, batch, weight, found) for design, entry in _models(regressions)
        ],
    }
    return Sensitivity(plain(summary), sample)


def _is_covered(model: PreparedModel) -> bool:
    return bool(model.keys) and not (model.bound.by or model.bound.split)


def _models(regressions: Regressions) -> list[tuple[Design, Regression]]:
    """List the models without `by` or `split`, each with its entry."""
    designs = {model.bound.formula.text: model.design for model in regressions.models if _is_covered(model)}
    pooled = [e for e in regressions.entries if not (e["group"] or e["split"]) and e["fits"]["without"]["n"]]
    return [(designs[entry["formula"]], entry) for entry in pooled]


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
