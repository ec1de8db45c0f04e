"""Rows from the source and from earlier runs' folders, as streams that can be filtered and joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout.engine.snapshot import Snapshot, decoded
from farout.engine.subsets import Chooser
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.stats.arrays import Bools, Ints
from farout.store.column_types import common_schema, conform
from farout.store.folder import RANGE_ROWS, RunFolder
from farout.store.history import folder_of
from farout.store.ledger import Version
from farout.store.partition_rows import source_rows
from farout.store.partitions import Partitioning
from farout.store.record import Record
from farout.store.remote.mirror import fetch
from farout.store.staging import check_folder

Test = Callable[[pa.Table], Bools]
Numbered = Iterator[tuple[pa.Table, Ints]]
"""Batches, each with the ascending numbers that its rows have where they come from."""


@dataclass(frozen=True)
class Stream:
    schema: pa.Schema
    reader: Callable[[Sequence[str], Ints | None], Numbered]
    rejects: pa.Table | None = None
    """As in `Snapshot`, by those row numbers."""
    only: Ints | None = None
    """The numbers of the rows that are left after filtering."""

    def read(self, columns: Sequence[str] | None = None) -> Numbered:
        """Yield the rows, with those of the columns that the stream has."""
        names = [name for name in dict.fromkeys(columns or self.schema.names) if name in self.schema.names]
        return self.reader(names, self.only)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (table for table, _ in self.read(columns))

    def has(self, columns: Sequence[str]) -> bool:
        return set(columns) <= set(self.schema.names)

    def where(self, test: Test, columns: Sequence[str] | None = None) -> Stream:
        """Keep the rows that pass a test, which is given these columns or all."""
        passing = [rows[test(table)] for table, rows in self.read(columns)]
        return replace(self, only=np.concatenate([np.empty(0, np.int64), *passing]))


def snapshot_stream(snapshot: Snapshot, choose: Chooser | None = None) -> Stream:
    return Stream(snapshot.schema, partial(_from_snapshot, snapshot, choose), snapshot.rejects)


def stored_streams(record: Record, versions: Iterable[Version], *, checked: bool = False) -> list[Stream]:
    """Return these versions' rows as they were in the source, one stream for each run.

    `checked` compares the files with their hashes first, for rows that are to be published again.
    """
    by_run = defaultdict[str, list[Version]](list)
    for version in versions:
        by_run[version.run_id].append(version)
    return [
        _stored(folder_of(record, chosen[0].entry), chosen, checked) for _, chosen in sorted(by_run.items())
    ]


def collect(streams: Sequence[Stream], like: Snapshot, work: Workspace) -> Snapshot:
    """Join streams into one snapshot, numbered from 1. It has the columns and the details of `like`."""
    schema = common_schema([like.schema, *(stream.schema for stream in streams)])
    joined = work.run_on_worker(_collect, streams, schema, work.scratch)
    return replace(joined, fingerprint=like.fingerprint, details=like.details)


def _collect(streams: Sequence[Stream], schema: pa.Schema, scratch: Path) -> Snapshot:
    rejects: list[pa.Table] = []

    def batches() -> Iterator[pa.RecordBatch]:
        taken = 0
        for stream in streams:
            for table, rows in stream.read():
                if stream.rejects is not None:
                    chosen = stream.rejects.filter(np.isin(stream.rejects["row"].to_numpy(), rows))
                    numbers = taken + 1 + np.searchsorted(rows, chosen["row"].to_numpy())
                    rejects.append(chosen.set_column(0, chosen.field(0), [numbers]))
                taken += table.num_rows
                yield from conform(table, schema).to_batches()

    snapshot = Snapshot.write(schema, batches(), scratch)
    return replace(snapshot, rejects=pa.concat_tables(rejects) if rejects else None)


def _from_snapshot(
    snapshot: Snapshot, choose: Chooser | None, columns: Sequence[str], only: Ints | None
) -> Numbered:
    for piece in snapshot.pieces:
        chosen: Bools | None = np.full(piece.rows, only is None)
        if only is not None and chosen is not None:
            first, last = np.searchsorted(only, [piece.first_row, piece.first_row + piece.rows])
            chosen[only[first:last] - piece.first_row] = True
        elif choose:
            chosen = choose(piece)
        if chosen is not None and chosen.any():
            table = snapshot.read(piece, columns)
            table = decoded(table if chosen.all() else table.filter(chosen), snapshot.schema)
            yield table, piece.first_row + np.flatnonzero(chosen)


def _stored(path: Path, versions: Sequence[Version], checked: bool) -> Stream:
    tables = ("treated", "quarantine", "changes", "inputs/rejects")
    if checked and (problems := check_folder(path, versions[0].entry["manifest"], tables)):
        raise InputError(
            f"Run {path.name} holds rows that the source no longer has, and it is damaged: {problems[0]}. "
            f"Put back a copy of {path}."
        )
    by, labels = Partitioning.of(versions[0].by), {version.label for version in versions}
    schema, rejects = RunFolder(path).schema, fetch(path, "inputs/rejects") / "inputs" / "rejects.parquet"
    read = partial(_from_folder, path, by, labels)
    return Stream(schema, read, pq.ParquetFile(rejects).read() if rejects.exists() else None)


def _from_folder(
    path: Path, by: Partitioning, labels: set[str], columns: Sequence[str], only: Ints | None
) -> Numbered:
    folder = RunFolder(path)
    wanted = source_rows(folder, by, labels) if only is None else only
    for start in range(0, len(wanted), RANGE_ROWS):
        rows = wanted[start : start + RANGE_ROWS]
        yield folder.source(rows, columns), rows
