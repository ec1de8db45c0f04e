"""Box plots of the groups with the most flags."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from farout.analysis.evidence.flags import Survey
from farout.analysis.evidence.listed import group_labels
from farout.analysis.evidence.rows import fetch, rows_in
from farout.analysis.profile import Profile
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.detectors import FittedDetector
from farout.methods.group_fences import BOUNDS
from farout.reports.content import FIVE_NUMBERS, Json

_BOXES, _POINTS, _SAMPLE_CELLS = 1200, 12_000, 2_000_000
"""Budgets for the whole report, which the columns share."""


def box_plots(cleaned: Cleaned, profile: Profile, survey: Survey) -> dict[str, list[Json]]:
    data, columns = cleaned.data, list(survey.counts)
    if not columns:
        return {}
    most = min(int(np.clip(_BOXES // len(columns), 5, 20)), len(data.groups))
    groups = {name: survey.busiest(data, name, most) for name in columns}
    points = survey.thinned(cleaned, groups, int(np.clip(_POINTS // (2 * most * len(columns)), 3, 150)))
    boxes = {name: _known(cleaned, profile, name, groups[name]) for name in columns}
    _estimate(cleaned, {name: own for name, own in boxes.items() if "median" not in own[0]})
    for name in columns:
        for box, label in zip(boxes[name], group_labels(data, groups[name]), strict=True):
            own = points[name][points[name]["group"] == box["group"]]
            box["label"], box["n"] = label, box.get("n", data.group_sizes[box["group"]])
            box["outliers"], box["extremes"] = survey.counts[name][box["group"]]
            box["thinned"] = bool(len(own) < box["outliers"] + box["extremes"])
            box["points"] = [np.unique(own["value"][own["extreme"] == level]) for level in (False, True)]
    return boxes


def fences_of(cleaned: Cleaned, column: str, groups: Sequence[int]) -> list[Json]:
    """Each group's bounds under the column's first method, and why it was not assessed, if so."""
    fitted = _first(cleaned, column)
    if fitted is None:
        return [{} for _ in groups]
    numbers = np.array(groups) if fitted.renumber is None else fitted.renumber[list(groups)]
    fences = fitted.fit.fences[column].take(numbers)
    return [
        {name: getattr(fences, name)[i] for name in BOUNDS}
        | {"skipped": next((why for why, which in fences.not_assessed.items() if which[i]), None)}
        if number >= 0
        else {"skipped": "the baseline has no such group"}
        for i, number in enumerate(numbers)
    ]


def _first(cleaned: Cleaned, column: str) -> FittedDetector | None:
    method = next(iter(cleaned.plan.measures[column].methods), None)
    return next(
        (f for f in cleaned.detectors if f.detector.method == method and column in f.fit.fences), None
    )


def _known(cleaned: Cleaned, profile: Profile, column: str, groups: list[int]) -> list[Json]:
    """What the fit or the profile has computed already. A baseline's quartiles describe other rows."""
    boxes = [
        {"group": group} | own for group, own in zip(groups, fences_of(cleaned, column, groups), strict=True)
    ]
    if len(cleaned.data.groups) == 1:
        whole = profile[column]["with"]
        return [boxes[0] | {name: whole[name] for name in FIVE_NUMBERS} | {"n": whole["count"]}]
    for fitted in cleaned.detectors:
        fences = fitted.fit.fences.get(column)
        if fences and fitted.renumber is None and fences.statistics.keys() >= set(FIVE_NUMBERS):
            known = {name: fences.statistics[name] for name in FIVE_NUMBERS} | {"n": fences.n}
            return [box | {name: own[box["group"]] for name, own in known.items()} for box in boxes]
    return boxes


def _estimate(cleaned: Cleaned, boxes: dict[str, list[Json]]) -> None:
    """Fill in the five numbers from a sample of each group."""
    if not boxes:
        return
    groups = sorted({box["group"] for own in boxes.values() for box in own})
    size = int(np.clip(_SAMPLE_CELLS // (len(groups) * len(boxes)), 50, 5000))
    sample = fetch(cleaned.data, rows_in(cleaned.data, groups, size), list(boxes))
    for name, own in boxes.items():
        for box in own:
            values = sample.numbers(name)[sample.group == box["group"]]
            box["sampled"] = bool(cleaned.data.group_sizes[box["group"]] > size)
            if len(values := values[~np.isnan(values)]):
                with np.errstate(over="ignore", invalid="ignore"):
                    box.update(zip(FIVE_NUMBERS, np.quantile(values, np.linspace(0, 1, 5)), strict=True))
            if not box["sampled"]:
                box["n"] = len(values)
