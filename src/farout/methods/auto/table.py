"""Fitting a whole table, and scoring its batches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farout.methods.auto import alone, explanation, groups, learning, storage
from farout.methods.auto.blame import judge
from farout.methods.auto.habits import LARGEST, habits_of
from farout.methods.auto.model import Column, Forecast, Rows
from farout.methods.base import Fit, FitData
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored
from farout.methods.group_fences import Fences
from farout.stats.arrays import Floats

_SAMPLE_CELLS = 120_000
_SAMPLE_ROWS = (4_000, 30_000)
_GROUP_ROWS = 16
_BORROWING_UP_TO = 10
"""Small groups borrow their spread, so `min_group_size` applies only where it was raised above this."""
_CHUNK_ROWS = 1 << 16
_CHUNK_CELLS = 1 << 22
_BOX = ("min", "q1", "median", "q3", "max")


@np.errstate(all="ignore")
def fit(data: FitData, assessed: Sequence[str]) -> Fit:
    """The table's other measures are modelled too, as they tell what to expect of these."""
    names = list(dict.fromkeys([*assessed, *data.measures]))
    sample = data.sample(names, int(np.clip(_SAMPLE_CELLS // len(names), *_SAMPLE_ROWS)))
    values = [np.clip(sample.numbers(name), -LARGEST, LARGEST) for name in names]
    habits = dict(zip(names, habits_of(values, [data.decimals(name) for name in names]), strict=True))
    apart = {name: own.apart for name, own in habits.items()}
    stats = _group_statistics(data, names, apart)
    columns = [
        alone.first_guess(habits[name], known, own, sample.group)
        for name, known, own in zip(names, stats, values, strict=True)
    ]
    rows = Rows.of(values, sample.group, columns)

    def from_each_group() -> Rows:
        size = min(_GROUP_ROWS, _CHUNK_CELLS // (len(names) * len(data.group_sizes)))
        seen = np.bincount(sample.group, minlength=len(data.group_sizes))
        if size < groups.FEWEST or (seen >= np.minimum(data.group_sizes, size)).all():
            return rows
        wider = data.sample(names, size, per_group=True)
        return Rows.of([wider.numbers(name) for name in names], wider.group, columns)

    columns = learning.learn(columns, rows, stats, from_each_group, len(assessed))
    tree, numbers = storage.pack(columns)
    fences = {
        name: _fences(column, known, _fewest(data))
        for name, column, known in zip(assessed, columns, stats, strict=False)
    }
    return Fit(fences, {"numbers": numbers}, {"names": list(names), "columns": tree})


@np.errstate(all="ignore")
def score(fitted: Fit, batch: Batch) -> Scored:
    names = fitted.facts["names"]
    columns: list[Column] = storage.unpack(fitted.facts["columns"], fitted.arrays["numbers"])
    present = batch.table.column_names
    values = [batch.numbers(name) if name in present else np.full(len(batch), np.nan) for name in names]
    group = batch.group if batch.valid is None else np.where(batch.valid, batch.group, 0)
    group = group.astype(np.intp, copy=False)
    parts: dict[str, list[Flags]] = {name: [Flags.none()] for name in fitted.fences}
    size = min(_CHUNK_ROWS, _CHUNK_CELLS // len(names))
    for start in range(0, len(batch), size):
        written = [own[start : start + size] for own in values]
        rows = Rows.of(written, group[start : start + size], columns)
        verdict = judge(columns, rows)
        for name in parts:
            j = names.index(name)
            flags = explanation.flags(j, columns[j], rows, written[j], verdict.findings[j], verdict.far[j])
            parts[name].append(replace(flags, position=flags.position + start))
    unassessed = [
        cells
        for name, fences in fitted.fences.items()
        for cells in fences.unassessed(name, group, batch.numbers(name))
    ]
    return Scored({name: Flags.concat(found) for name, found in parts.items()}, unassessed)


def _fewest(data: FitData) -> int:
    return data.min_group_size if data.min_group_size > _BORROWING_UP_TO else groups.FEWEST


def _group_statistics(
    data: FitData, names: Sequence[str], apart: Mapping[str, Sequence[float]]
) -> list[dict[str, Floats]]:
    blocks = data.map_slices(names, partial(groups.describe, apart))
    stats = [groups.join(blocks[name]) for name in names]
    for own in stats:
        own["usable"][own["n"] < _fewest(data)] = 0
    tiny = [(own["n"] > 0) & (own["usable"] < groups.FEWEST) for own in stats]
    if data.small_groups == "parent" and data.group_keys.num_columns and np.any(tiny):
        coarser, parent = data.coarser()
        for own, chosen, wider in zip(stats, tiny, _group_statistics(coarser, names, apart), strict=True):
            own |= {
                name: np.where(chosen, wider[name][parent], own[name]) for name in ("usable", *groups.SHAPE)
            }
    return stats


def _fences(column: Column, stats: Mapping[str, Floats], fewest: int) -> Fences:
    """What is far out for each group. A cell's own bounds also depend on its row."""
    model, count = column.alone, len(column.assessed)
    forecast = Forecast(np.zeros(count, np.intp), np.full(count, model.knee), model.offset, model.spread)
    lower, upper = explanation.bounds(column.habits, forecast, *column.far)
    if column.habits.returns:
        lower = -upper
    elif column.habits.zero_heavy:
        lower, upper = np.minimum(lower, 0), np.maximum(upper, 0)
    fences = Fences(
        stats["n"].astype(np.int64), lower, upper, lower, upper, {name: stats[name] for name in _BOX}
    )
    fences = fences.skip(fences.n == 0, "no values")
    fences = fences.skip(~column.assessed & (fences.n < fewest), f"fewer than {fewest} values")
    return fences.skip(~column.assessed, f"fewer than {groups.FEWEST} values besides zeros and placeholders")
