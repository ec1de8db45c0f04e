"""A table that does not change while a run reads it, cut into pieces that can be read on their own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.engine.parquet import Writer
from farout.engine.workspace import Workspace
from farout.errors import InputError, TransientError
from farout.stats.arrays import Bools, Ints
from farout.stats.views import unviewed

PIECE_ROWS = 250_000
PIECE_BYTES = 64 << 20
"""Pieces aim at these sizes. A Parquet file is read in place while no row group is over five times that."""
_FEWEST_PIECES = 24

REJECTS = pa.schema({"row": pa.int64(), "reason": pa.string(), "raw": pa.string()})
TOTAL = "a row of totals"
"""The reason under which a file's totals and subtotals are rejected."""


@dataclass(frozen=True)
class Piece:
    index: int
    first_row: int
    """1-based."""
    rows: int
    file: int = 0
    row_groups: tuple[int, ...] = ()
    nbytes: int = 0
    """About its size once it is decoded."""


@dataclass(frozen=True)
class _File:
    path: Path
    metadata: pq.FileMetaData
    identity: tuple[int, ...]
    coded: tuple[str, ...]
    constants: dict[str, pa.Scalar]
    """Columns that are not in the file, and have one value for all its rows."""

    @property
    def row_groups(self) -> list[pq.RowGroupMetaData]:
        return [self.metadata.row_group(i) for i in range(self.metadata.num_row_groups)]


