"""`sensitivity.json`. A sample only estimates differences from the exact figures without flagged rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from farout.analysis.model_rows import DESIGN
from farout.analysis.sensitivity.coefficients import coefficients
from farout.analysis.sensitivity.sample import draw
from farout.analysis.sensitivity.scenarios import TREATMENTS, Scenario, scenarios
from farout.formulas.design import Design
from farout.methods.batch import Batch
from farout.pipeline.run import Run
from farout.plain import plain
from farout.stats.arrays import Floats

SAMPLE = ("sample", 0)
"""Stored for the report: the sample and its weights."""
MAX_COLUMNS = 20
SAMPLE_ROWS = 25_000
"""Sampled evenly, and as many by size. A table of up to four times as many rows is taken whole."""
_SAMPLE_CELLS = 500_000


def sensitivity(run: Run) -> dict[str, Any]:
    """The run's analysis, which is worked out when first asked for."""
    if not run.sensitivity:
        run.sensitivity = plain(_analysis(run))
    return run.sensitivity


@np.errstate(all="ignore")
def _analysis(run: Run) -> dict[str, Any]:
    models = _models(run)
    variables = list(dict.fromkeys(name for design, _ in models for name in design.formula.variables))
    scales = {}
    for column in _watched(run, variables):
        unflagged = run.profile[column]["without"]
        scales[column] = unflagged["mean"] or 0.0, unflagged["sd"] or 0.0
    if not scales:
        return {"sampled": False, "rows": 0, "note": None, "columns": [], "models": []}
    rows = min(SAMPLE_ROWS, _SAMPLE_CELLS // max((len(design.terms) for design, _ in models), default=1))
    valid = int(run.data.group_sizes.sum())
    sampled = valid > 4 * rows
    sample, weight = draw(run.data, [*scales, *variables], scales, rows if sampled else None)
    batch = sample.batch
    run.work.put(SAMPLE, (sample, weight), batch.table.nbytes + 5 * weight.nbytes)
    found = {column: scenarios(run, column, batch, sample.flags[column], sampled) for column in scales}
    note = f"Estimated from {len(batch):,} of {valid:,} rows, sampled so as to keep the largest values."
    return {
        "sampled": sampled,
        "rows": len(batch),
        "note": note if sampled else None,
        "columns": [_column(run, column, batch, weight, own) for column, own in found.items()],
        "models": [coefficients(design, entry, batch, weight, found) for design, entry in models],
    }


def _models(run: Run) -> list[tuple[Design, dict[str, Any]]]:
    """The models that compare flagged rows with the rest of the whole table, each with its entry."""
    pooled = [e for e in run.regression if not (e["group"] or e["split"]) and e["fits"]["without"]["n"]]
    numbers = {model.formula: number for number, model in enumerate(run.job.table.models)}
    return [(run.work.get((DESIGN, numbers[entry["formula"]])), entry) for entry in pooled]


def _watched(run: Run, variables: list[str]) -> list[str]:
    """The measures that models read and, up to a limit, those with the most flags."""
    filled = [name for name in run.plan.measures if run.profile[name]["with"]["count"]]
    chosen = {*sorted(filled, key=lambda name: -run.profile[name]["flags"])[:MAX_COLUMNS], *variables}
    return [name for name in filled if name in chosen]


def _column(
    run: Run, column: str, batch: Batch, weight: Floats, own: Mapping[str, Scenario]
) -> dict[str, Any]:
    values, profile = batch.numbers(column), run.profile[column]
    configured, levels = own["configured"].flags.position, run.applied.columns[column]["flags"]
    unflagged = values.copy()
    unflagged[configured] = np.nan

    def total_and_count(cells: Floats, weights: Floats) -> Floats:
        present = np.isfinite(cells)
        return np.array([cells[present] @ weights[present], weights[present].sum()])

    def known(version: str) -> Floats:
        count, mean = profile[version]["count"], profile[version]["mean"]
        return np.array([np.nan if mean is None else count * mean, count]) if count else np.zeros(2)

    def outcome(figures: Floats) -> dict[str, float]:
        return {"total": figures[0], "mean": figures[0] / figures[1]}

    found = []
    for name, scenario in own.items():
        position = scenario.flags.position
        spared = np.setdiff1d(configured, position, assume_unique=True)
        rest = known("without") - total_and_count(unflagged[position], weight[position])
        rest += total_and_count(values[spared], weight[spared])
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
    return {"column": column} | outcome(known("with")) | {"scenarios": found}
