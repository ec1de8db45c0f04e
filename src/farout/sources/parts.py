"""A snapshot whose files are decoded only when their rows are first needed.

A partitioned run knows an unchanged file by its digest and never asks for its rows, so it neither downloads
nor decodes that file.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pyarrow as pa
from filelock import FileLock

from farout.engine import snapshot
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.threads import side_by_side
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.sources.request import Request

# Each file is at least one piece, and a piece has a fixed cost.
_MANY_FILES = 400
_SMALL_FILE_ROWS = 1_000
_TYPICAL_COMPRESSION = 4
_UNCOMPRESSED_BYTES = 256 << 20


@dataclass(frozen=True)
class Part:
    name: str
    rows: int | None
    """None where only reading the file tells."""
    size: int
    """Of the file, in bytes."""
    load: Callable[[], Iterable[pa.RecordBatch]]
    """Gives the rows in the snapshot's schema. It can be pickled."""
    row_bytes: int | None = None
    """Set where `rows` are only some of the file's."""

    @property
    def decoded_row_bytes(self) -> int:
        """An estimate of one row's size in memory, or 0 if there is none."""
        if self.row_bytes is not None:
            return self.row_bytes
        return _TYPICAL_COMPRESSION * self.size // self.rows if self.rows else 0


def worth_joining(rows: Sequence[int], request: Request) -> bool:
    """Return whether files of these lengths are so many and so small that one copy is quicker to clean."""
    return not request.in_place and len(rows) > _MANY_FILES and sum(rows) < _SMALL_FILE_ROWS * len(rows)


def snapshot_of(schema: pa.Schema, parts: Sequence[Part], request: Request) -> Snapshot:
    scratch = request.work.scratch
    if not parts or worth_joining([part.rows or 0 for part in parts], request):
        return Snapshot.write(schema, (batch for part in parts for batch in part.load()), scratch)
    compress = sum(part.size for part in parts) > _UNCOMPRESSED_BYTES
    folder = Path(mkdtemp(dir=scratch))
    copies = tuple(_Copy(part, schema, folder / str(i), compress) for i, part in enumerate(parts))
    pieces: list[Piece] = []
    first_row = 1
    lengths = side_by_side(_Copy.rows, copies, request.work.threads)
    for index, (copy, rows) in enumerate(zip(copies, lengths, strict=True)):
        for number, start in enumerate(range(0, rows, copy.piece_rows)):
            length = min(copy.piece_rows, rows - start)
            pieces.append(Piece(len(pieces), first_row, length, index, (number,)))
            first_row += length
    if not pieces:
        return Snapshot.write(schema, [], scratch)
    return _LazySnapshot(schema, tuple(pieces), copies, in_place=True)


@dataclass(frozen=True)
class _Copy:
    """A part's rows in scratch space, as one Arrow file for each piece."""

    part: Part
    schema: pa.Schema
    folder: Path
    compress: bool

    @property
    def piece_rows(self) -> int:
        row_bytes = max(self.part.decoded_row_bytes, 8 * len(self.schema), 1)
        return max(min(snapshot.PIECE_ROWS, snapshot.PIECE_BYTES // row_bytes), 1)

    def rows(self) -> int:
        return self.make() if self.part.rows is None else self.part.rows

    def make(self) -> int:
        """Write the copy, and return the number of rows."""
        self.folder.mkdir(exist_ok=True)
        options, rows = pa.ipc.IpcWriteOptions(compression="lz4" if self.compress else None), 0
        for number, table in enumerate(_evenly(self.part.load(), self.schema, self.piece_rows)):
            with pa.ipc.new_stream(str(self.folder / str(number)), self.schema, options=options) as writer:
                writer.write_table(table)
            rows += table.num_rows
        if self.part.rows not in (None, rows):
            raise InputError(
                f"{self.part.name} holds {rows:,} rows, where its metadata says {self.part.rows:,}. "
                "Have its writer check or rewrite it."
            )
        (self.folder / "done").touch()
        return rows

    def read(self, number: int, names: list[str]) -> pa.Table:
        with FileLock(f"{self.folder}.lock"):
            if not (self.folder / "done").exists():
                self.make()
        options = pa.ipc.IpcReadOptions(included_fields=sorted({*map(self.schema.get_field_index, names)}))
        with pa.memory_map(str(self.folder / str(number))) as file:
            return pa.ipc.open_stream(file, options=options).read_all().select(names)


class _LazySnapshot(Snapshot):
    def sized_for(self, work: Workspace) -> Snapshot:
        return self

    def _read(self, piece: Piece, names: list[str], use_threads: bool = False) -> pa.Table:
        copy = self.content[piece.file]
        assert isinstance(copy, _Copy)
        return copy.read(piece.row_groups[0], names)


def _evenly(batches: Iterable[pa.RecordBatch], schema: pa.Schema, rows: int) -> Iterator[pa.Table]:
    """Regroup batches into tables of exactly `rows` rows, and a shorter last one."""
    held = pa.Table.from_batches([], schema)
    for batch in batches:
        held = pa.concat_tables([held, pa.Table.from_batches([batch], schema)])
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held.num_rows:
        yield held
