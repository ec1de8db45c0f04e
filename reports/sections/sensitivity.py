"""The report's section on whether the conclusions depend on the choice of fences and treatment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from farout.reports.content import Json
from farout.reports.words import change, clipped, number, total

_TREATMENTS = {"drop": "dropped", "cap": "capped", "median": "set to the median"}
_CHOICE = ("Fences", "Flagged values")
_COLUMNS, _MODELS = 20, 12


def sensitivity_tables(sensitivity: Json) -> list[Json]:
    """Return a table for each model and column, with its `title`, `summary`, `headings` and `rows`."""
    models, columns = sensitivity.get("models", []), sensitivity.get("columns", [])
    return [*map(_model, models[:_MODELS]), *map(_column, columns[:_COLUMNS])]


def _column(column: Json) -> Json:
    rows = [
        [
            *choice,
            f"{scenario['flags']:,}",
            total(result["total"]),
            change(column["total"], result["total"]),
            number(result["mean"]),
            change(column["mean"], result["mean"]),
        ]
        for scenario, choice, result in _choices(column)
    ]
    means = [result["mean"] for _, _, result in _choices(column) if result["mean"] is not None]
    low, high = (number(pick(means, default=None)) for pick in (min, max))
    span = f"stays at {low}" if low == high else f"runs from {low} to {high}"
    return {
        "title": clipped(column["column"]),
        "summary": f"The mean is {number(column['mean'])} as read, and {span} under these choices.",
        "headings": [*_CHOICE, "Flags", "Total", "Change", "Mean", "Change"],
        "rows": rows,
    }


def _model(model: Json) -> Json:
    rows = [[*choice, *map(number, estimates)] for _, choice, estimates in _choices(model)]
    return {
        "title": clipped(model["formula"]),
        "summary": model["summary"],
        "headings": [*_CHOICE, *(clipped(term, 30) for term in model["terms"])],
        "rows": [["Any", "kept", *map(number, model["estimates"])], *rows],
    }


def _choices(subject: Json) -> Iterator[tuple[Json, tuple[str, str], Any]]:
    """Yield each scenario under each treatment, with its words under `_CHOICE` and its result."""
    for scenario in subject["scenarios"]:
        fences = scenario["fences"].capitalize()
        if scenario["fences"] != "configured" and "label" in scenario:
            fences += f": {scenario['label']}"
        for name, result in scenario["treatments"].items():
            yield scenario, (fences, _TREATMENTS[name]), result
            fences = ""
