"""Read some partitions of a run folder, in batches of bounded size, without decoding the others."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout.engine.snapshot import decoded
from farout.stats.arrays import Bools, Ints
from farout.stats.views import unviewed
from farout.store.folder import RunFolder, table_files
from farout.store.partitions import NULL, Partitioning, in_order

_READ_ROWS = 4096
"""Text that repeats takes little room in a file, so its size says nothing about the size of a row."""
_BATCH_ROWS, _BATCH_BYTES = 250_000, 16 << 20


def read_batches(paths: Iterable[Path], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Yield the rows of Parquet files."""
    for path in paths:
        with _open(path) as file:
            yield from _batches(file, range(file.num_row_groups), columns)


def read_partitions(
    folder: Path, output: str, by: Partitioning, wanted: Collection[str], columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    """Yield the wanted partitions' rows of `treated` or `quarantine`."""
    for _, table, chosen in _scan(folder, output, by, wanted, columns):
        yield filtered(table, chosen)


def source_rows(folder: RunFolder, by: Partitioning, wanted: Collection[str]) -> Ints:
    """Return the ascending row numbers, in a run's source, of the wanted partitions."""
    if not by.column:
        return np.arange(1, folder.rows + 1)

    def positions(output: str) -> Ints:
        scanned = _scan(folder.path, output, by, wanted, by.columns)
        return np.concatenate(
            [np.empty(0, np.int64), *(at + np.flatnonzero(chosen) for at, _, chosen in scanned)]
        )

    removed, treated = folder["quarantine"].rows, positions("treated")
    kept_before = removed - 1 - np.arange(len(removed))
    rows = treated + 1 + np.searchsorted(kept_before, treated, "right")
    return np.sort(np.concatenate([rows, removed[positions("quarantine")]]))


def filtered(table: pa.Table, chosen: Bools) -> pa.Table:
    return table if chosen.all() else decoded(unviewed(table).filter(chosen), table.schema)


def joined(
    tables: Iterable[pa.Table], enough_rows: float = _BATCH_ROWS, enough_bytes: int = _BATCH_BYTES
) -> Iterator[pa.Table]:
    """Join small tables of one schema into batches."""
    waiting: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        waiting.append(table)
        rows, size = rows + table.num_rows, size + table.get_total_buffer_size()
        if rows >= enough_rows or size >= enough_bytes:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if rows:
        yield pa.concat_tables(waiting)


def value_range(file: pq.ParquetFile, group: int, column: str) -> pa.ChunkedArray | None:
    """Return a row group's least and greatest value, for whole numbers, dates and times where it has them."""
    kind, metadata = file.schema_arrow.field(column).type, file.metadata.row_group(group)
    if not (pa.types.is_signed_integer(kind) or pa.types.is_date32(kind) or pa.types.is_timestamp(kind)):
        return None
    chunks = (metadata.column(index) for index in range(metadata.num_columns))
    statistics = next(chunk for chunk in chunks if chunk.path_in_schema == column).statistics
    if statistics is None or not statistics.has_min_max:
        return None
    return pa.chunked_array([[statistics.min_raw, statistics.max_raw]], kind)


def _scan(
    folder: Path, output: str, by: Partitioning, wanted: Collection[str], columns: Sequence[str] | None
) -> Iterator[tuple[int, pa.Table, Bools]]:
    """Yield each batch that has wanted rows, after its position in the table, and which rows they are."""
    start = 0
    for path in table_files(folder, output):
        with _open(path) as file:
            for group in range(file.num_row_groups):
                at, start = start, start + file.metadata.row_group(group).num_rows
                for table in _batches(file, [group], columns) if _may_hold(file, group, by, wanted) else ():
                    if (chosen := by.within(table, wanted)).any():
                        yield at, table, chosen
                    at += table.num_rows


def _may_hold(file: pq.ParquetFile, group: int, by: Partitioning, wanted: Collection[str]) -> bool:
    if not by.column or NULL in wanted or (ends := value_range(file, group, by.column)) is None:
        return True
    least, greatest = by.labels(pa.table({by.column: ends})).to_pylist()
    ordered = in_order({least, greatest, *wanted})
    return any(label in wanted for label in ordered[ordered.index(least) : ordered.index(greatest) + 1])


def _open(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)


def _batches(
    file: pq.ParquetFile, groups: Iterable[int], columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    batches = file.iter_batches(_READ_ROWS, list(groups), columns, use_threads=False)
    return joined(pa.Table.from_batches([batch]) for batch in batches)
