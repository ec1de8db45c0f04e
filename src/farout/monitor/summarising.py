"""Turn the samples of loads into their summaries."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.cleaning.plan import Plan
from farout.engine.dataset import Dataset
from farout.engine.workspace import PerPiece
from farout.monitor.categories import Category, categories
from farout.monitor.loads import EPOCH, Layout, Load, is_dated, seconds
from farout.monitor.measures import Cells
from farout.monitor.repeats import Repeats
from farout.monitor.sampling import Sample, stride
from farout.monitor.summary import TIME_BINS, Breakdown, Summary
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import row_hashes
from farout.stats.types import is_text

_BATCH_ROWS, _BATCH_LOADS = 250_000, 256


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
    columns = list(dict.fromkeys([*source, *data.measures]))
    null = {name: gone for name in columns if (gone := _missing(data, table, name)) is not None}
    values = {name: as_floats(table[name]) for name in data.measures}
    values |= {name: np.where(np.isnan(own), values[name], own) for name, own in sample.corrected.items()}
    measures = Cells.of(values, null, sample.hidden)
    time = _time_column(data, layout)
    times = seconds(table[time]) if time else None
    hashes = cache(lambda name: row_hashes(table.select([name])))
    counted = [s.group_rows for s in samples if s.group_rows]
    keys = data.group_keys if counted else data.group_keys.slice(0, 0)
    unfit = {*plan.key, *plan.hidden} - {*keys.column_names} | {layout.split.column or ""}
    grouped = categories(data, table, hashes, unfit, keys, len(loads))
    stamps = {f.name for f in table.schema if f.name in plan.key or (is_dated(f.type) and f.name != time)}
    possible_ids = {*source} - {*data.measures, *data.group_keys.column_names, time}
    repeats, summaries = Repeats(source, hashes, stamps, possible_ids), []
    for number, first, last in zip(loads, edges, edges[1:], strict=False):
        own, rows = slice(first, last), layout.rows[number]
        parts = [each[number] for each in counted if number in each]
        group_rows, cells = np.sum(parts, 0) if parts else None, measures[own]
        breakdowns = (_breakdown(category, own, cells, group_rows) for category in grouped)
        stats, common = cells.of_load()
        summaries.append(
            Summary(
                layout.loads[number],
                rows,
                last - first,
                {name: _share(null[name][own]) if name in null else 0.0 for name in columns},
                _share(sample.unread[own]),
                repeats.shares(own, cells.values, stride(rows)),
                None if times is None else _coverage(times[own], layout.loads[number]),
                tuple(data.measures),
                stats,
                common,
                cells.above(),
                {", ".join(each.columns): each for each in breakdowns if each},
                {name: _share(flagged[own]) for name, flagged in sample.extreme.items()},
            )
        )
    return summaries


def _share(rows: Bools) -> float:
    return float(np.count_nonzero(rows) / len(rows))


def _gather(samples: Sequence[Sample], loads: range) -> Sample:
    """The sampled rows of some loads, in order."""
    load, place = (np.concatenate([getattr(s, name) for s in samples]) for name in ("load", "place"))
    rows = np.flatnonzero((load >= loads.start) & (load < loads.stop))
    rows = rows[np.argsort(load[rows] << 40 | place[rows], kind="stable")]
    table = pa.concat_tables([_text_coded(sample.table) for sample in samples]).unify_dictionaries()
    hidden, extreme, corrected = (
        {name: np.concatenate([own[name] for own in parts])[rows] for name in parts[0]}
        for parts in ([getattr(s, field) for s in samples] for field in ("hidden", "extreme", "corrected"))
    )
    unread, table = np.concatenate([s.unread for s in samples])[rows], table.take(rows).combine_chunks()
    return Sample(table, load[rows], place[rows], hidden, unread, extreme, corrected, {})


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
    if pa.types.is_floating(column.type):
        null: Bools = np.isnan(as_floats(column))
    elif column.null_count:
        null = column.is_null().to_numpy()
    else:
        return placeholder
    return null if placeholder is None else null | placeholder


def _coverage(times: Ints, load: Load) -> Floats | None:
    if not (load.start and load.end):
        return None
    start, length = int((load.start - EPOCH).total_seconds()), int((load.end - load.start).total_seconds())
    within = times[(times >= start) & (times < start + length)] - start
    return np.bincount(within * TIME_BINS // length, minlength=TIME_BINS) / len(times)


def _breakdown(category: Category, rows: slice, cells: Cells, group_rows: Ints | None) -> Breakdown | None:
    codes, configured = category.of_rows[rows], category.of_groups is not None
    counts = sampled = np.bincount(codes, minlength=len(category.ids))
    if np.count_nonzero(counts) > category.most_groups(len(codes)):
        return None
    if category.of_groups is not None and group_rows is not None:
        counts = np.maximum(counts, np.bincount(category.of_groups, group_rows, len(counts)).astype(np.int64))
    ids, labels = category.ids, category.labels
    if len(present := np.flatnonzero(counts)) < len(counts):
        codes = (np.cumsum(counts > 0) - 1)[codes]
        ids, labels, counts, sampled = ids[present], labels.take(present), counts[present], sampled[present]
    return Breakdown(ids, labels, counts, cells.by_group(codes, sampled), configured, category.columns)