@dataclass(frozen=True)
class Snapshot:
    """A fixed table in at least one piece. Build it with `of_table`, `of_parquet` or `write`."""

    schema: pa.Schema
    pieces: tuple[Piece, ...]
    content: pa.Table | tuple[_File, ...]
    rejects: pa.Table | None = None
    """Rows with text that did not parse, as `REJECTS`. They are quarantined. A row may appear twice."""
    fingerprint: str = ""
    """Differs whenever the source's content does."""
    details: dict[str, Any] = field(default_factory=dict)
    """How the source was read, for the manifest."""
    notices: tuple[str, ...] = ()
    """What the user should know about the reading, such as lines that were skipped."""
    inexact: tuple[str, ...] = ()
    """Columns that were converted from text which their values do not give back, such as `1.10` or `3-`."""
    in_place: bool = False
    """`content` is the source's own files."""
    digests: tuple[str, ...] = ()
    """For files read in place: the fingerprint of each, with its Hive values."""
    held: Mapping[Piece, pa.Table] = field(default_factory=dict)
    """Columns that are decoded already: see `holding`."""

    @classmethod
    def of_table(cls, table: pa.Table) -> Snapshot:
        return cls(table.schema, _slices(table, _piece_rows(table, PIECE_BYTES)), table)

    @classmethod
    def of_parquet(
        cls, paths: Sequence[Path], scratch: Path, constants: Mapping[str, pa.Array] | None = None
    ) -> Snapshot:
        """Open Parquet files of one schema: in place, unless a row group is too large to be a piece.

        `constants` are further columns, with one value for each file, as Hive folders give them.
        """
        added = (constants or {}).items()
        files = tuple(
            _open(path, {name: values[i] for name, values in added}) for i, path in enumerate(paths)
        )
        schema = pq.ParquetFile(paths[0], metadata=files[0].metadata).schema_arrow
        schema = pa.schema([*schema, *((name, values.type) for name, values in added)], schema.metadata)
        groups = (group for file in files for group in file.row_groups)
        if any(g.num_rows > 5 * PIECE_ROWS or _decoded_bytes(g) > 5 * PIECE_BYTES for g in groups):
            return cls.write(schema, _streamed(files, schema.names, PIECE_BYTES), scratch)
        return cls(schema, _cut(files, PIECE_ROWS, PIECE_BYTES), files, in_place=True)

    @classmethod
    def write(
        cls,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        scratch: Path,
        memory: int = 0,
        piece_bytes: int = PIECE_BYTES,
    ) -> Snapshot:
        """Read a stream once, into a file under `scratch` unless it is one piece or fits in `memory`."""
        held: list[pa.RecordBatch] = []
        rows = size = 0
        writer = None
        try:
            for batch in batches:
                held.append(batch)
                rows, size = rows + batch.num_rows, size + batch.nbytes
                if (rows >= PIECE_ROWS or size >= piece_bytes) and (writer or size > memory):
                    writer = writer or Writer(Path(mkdtemp(dir=scratch)) / "snapshot.parquet", schema)
                    table = pa.Table.from_batches(held, schema)
                    writer.write(table, 2 * _piece_rows(table, piece_bytes))
                    held, rows, size = [], 0, 0
            if writer is None:
                return cls.of_table(pa.Table.from_batches(held, schema))
            writer.write(pa.Table.from_batches(held, schema))
        finally:
            if writer:
                writer.close()
        files = (_open(writer.path, {}),)
        return cls(schema, _cut(files, PIECE_ROWS, piece_bytes), files)

    @property
    def rows(self) -> int:
        return self.pieces[-1].first_row + self.pieces[-1].rows - 1

    def rejects_in(self, piece: Piece) -> tuple[Ints, pa.Table]:
        """Return the `rejects` of one piece, and the position of each one's row in the piece."""
        rejects = REJECTS.empty_table() if self.rejects is None else self.rejects
        position = rejects["row"].to_numpy() - piece.first_row
        inside = (position >= 0) & (position < piece.rows)
        return position[inside], rejects.filter(inside)

    def data_rows(self, piece: Piece) -> Bools | None:
        """Return which rows of a piece are not totals of other rows, or None if it has no totals."""
        if self.rejects is None:
            return None
        position, rejects = self.rejects_in(piece)
        totals = position[pc.equal(rejects["reason"], TOTAL).to_numpy()]
        return np.isin(np.arange(piece.rows), totals, invert=True) if len(totals) else None

    def sized_for(self, work: Workspace) -> Snapshot:
        """Cut the same rows into pieces that suit a run's memory and threads."""
        if max(piece.nbytes for piece in self.pieces) > work.piece_bytes:
            return work.run_on_worker(self._shortened, work.piece_bytes * 3 // 4, work)
        if isinstance(self.content, pa.Table):
            return self
        if len(self.pieces) == 1 and self.rows and not work.mapper:  # every pass would hold it whole anyway
            piece = self.pieces[0]
            table = unviewed(self._read(piece, self.schema.names, use_threads=work.threads > 1))
            count = min(max(2 * piece.nbytes // PIECE_BYTES, 1), work.threads)
            return replace(self, content=table, pieces=_slices(table, -(-self.rows // count)))
        # Each piece has a fixed cost, so a long table gets fewer where memory is ample.
        most_rows = min(self.rows / _FEWEST_PIECES, 4 * PIECE_ROWS)
        pieces = _cut(self.content, most_rows, min(work.worker_bytes / 32, PIECE_BYTES))
        return replace(self, pieces=pieces) if len(pieces) < len(self.pieces) else self

    def _shortened(self, piece_bytes: int, work: Workspace) -> Snapshot:
        """Cut the table into pieces of about `piece_bytes`. Files are copied if a row group is too large."""
        if isinstance(self.content, pa.Table):
            return replace(self, pieces=_slices(self.content, _piece_rows(self.content, piece_bytes)))
        pieces = _cut(self.content, PIECE_ROWS, piece_bytes)
        if max(piece.nbytes for piece in pieces) <= work.piece_bytes:
            return replace(self, pieces=pieces)
        batches = _streamed(self.content, self.schema.names, piece_bytes)
        copy = self.write(self.schema, batches, work.scratch, piece_bytes=piece_bytes)
        return replace(self, pieces=copy.pieces, content=copy.content, in_place=False)

    def read(self, piece: Piece, columns: Sequence[str] | None = None) -> pa.Table:
        """Read some or all columns of a piece. Text may come in another layout: `decoded` undoes that."""
        return unviewed(self._read(piece, self.schema.names if columns is None else list(columns)))

    def holding(self, pieces: Sequence[Piece], columns: Collection[str]) -> Snapshot:
        """Decode some columns of some pieces now. The snapshot that is returned serves them from memory."""
        names = [name for name in self.schema.names if name in columns]
        return replace(self, held={piece: self.read(piece, names) for piece in pieces})

    def _read(self, piece: Piece, names: list[str], use_threads: bool = False) -> pa.Table:
        if (held := self.held.get(piece)) is not None and -1 not in map(held.schema.get_field_index, names):
            return held.select(names)
        if isinstance(self.content, pa.Table):
            return self.content.select(names).slice(piece.first_row - 1, piece.rows)
        file = self.content[piece.file]
        with _reader(file, read_dictionary=file.coded) as reader:
            stored = [name for name in names if name not in file.constants]
            table = reader.read_row_groups(piece.row_groups, stored, use_threads=use_threads)
            return _with_constants(_one_dictionary(table, file.coded), file, names)


@contextmanager
def _reader(file: _File, **options: Any) -> Iterator[pq.ParquetFile]:
    """Open a file. Reading it fails with a clear error if it is damaged or has changed."""
    try:
        with pa.OSFile(str(file.path)) as source:
            yield pq.ParquetFile(
                source, metadata=file.metadata, pre_buffer=False, page_checksum_verification=True, **options
            )
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file.path} is damaged: {cause}. Copy or export it again.") from None
    finally:
        if identity(file.path) != file.identity:
            raise TransientError(f"{file.path} changed while it was read. Run again once it has settled.")


def _streamed(files: Sequence[_File], names: list[str], piece_bytes: int) -> Iterator[pa.RecordBatch]:
    """Yield the rows of some files, about a tenth of a piece at a time."""
    for file in files:
        row_bytes = max((_decoded_bytes(g) // g.num_rows for g in file.row_groups if g.num_rows), default=1)
        with _reader(file, buffer_size=1 << 16) as reader:
            for batch in reader.iter_batches(min(PIECE_ROWS, piece_bytes // row_bytes) // 10 + 1):
                yield _with_constants(batch, file, names)


def decoded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast each column of `table` to the type that `schema` gives it."""
    for index, actual in enumerate(table.schema):
        at = schema.get_field_index(actual.name)
        if at >= 0 and actual.type != (wanted := schema.field(at)).type:
            table = table.set_column(index, wanted, table.column(index).cast(wanted.type))
    return table


def identity(path: Path) -> tuple[int, ...]:
    """Return a value that changes whenever the file is written or replaced."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _piece_rows(table: pa.Table, piece_bytes: int) -> int:
    return max(min(PIECE_ROWS, piece_bytes * table.num_rows // max(table.nbytes, 1)), 1)


def _slices(table: pa.Table, rows: int) -> tuple[Piece, ...]:
    """Cut a table in memory into pieces of so many rows."""
    total = table.num_rows
    sizes, row_bytes = [min(rows, total - at) for at in range(0, total, rows)], table.nbytes // max(total, 1)
    return tuple(Piece(i, i * rows + 1, size, nbytes=size * row_bytes) for i, size in enumerate(sizes or [0]))


def _decoded_bytes(group: pq.RowGroupMetaData) -> int:
    return int(max(group.total_byte_size, 8 * group.num_rows * group.num_columns))


def _cut(files: Sequence[_File], most_rows: float, most_bytes: float) -> tuple[Piece, ...]:
    """Cut files into pieces, joining small row groups."""
    pieces: list[Piece] = []
    first_row = 1
    for index, file in enumerate(files):
        held: list[int] = []
        rows = size = 0
        for number, group in enumerate(groups := file.row_groups):
            held.append(number)
            rows, size = rows + group.num_rows, size + _decoded_bytes(group)
            if rows and (rows >= 0.75 * most_rows or size >= 0.75 * most_bytes or number == len(groups) - 1):
                pieces.append(Piece(len(pieces), first_row, rows, index, tuple(held), size))
                first_row += rows
                held, rows, size = [], 0, 0
    return tuple(pieces) or (Piece(0, 1, 0),)


def _one_dictionary(table: pa.Table, coded: Sequence[str]) -> pa.Table:
    """Merge the row groups' dictionaries. Arrow would do so for every `take`, and write plain text."""
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name in coded and column.num_chunks > 1:
            table = table.set_column(index, table.field(index), column.unify_dictionaries().combine_chunks())
    return table


def _with_constants(rows: Any, file: _File, names: list[str]) -> Any:
    """Select columns from rows that were read from a file, adding the file's constant ones."""
    for name in file.constants.keys() & names:
        rows = rows.append_column(name, pa.repeat(file.constants[name], rows.num_rows))
    return rows.select(names)


def _open(path: Path, constants: dict[str, pa.Scalar]) -> _File:
    before = identity(path)
    with pq.ParquetFile(path) as reader:
        metadata, schema = reader.metadata, reader.schema_arrow
    text = {f.name for f in schema if pa.types.is_string(f.type) or pa.types.is_large_string(f.type)}
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    coded = []
    for index in range(metadata.num_columns if groups else 0):
        first = groups[0].column(index)
        # Plain text takes four bytes a value for its length alone, so anything smaller is encoded already.
        if first.path_in_schema in text and first.total_uncompressed_size < 4 * first.num_values:
            encodings = {encoding for group in groups for encoding in group.column(index).encodings}
            if not any(name.startswith("DELTA") for name in encodings):  # Arrow reads those only as text
                coded.append(first.path_in_schema)
    return _File(path, metadata, before, tuple(coded), constants)
