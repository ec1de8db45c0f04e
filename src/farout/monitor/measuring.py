"""Turn the samples of loads into their summaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from farout.cleaning.plan import Plan
from farout.engine.dataset import Dataset
from farout.engine.names import is_text
from farout.engine.workspace import PerPiece
from farout.monitor.categories import Category, categories
from farout.monitor.grid import places
from farout.monitor.loads import EPOCH, Layout, Load, is_dated, seconds
from farout.monitor.sampling import Sample, stride
from farout.monitor.summary import COMMON_VALUES, TIME_BINS, Breakdown, Stat, Summary
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import Hashes, row_hashes

_BATCH_ROWS, _BATCH_LOADS = 250_000, 256
_PAIR_ROWS = 256
_VALUE, _NULL, _ZERO, _NEGATIVE, _HIDDEN = range(5)


@dataclass(frozen=True)
class _Cells:
    """Arrays by measure and row."""

    values: Floats
    sizes: NDArray[np.float32]
    """log |value|, or 0 where there is none."""
    grains: NDArray[np.int8]
    classes: NDArray[np.int8]

    def __getitem__(self, rows: slice) -> _Cells:
        return _Cells(self.values[:, rows], self.sizes[:, rows], self.grains[:, rows], self.classes[:, rows])


def summarise_loads(data: Dataset, layout: Layout, plan: Plan, samples: PerPiece[Sample]) -> list[Summary]:
    """Summarise every load, a few at a time so that their samples fit in memory."""
    most_rows = min(_BATCH_ROWS, data.work.worker_bytes // (100 * len(data.schema)))
    starts, rows = [0], 0
    for number, size in enumerate(layout.rows):
        if rows > most_rows or number - starts[-1] == _BATCH_LOADS:
            starts, rows = [*starts, number], 0
        rows += size // stride(size)
    batches = [range(*ends) for ends in pairwise([*starts, len(layout.rows)])]
    return list(chain(*data.work.map(partial(_summarise, data, layout, plan, samples), batches)))


def _summarise(
    data: Dataset, layout: Layout, plan: Plan, drawn: PerPiece[Sample], loads: range
) -> list[Summary]:
    samples = [
        drawn[index] for index, own in enumerate(layout.stretches) if any(s.load in loads for s in own)
    ]
    sample = _gather(samples, loads)
    table, source = sample.table, data.snapshot.schema.names
    edges = np.searchsorted(sample.load, [*loads, loads.stop]).tolist()
    missing = {name: _missing(data, table, name) for name in table.column_names}
    cells = _cells(table, data.measures, missing, sample.hidden)
    time = _time_column(data, layout)
    times = seconds(table[time]) if time else None
    hashes = {name: row_hashes(table.select([name])) for name in {*source, *data.group_keys.column_names}}
    counted = [s.group_rows for s in samples if s.group_rows]
    keys = data.group_keys if counted else data.group_keys.slice(0, 0)
    unfit = {*plan.key, *plan.hidden} - {*keys.column_names} | {layout.split.column or ""}
    columns = categories(data, table, hashes, unfit, keys, len(loads))
    stamps = {f.name for f in table.schema if f.name in plan.key or (is_dated(f.type) and f.name != time)}
    possible_ids = {*source} - {*data.measures, *data.group_keys.column_names, time}
    summaries = []
    for number, first, last in zip(loads, edges, edges[1:], strict=False):
        own, rows = slice(first, last), layout.rows[number]
        parts = [each[number] for each in counted if number in each]
        breakdowns = (_breakdown(c, own, cells[own], np.sum(parts, 0) if parts else None) for c in columns)
        stats, common = _measures(cells[own])
        summaries.append(
            Summary(
                layout.loads[number],
                rows,
                last - first,
                {name: 0.0 if gone is None else float(gone[own].mean()) for name, gone in missing.items()},
                float(sample.unread[own].mean()),
                _repeats({name: hashes[name][own] for name in source}, stamps, possible_ids, stride(rows)),
                None if times is None else _coverage(times[own], layout.loads[number]),
                tuple(data.measures),
                stats,
                common,
                _above(cells[own].values),
                {", ".join(each.columns): each for each in breakdowns if each},
                {name: float(cells[own].mean()) for name, cells in sample.extreme.items()},
            )
        )
    return summaries


def _gather(samples: Sequence[Sample], loads: range) -> Sample:
    """The sampled rows of some loads, in order."""
    load, place = (np.concatenate([getattr(s, name) for s in samples]) for name in ("load", "place"))
    rows = np.flatnonzero((load >= loads.start) & (load < loads.stop))
    rows = rows[np.argsort(load[rows] << 40 | place[rows], kind="stable")]
    table = pa.concat_tables([_text_coded(sample.table) for sample in samples]).unify_dictionaries()
    hidden = {name: np.concatenate([s.hidden[name] for s in samples])[rows] for name in samples[0].hidden}
    extreme = {name: np.concatenate([s.extreme[name] for s in samples])[rows] for name in samples[0].extreme}
    unread = np.concatenate([s.unread for s in samples])[rows]
    return Sample(table.take(rows).combine_chunks(), load[rows], place[rows], hidden, unread, extreme, {})


def _text_coded(table: pa.Table) -> pa.Table:
    """All text in one layout. It differs between files, and a dictionary makes hashing cheap."""
    coded = pa.dictionary(pa.int32(), pa.large_string())
    columns = [pc.dictionary_encode(c).cast(coded) if is_text(c.type) else c for c in table.columns]
    return pa.table(columns, table.column_names)


def _time_column(data: Dataset, layout: Layout) -> str | None:
    """The column that may have the time of day."""
    names = (name for name in (layout.split.column, data.order_by) if name)
    return next((name for name in names if pa.types.is_timestamp(data.schema.field(name).type)), None)


def _missing(data: Dataset, table: pa.Table, name: str) -> Bools | None:
    column, placeholder = table[name], data.placeholder(table, name)
    if not (column.null_count or pa.types.is_floating(column.type)):
        return placeholder
    null: Bools = column.is_null(nan_is_null=True).to_numpy()
    return null if placeholder is None else null | placeholder


def _cells(
    table: pa.Table, measures: Sequence[str], missing: dict[str, Bools | None], hidden: dict[str, Bools]
) -> _Cells:
    values = np.array([as_floats(table[name]) for name in measures])
    classes = np.zeros(values.shape, np.int8)
    classes[values == 0], classes[values < 0], classes[np.isinf(values)] = _ZERO, _NEGATIVE, _HIDDEN
    for own, name in zip(classes, measures, strict=True):
        for mask, kind in ((hidden.get(name), _HIDDEN), (missing[name], _NULL)):
            if mask is not None:
                own[mask] = kind
    values[(classes == _NULL) | (classes == _HIDDEN)] = np.nan
    sizes = np.log(np.clip(np.abs(values), 1e-37, 1e37).astype(np.float32))
    sizes[(classes != _VALUE) & (classes != _NEGATIVE)] = 0
    grains = np.zeros(values.shape, np.int8)
    with np.errstate(all="ignore"):
        for unit in (0.01, 1, 100):
            scaled = values * unit
            grains += np.abs(scaled - np.rint(scaled)) > 1e-6
    return _Cells(values, sizes, grains, classes)


def _moments(cells: _Cells, group: Ints, groups: int) -> Floats:
    """By group, measure and `Stat`, the statistics that a group has."""
    measures = len(cells.values)
    at = (group * measures + np.arange(measures)[:, None]).ravel()
    counts = np.bincount(at * 5 + cells.classes.ravel(), minlength=groups * measures * 5).reshape(-1, 5).T
    sizes = cells.sizes.astype(np.float64).ravel()
    nonzero = counts[_VALUE] + counts[_NEGATIVE]
    count = nonzero + counts[_ZERO]
    with np.errstate(invalid="ignore"):
        size = np.bincount(at, sizes, groups * measures) / nonzero
        variance = np.bincount(at, sizes * sizes, groups * measures) / nonzero - size * size
        grain = np.bincount(at, cells.grains.ravel(), groups * measures) / nonzero
        # Rounding must not give equal values a width.
        width = np.sqrt(np.where(variance < 1e-12 * size * size, 0, variance))
        shares = counts[_NULL] / (count + counts[_NULL]), counts[_ZERO] / count, counts[_NEGATIVE] / count
    return np.array([count, *shares, size, width, grain]).T.reshape(groups, measures, Stat.MIN)


def _measures(cells: _Cells) -> tuple[Floats, Floats]:
    """Each measure's statistics and commonest values."""
    stats = np.full((len(cells.values), len(Stat)), np.nan)
    common = np.full((len(cells.values), COMMON_VALUES), np.nan)
    stats[:, : Stat.MIN] = _moments(cells, np.zeros(cells.values.shape[1], np.intp), 1)[0]
    shares = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    for own, commonest, values in zip(stats, common, np.sort(cells.values), strict=True):
        if not (count := int(own[Stat.COUNT])):
            continue
        values = values[:count]
        own[Stat.MIN : Stat.MAX + 1] = values[(shares * (count - 1) + 0.5).astype(int)]
        sizes = values[values > 0] if values[0] >= 0 else np.sort(np.abs(values[values != 0]))
        if len(sizes):
            own[[Stat.SMALL, Stat.LARGE]] = np.log(sizes[[len(sizes) // 10, -1 - len(sizes) // 10]])
        ends = np.flatnonzero(np.append(values[1:] != values[:-1], True))
        ties = ends - np.append(-1, ends[:-1])
        own[Stat.TIES] = ties.max() / count
        # The golden ratio breaks ties evenly over the range of values.
        rank = np.where(values[ends] == 0, 0, ties + ends * 0.6180339887 % 1)
        top = np.argpartition(-rank, min(COMMON_VALUES, len(rank)) - 1)[:COMMON_VALUES]
        top = np.sort(top[rank[top] > 0])
        commonest[: len(top)] = values[ends[top]]
    with np.errstate(all="ignore"):
        stats[:, Stat.PLACES] = np.where(np.isnan(common[:, 0]), np.nan, places(common))
    return stats, common


def _above(values: Floats) -> NDArray[np.float32]:
    few = values[:, :: -(-values.shape[1] // _PAIR_ROWS)]
    greater = (few[:, None] > few).sum(axis=2)
    above: NDArray[np.float32] = ((greater - greater.T) / np.maximum(greater + greater.T, 1)).astype(
        np.float32
    )
    return above


def _coverage(times: Ints, load: Load) -> Floats | None:
    if not (load.start and load.end):
        return None
    start, length = int((load.start - EPOCH).total_seconds()), int((load.end - load.start).total_seconds())
    within = times[(times >= start) & (times < start + length)] - start
    return np.bincount(within * TIME_BINS // length, minlength=TIME_BINS) / len(times)


def _repeats(
    hashes: dict[str, Hashes], stamps: set[str], possible_ids: set[str], step: int
) -> tuple[float, float]:
    """A second loading may give the same rows new ids and a new time of loading, so count both ways."""
    ignored = {n for n in hashes if n in stamps or (n in possible_ids and not _repeated(hashes[n]))}
    in_all = _repeated(np.sum(list(hashes.values()), axis=0))
    rest = [each for name, each in hashes.items() if name not in ignored]
    in_rest = _repeated(np.sum(rest, axis=0)) if ignored and rest else in_all
    # The sample has both of two copies once in this many times that it has either.
    odds = 2 * step - 1
    return min(in_all * odds, 1), min(in_rest * odds, 1)


def _repeated(hashes: Hashes) -> float:
    """The share of distinct values that occur again. A block of like rows counts once."""
    ordered = np.sort(hashes)
    again = ordered[1:] == ordered[:-1]
    if not (copies := np.count_nonzero(again)):
        return 0.0
    return (np.count_nonzero(again[1:] & ~again[:-1]) + int(again[0])) / (len(hashes) - copies)


def _breakdown(category: Category, rows: slice, cells: _Cells, group_rows: Ints | None) -> Breakdown | None:
    codes, configured = category.of_rows[rows], category.of_groups is not None
    counts = np.bincount(codes, minlength=len(category.ids))
    if np.count_nonzero(counts) > category.most_groups(len(codes)):
        return None
    if category.of_groups is not None and group_rows is not None:
        counts = np.maximum(counts, np.bincount(category.of_groups, group_rows, len(counts)).astype(np.int64))
    present = np.flatnonzero(counts)
    stats = _moments(cells, (np.cumsum(counts > 0) - 1)[codes], len(present)).astype(np.float32)
    labels = category.labels.take(present)
    return Breakdown(category.ids[present], labels, counts[present], stats, configured, category.columns)
