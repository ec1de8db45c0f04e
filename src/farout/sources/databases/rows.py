"""Give a database's rows an order and a fingerprint, neither of which depends on how they arrived."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import match_column
from farout.engine.snapshot import Snapshot, decoded
from farout.engine.threads import side_by_side
from farout.schemas.sections.source import Source
from farout.sources.connection import quoted_name
from farout.sources.request import Request, batch_rows
from farout.sources.storable import TYPE_KEY

_IN_MEMORY_SHARE = 1 / 32
"""Of the memory limit. Writing a table out and reading it back takes longer than sorting it."""


def statement(source: Source, table: str | None = None) -> str:
    """Return the SELECT that a source stands for, fit to be put in brackets.

    `table` is the table's name as the database spells it. By default each part is put in double quotes.
    """
    condition = f" where ({source.where}\n)" if source.where else ""
    if source.query is None:
        return f"select * from {table or quoted_name(source.table or '')}{condition}"
    query = re.sub(r";\s*(--[^\n']*\s*)*$", "", source.query.strip()) + "\n"
    return f"select * from ({query}) source{condition}" if condition else query


def only_reading(source: Source, table: str | None = None) -> str:
    """Return the source's SELECT for a database with no read-only mode. In brackets it cannot be a write."""
    return f"select * from ({statement(source, table or source.table)}) source"


def sort_order(names: Sequence[str], key: Sequence[str]) -> list[int]:
    """Return the columns' places, from 1: the key's first, then all the others to break ties."""
    first = [match_column(name, names, "key") for name in key]
    places = {name: place for place, name in enumerate(names, 1)}
    return [places[name] for name in dict.fromkeys([*first, *names])]


def spool(schema: pa.Schema, batches: Iterable[pa.RecordBatch], request: Request) -> Snapshot:
    """Read a stream once: into memory if it takes a small share of that, and otherwise into scratch space."""
    work, rest, held = request.work, iter(batches), list[pa.RecordBatch]()
    room = 0 if work.mapper else work.memory_limit * _IN_MEMORY_SHARE
    for batch in rest:
        held.append(batch)
        if (room := room - batch.nbytes) < 0:
            return Snapshot.write(schema, chain((held.pop(0) for _ in range(len(held))), rest), work.scratch)
    return Snapshot.of_table(pa.Table.from_batches(held, schema))


def sorted_snapshot(unsorted: Snapshot, request: Request, schema: pa.Schema | None = None) -> Snapshot:
    """Sort rows that were fetched as they came. DuckDB spills to disk where they do not fit in memory."""
    schema = schema or unsorted.schema
    order = sort_order(schema.names, request.key)
    tables = (decoded(unsorted.read(piece, schema.names), schema) for piece in unsorted.pieces)
    if _rises(unsorted, schema.field(order[0] - 1)):
        return ordered_snapshot(schema, tables, request)
    with request.duckdb() as connection:
        # By place, since DuckDB takes `kg` and `KG` for one name.
        places = [f"c{place}" for place in range(len(schema))]
        plain = pa.schema(zip(places, map(_sortable, schema.types), strict=True))
        batches = (
            batch for table in tables for batch in table.rename_columns(places).cast(plain).to_batches()
        )
        connection.register("fetched", pa.RecordBatchReader.from_batches(plain, batches))
        result = connection.sql(f"select * from fetched order by {', '.join(map(str, order))}")
        stream = result.to_arrow_reader(batch_rows(len(schema)))
        restored = (batch.rename_columns(schema.names).cast(schema) for batch in stream)
        return ordered_snapshot(schema, restored, request)


def _rises(rows: Snapshot, field: pa.Field) -> bool:
    """Return whether a column of integers rises in every row, as a table's own key often does."""
    if not pa.types.is_integer(field.type):
        return False
    last = None
    for piece in (piece for piece in rows.pieces if piece.rows):
        column = rows.read(piece, [field.name])[0].cast(field.type)
        values = column.to_numpy()
        if column.null_count or (last is not None and values[0] <= last) or (values[1:] <= values[:-1]).any():
            return False
        last = values[-1]
    return True


def _sortable(kind: pa.DataType) -> pa.DataType:
    """Return the type in which DuckDB gives a column back unchanged."""
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_decimal(kind) and kind.precision > 38:
        return pa.string()
    finer_than_duckdb = pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
    return pa.int64() if finer_than_duckdb else kind


def ordered_snapshot(
    schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch], request: Request
) -> Snapshot:
    """Store rows that are in their final order, and fingerprint them."""
    digests: defaultdict[tuple[Any, ...], Any] = defaultdict(hashlib.sha256)

    def hash_column(table: pa.Table, place: int) -> None:
        for chunk in table.column(place).chunks:
            for path, content in _contents(chunk, (place,)):
                if len(content):
                    digests[path].update(content)

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:
            table = pa.table(part.columns, schema=schema)
            side_by_side(partial(hash_column, table), range(len(schema)), request.work.threads)
            yield from table.to_batches()

    snapshot = spool(schema, batches(), request)
    types = {f.name: (f.metadata or {}).get(TYPE_KEY, b"").decode() or str(f.type) for f in schema}
    hashes = sorted((ascii(path), digest.hexdigest()) for path, digest in digests.items())
    fingerprint = hashlib.sha256(ascii([types, hashes]).encode()).hexdigest()
    return replace(snapshot, fingerprint=fingerprint, details={"types": types})


def _contents(column: pa.Array, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield a column as streams of bytes. Each stream is the same however the rows were cut into batches."""
    column = getattr(column, "storage", column)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    yield (*path, "valid"), column.is_valid().to_numpy(zero_copy_only=False)
    values = column.drop_null() if column.null_count else column
    kind = values.type
    if not len(values):
        return
    if pa.types.is_struct(kind):
        for place, child in enumerate(values.flatten()):
            yield from _contents(child, (*path, place))
    elif pa.types.is_nested(kind):
        if pa.types.is_map(kind):
            values = values.cast(pa.list_(kind.field(0)))
        yield (*path, "lengths"), pc.list_value_length(values).to_numpy()
        yield from _contents(values.flatten(), (*path, 0))
    elif pa.types.is_boolean(kind):
        yield path, values.to_numpy(zero_copy_only=False)
    elif len(values.buffers()) == 2:
        yield path, values.buffers()[1].slice(values.offset * kind.byte_width, len(values) * kind.byte_width)
    else:
        values = values.cast(pa.large_binary())
        offsets = np.frombuffer(values.buffers()[1], np.int64, len(values) + 1, 8 * values.offset)
        yield (*path, "lengths"), np.diff(offsets)
        yield path, (values.buffers()[2] or b"")[offsets[0] : offsets[-1]]
