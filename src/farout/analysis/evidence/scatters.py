"""Scatter plots: of the methods that judge several columns together, and of the models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from farout.analysis.evidence.flags import TopCells, flags_by_piece, largest
from farout.analysis.evidence.rows import by_piece, fetch
from farout.analysis.model_rows import BoundModel
from farout.analysis.models import Regressions
from farout.analysis.sensitivity import Sensitivity
from farout.analysis.sensitivity.sample import Sample
from farout.cleaning.cleaned import Cleaned
from farout.engine.dataset import Dataset
from farout.formulas.columns import as_quantity
from farout.methods.batch import Batch
from farout.plain import plain
from farout.reports.content import Json
from farout.reports.sections.models import featured
from farout.stats.arrays import Bools, Ints
from farout.stats.sampling import spread_rows, uniform

_CLOUDS, _SAMPLE, _GROUPED_SAMPLE, _FLAGS = 4, 1500, 20_000, 200
_MODEL_POINTS = 12_000
"""For all models together."""


def joint_scatters(cleaned: Cleaned) -> list[Json]:
    """Return a plot for each multivariate method, on the two columns in which it raises the most flags."""
    data, plots = cleaned.data, []
    joint = [(number, d) for number, d in enumerate(cleaned.plan.detectors) if d.joint and len(d.columns) > 1]
    for number, detector in joint[:_CLOUDS]:
        flag_counts = Counter(dict.fromkeys(detector.columns, 0))
        for flags in flags_by_piece(cleaned, detector.columns):
            flag_counts[flags.name] += int(np.count_nonzero(flags.found.detector == number))
        x, y = (name for name, _ in flag_counts.most_common(2))
        worst = _worst_rows(cleaned, detector.columns, number)
        batch = fetch(data, np.concatenate([_sample(data, _SAMPLE), worst]), [x, y])
        points = _points(
            batch, x, y, _levels(cleaned, batch.rows, detector.columns), np.ones(len(batch), bool)
        )
        plots.append(points | {"method": detector.method.name, "columns": detector.columns})
    return plots


def model_scatters(
    cleaned: Cleaned, regressions: Regressions, sensitivity: Sensitivity
) -> dict[int, list[Json]]:
    """The points for each of an entry's `plots`, by the entry's position in `regressions.entries`."""
    entries = {
        number: entry
        for number, entry in featured(list(map(dict, regressions.entries))).items()
        if entry["plots"]
    }
    if not entries:
        return {}
    size = min(_MODEL_POINTS // sum(len(entry["plots"]) for entry in entries.values()), _SAMPLE)
    scatters: dict[int, list[Json]] = {}
    for bound in (model.bound for model in regressions.models):
        identity = bound.model.formula, bound.model.split, bound.by
        of_model = {
            n: e
            for n, e in entries.items()
            if (e["formula"], e["split"], tuple(e["group"] or ())) == identity
        }
        if not of_model:
            continue
        sampled = any(model["formula"] == bound.model.formula for model in sensitivity.summary["models"])
        if sensitivity.sample and sampled and not (bound.by or bound.split):
            rows = _rows_from_sample(cleaned, sensitivity.sample, bound, of_model, size)
        else:
            rows = _rows_from_table(cleaned, bound, of_model, size)
        scatters |= _model_points(cleaned, bound, of_model, size, *rows)
    return scatters


def _rows_from_sample(
    cleaned: Cleaned, sample: Sample, bound: BoundModel, entries: dict[int, Json], size: int
) -> tuple[Batch, Ints]:
    """Return the rows to draw and the worst of them, from the sensitivity analysis's sample."""
    data, batch = cleaned.data, sample.batch
    flagged = np.flatnonzero(_levels(cleaned, batch.rows, bound.formula.variables))
    worst = np.append(_influential(entries), batch.rows[flagged[largest(sample.size[flagged], size // 8)]])
    even = sample.even & (uniform(batch.rows, data.seed ^ 1) * np.count_nonzero(sample.even) < size)
    return batch.take(np.flatnonzero(even | np.isin(batch.rows, worst))), worst


def _rows_from_table(
    cleaned: Cleaned, bound: BoundModel, entries: dict[int, Json], size: int
) -> tuple[Batch, Ints]:
    """Return the rows to draw and the worst of them, read from the table."""
    data, worst = cleaned.data, _influential(entries)
    worst = (
        worst if bound.split else np.append(worst, _worst_rows(cleaned, bound.formula.variables)[: size // 8])
    )
    drawn = [plot[axis] for entry in entries.values() for plot in entry["plots"] for axis in "xy"]
    columns = [*drawn, *bound.by, *(bound.split.needs.names if bound.split else ())]
    return fetch(data, np.append(worst, _sample(data, _GROUPED_SAMPLE if bound.by else size)), columns), worst


def _influential(entries: dict[int, Json]) -> Ints:
    return np.array([row["row"] for entry in entries.values() for row in entry["influential"]], np.int64)


def _model_points(
    cleaned: Cleaned, bound: BoundModel, entries: dict[int, Json], size: int, batch: Batch, worst: Ints
) -> dict[int, list[Json]]:
    if bound.split:
        matches = bound.split.evaluate(batch.table.select(bound.split.needs.names), None)[0]
        level = matches.fill_null(False).to_numpy().astype(np.int8)
    else:
        level = _levels(cleaned, batch.rows, bound.formula.variables)
    keys = plain(batch.table.select(bound.by).to_pylist()) if bound.by else []
    scatters = {}
    for number, entry in entries.items():
        shown = np.ones(len(batch), bool)
        if bound.by:
            shown = np.array([key == entry["group"] for key in keys], bool)
            shown &= np.isin(batch.rows, worst) | (
                uniform(batch.rows, cleaned.data.seed ^ 1) * shown.sum() < size
            )
        scatters[number] = [_points(batch, plot["x"], plot["y"], level, shown) for plot in entry["plots"]]
    return scatters


def _sample(data: Dataset, size: int) -> Ints:
    return spread_rows(1, data.snapshot.rows, data.snapshot.rows / size, data.seed) + 1


def _worst_rows(cleaned: Cleaned, columns: Sequence[str], favoured: int | None = None) -> Ints:
    """The rows of the worst flags in `columns`, worst first. Those of the `favoured` detector lead."""
    top = {name: TopCells(_FLAGS) for name in columns}
    for flags in flags_by_piece(cleaned, columns):
        top[flags.name].add_flags(flags, flags.severity + 4 * (flags.found.detector == favoured))
    cells = np.concatenate([kept.cells for kept in top.values()])
    return cells["row"][np.lexsort((cells["row"], -cells["rank"]))[:_FLAGS]]


def _levels(cleaned: Cleaned, rows: Ints, columns: Sequence[str]) -> Ints:
    """For ascending rows: 2 where one of `columns` is extreme, 1 where one is an outlier, and else 0."""
    levels = [np.empty(0, np.int8)]
    for piece, position in by_piece(cleaned.data, rows):
        found, level = cleaned.findings[piece.index].found, np.zeros(len(position), np.int8)
        for name in found.keys() & set(columns):
            if len(flags := found[name].flags):
                at = np.searchsorted(flags.position, position).clip(max=len(flags) - 1)
                level = np.maximum(level, (flags.position[at] == position) * (1 + flags.extreme[at]))
        levels.append(level)
    return np.concatenate(levels)


def _points(batch: Batch, x: str, y: str, level: Ints, shown: Bools) -> Json:
    columns = {"x": batch.table[x], "y": batch.table[y]}
    points = {axis: as_quantity(column) for axis, column in columns.items()} | {"level": level}
    shown = shown & np.isfinite(points["x"]) & np.isfinite(points["y"])
    labels = {"x_label": x + _unit(columns["x"].type), "y_label": y + _unit(columns["y"].type)}
    return {name: values[shown].tolist() for name, values in points.items()} | labels


def _unit(kind: pa.DataType) -> str:
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return " (days since 1970)"
    return " (days)" if pa.types.is_temporal(kind) else ""
