"""Box plots of the groups with the most flags."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from farout.analysis.evidence.flags import FlagSummary
from farout.analysis.evidence.rows import fetch, group_labels, per_group, sample_rows
from farout.analysis.profile import Profile
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.detectors import FittedDetector
from farout.engine.dataset import Dataset
from farout.methods.group_fences import BOUNDS
from farout.reports.content import FIVE_NUMBERS, Json
from farout.stats.arrays import Ints

_BOXES, _POINTS, _SAMPLE_CELLS = 1000, 12_000, 2_000_000
"""Budgets for the whole report, which the columns share."""
_DRAWN, _OFFERED, _SPARE_POINTS, _SPARE_SAMPLE = 20, 200, 8, 400
"""A column's boxes past the first `_DRAWN` are spare: less detailed, and drawn when the reader picks them."""


def box_plots(cleaned: Cleaned, profile: Profile, summary: FlagSummary) -> dict[str, list[Json]]:
    data, columns = cleaned.data, list(summary.counts)
    if not columns:
        return {}
    most = min(int(np.clip(_BOXES // len(columns), 5, _OFFERED)), len(data.groups))
    groups = {name: summary.most_flagged(data, name, most) for name in columns}
    size = int(np.clip(_POINTS // (2 * min(most, _DRAWN) * len(columns)), 3, 150))
    points = summary.sample(
        cleaned, {name: _sizes(data, [groups[name]], size, _SPARE_POINTS) for name in columns}
    )
    boxes = {name: _from_fit(cleaned, profile, name, groups[name]) for name in columns}
    _estimate(cleaned, {name: boxes[name] for name in columns if "median" not in boxes[name][0]})
    for name in columns:
        value, group, extreme = (points[name][field].copy() for field in ("value", "group", "extreme"))
        for index, (box, label) in enumerate(zip(boxes[name], group_labels(data, groups[name]), strict=True)):
            at = np.flatnonzero(group == box["group"])
            box["label"], box["n"] = label, box.get("n", data.group_sizes[box["group"]])
            box["outliers"], box["extremes"] = summary.counts[name][box["group"]]
            box["thinned"], box["spare"] = bool(len(at) < box["outliers"] + box["extremes"]), index >= _DRAWN
            box["points"] = [sorted(set(value[at[extreme[at] == level]].tolist())) for level in (False, True)]
    return boxes


def _sizes(data: Dataset, groups: Sequence[list[int]], drawn: int, spare: int) -> Ints:
    """Return a sample size for every group, given each column's groups in order."""
    sizes = per_group(data, [group for chosen in groups for group in chosen], min(spare, drawn))
    sizes[[group for chosen in groups for group in chosen[:_DRAWN]]] = drawn
    return sizes


def fences_of(cleaned: Cleaned, column: str, groups: Sequence[int]) -> list[Json]:
    """Return each group's bounds under the column's first method, and why it was not assessed, if so."""
    fitted = _first_detector(cleaned, column)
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


def _first_detector(cleaned: Cleaned, column: str) -> FittedDetector | None:
    method = next(iter(cleaned.plan.measures[column].methods), None)
    return next(
        (f for f in cleaned.detectors if f.detector.method == method and column in f.fit.fences), None
    )


def _from_fit(cleaned: Cleaned, profile: Profile, column: str, groups: list[int]) -> list[Json]:
    """Return boxes with what the fit or the profile has computed. A baseline's quartiles are of no use."""
    boxes = [
        {"group": group} | each
        for group, each in zip(groups, fences_of(cleaned, column, groups), strict=True)
    ]
    if len(cleaned.data.groups) == 1:
        whole = profile[column]["with"]
        return [boxes[0] | {name: whole[name] for name in FIVE_NUMBERS} | {"n": whole["count"]}]
    for fitted in cleaned.detectors:
        fences = fitted.fit.fences.get(column)
        if fences and fitted.renumber is None and fences.statistics.keys() >= set(FIVE_NUMBERS):
            known = {name: fences.statistics[name] for name in FIVE_NUMBERS} | {"n": fences.n}
            return [box | {name: each[box["group"]] for name, each in known.items()} for box in boxes]
    return boxes


def _estimate(cleaned: Cleaned, boxes: dict[str, list[Json]]) -> None:
    """Fill in the five numbers from a sample of each group."""
    if not boxes:
        return
    data, groups = cleaned.data, [[box["group"] for box in some] for some in boxes.values()]
    drawn = {group for chosen in groups for group in chosen[:_DRAWN]}
    size = int(np.clip(_SAMPLE_CELLS // (len(drawn) * len(boxes)), 50, 5000))
    sizes = _sizes(data, groups, size, _SPARE_SAMPLE)
    sample = fetch(data, sample_rows(data, sizes), list(boxes))
    order = np.argsort(sample.group, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(sample.group, minlength=len(sizes))))
    for name, some in boxes.items():
        column = sample.numbers(name)[order]
        for box in some:
            values = column[starts[box["group"]] : starts[box["group"] + 1]]
            box["sampled"] = bool(data.group_sizes[box["group"]] > sizes[box["group"]])
            if len(values := values[~np.isnan(values)]):
                with np.errstate(over="ignore", invalid="ignore"):
                    box.update(zip(FIVE_NUMBERS, np.quantile(values, np.linspace(0, 1, 5)), strict=True))
            if not box["sampled"]:
                box["n"] = len(values)
