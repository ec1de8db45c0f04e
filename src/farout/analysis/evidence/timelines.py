"""Time plots of ordered data: for each column, its groups with the most flags."""

from __future__ import annotations

import numpy as np

from farout.analysis.evidence.boxes import fences_of
from farout.analysis.evidence.flags import FlagSummary
from farout.analysis.evidence.rows import fetch, group_labels, per_group, sample_rows
from farout.cleaning.cleaned import Cleaned
from farout.reports.content import Json
from farout.reports.time_axis import time_positions

_PLOTS, _POINTS = 48, 18_000
"""Budgets for the whole report, which the columns share."""
_DRAWN = 3
"""A column's plots that are drawn at once. The others are spare, and drawn when the reader picks them."""


def time_plots(cleaned: Cleaned, summary: FlagSummary, columns: list[str]) -> dict[str, list[Json]]:
    data, order_by = cleaned.data, cleaned.plan.order_by
    if not (order_by and columns):
        return {}
    groups = {}
    for name in columns:
        first, *others = summary.most_flagged(data, name, _PLOTS // len(columns))
        groups[name] = [first, *(group for group in others if summary.counts[name][group].any())]
    size = min(_POINTS // sum(map(len, groups.values())), 3000)
    flags = summary.sample(cleaned, {name: per_group(data, groups[name], size // 10) for name in columns})
    sample = sample_rows(data, per_group(data, [group for name in columns for group in groups[name]], size))
    batch = fetch(
        data, np.concatenate([sample, *(cells["row"] for cells in flags.values())]), [order_by, *columns]
    )
    times, kind = time_positions(batch.table[order_by])
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order])]
    plots: dict[str, list[Json]] = {name: [] for name in columns}
    for name, chosen in groups.items():
        values, level = batch.assessable(name), np.zeros(len(batch), np.int8)
        level[np.searchsorted(batch.rows, flags[name]["row"])] = 1 + flags[name]["extreme"]
        shown = (np.isin(batch.rows, sample) | (level > 0)) & np.isfinite(values)
        for group, label, fences in zip(
            chosen, group_labels(data, chosen), fences_of(cleaned, name, chosen), strict=True
        ):
            if len(at := order[(shown & (batch.group == group))[order]]):
                plots[name].append(
                    {"label": label, "x": times[at], "y": values[at], "level": level[at], "kind": kind}
                    | {"order_by": order_by, "rows": data.group_sizes[group], "fences": fences}
                    | {"sampled": len(at) < data.group_sizes[group], "spare": len(plots[name]) >= _DRAWN}
                    | {"flags": summary.counts[name][group].sum()}
                )
    return plots
