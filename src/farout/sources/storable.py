"""Give each column a type that Parquet holds without loss, or refuse it by name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.errors import InputError
from farout.sources.request import batch_rows, check_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation
    from duckdb.sqltypes import DuckDBPyType

TYPE_KEY, DIALECT_KEY = b"farout.type", b"farout.dialect"
"""Field metadata: a column's type in its database, and which kind of database that is."""

# DuckDB casts each of these to text and back without loss.
_AS_TEXT = ("enum", "interval", "bit", "bignum", "time with time zone", "uuid", "geometry", "null")
_HUGE = ("hugeint", "uhugeint")
_DIGITS = 38


def storable(data: Any) -> pa.RecordBatchReader:
    """Return a DuckDB relation, or any Arrow stream, as a stream that Parquet can hold."""
    if type(data).__name__ == "DuckDBPyRelation":
        relation, fields = storable_relation(data)
        return labelled(relation.to_arrow_reader(batch_rows(len(fields))), fields, "duckdb")
    stream = pa.RecordBatchReader.from_stream(data)
    check_names(stream.schema.names, "The table")
    schema = pa.schema(map(_storable_field, stream.schema), stream.schema.metadata)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in stream:
            columns = [_converted(column, field) for column, field in zip(batch.columns, schema, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    return stream if schema.equals(stream.schema) else pa.RecordBatchReader.from_batches(schema, batches())


def storable_relation(relation: DuckDBPyRelation) -> tuple[DuckDBPyRelation, dict[str, str]]:
    """Return the relation in types that Parquet holds, and each column's own type."""
    check_names(relation.columns, "The table")
    own = dict(zip(relation.columns, relation.types, strict=True))
    stored = {name: _stored_type(kind, name) for name, kind in own.items()}
    places = {name: f"#{place}" for place, name in enumerate(own, 1)}
    # A sum of integers is a HUGEINT, and should stay a number wherever it fits a DECIMAL.
    if huge := [name for name, kind in own.items() if kind.id in _HUGE]:
        longest = ", ".join(f"max(length(ltrim({places[name]}::varchar, '-')))" for name in huge)
        for name, digits in zip(huge, relation.aggregate(longest).fetchall()[0], strict=True):
            stored[name] = f"DECIMAL({_DIGITS}, 0)" if (digits or 0) <= _DIGITS else "VARCHAR"
    if any(stored[name] != str(kind) for name, kind in own.items()):
        casts = (f"{places[name]}::{kind} as {sql.identifier(name)}" for name, kind in stored.items())
        relation = relation.project(", ".join(casts))
    return relation, {name: str(kind) for name, kind in own.items()}


def labelled(stream: pa.RecordBatchReader, types: dict[str, str], dialect: str) -> pa.RecordBatchReader:
    """Return the stream with the names in `types`, and each database type as field metadata."""
    schema = pa.schema(
        pa.field(name, field.type, metadata={TYPE_KEY: kind, DIALECT_KEY: dialect})
        for (name, kind), field in zip(types.items(), stream.schema, strict=True)
    )
    batches = (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in stream)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _stored_type(kind: DuckDBPyType, column: str) -> str:
    if kind.id in (*_AS_TEXT, *_HUGE):
        return "VARCHAR"
    if kind.id in ("union", "variant"):
        raise _unstorable(column, kind)
    if kind.id == "timestamp_s":
        return "TIMESTAMP_MS"
    if kind.id not in ("list", "array", "map", "struct"):
        return str(kind)
    inner = {name: _stored_type(child, column) for name, child in kind.children if not isinstance(child, int)}  # type: ignore[arg-type]
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{sql.identifier(name)} {child}' for name, child in inner.items())})"
    # Parquet cannot give back a list of fixed size that is null.
    return f"MAP({inner['key']}, {inner['value']})" if kind.id == "map" else f"{inner['child']}[]"


def _storable_field(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_interval(kind):
        return pa.field(field.name, pa.string(), metadata={TYPE_KEY: "INTERVAL", DIALECT_KEY: "duckdb"})
    if pa.types.is_run_end_encoded(kind):
        return _storable_field(field.with_type(kind.value_type))
    if not _parquet_holds(kind):
        raise _unstorable(field.name, kind)
    return field


def _parquet_holds(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_interval(kind) or pa.types.is_union(kind) or kind == pa.struct([]):
        return False
    return all(_parquet_holds(kind.field(index).type) for index in range(kind.num_fields))


def _converted(column: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    return (
        _interval_text(column, field.name) if pa.types.is_interval(column.type) else column.cast(field.type)
    )


def _interval_text(column: pa.Array, name: str) -> pa.Array:
    """Return intervals as text that DuckDB and PostgreSQL both read. That stops at microseconds."""
    layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
    parts = np.frombuffer(column.buffers()[1], layout, len(column), layout.itemsize * column.offset)
    missing = column.is_null().to_numpy(zero_copy_only=False)
    microseconds, rest = np.divmod(parts["nanoseconds"], 1000)
    if rest[~missing].any():
        raise _unstorable(name, "interval with nanoseconds")
    months, days, time = (
        pa.array(np.ascontiguousarray(values), mask=missing).cast(pa.string())
        for values in (parts["months"], parts["days"], microseconds)
    )
    return pc.binary_join_element_wise(months, "months", days, "days", time, "microseconds", " ")


def _unstorable(column: str, kind: object) -> InputError:
    return InputError(
        f"The column {column!r} has the type {kind}, which a run cannot store without loss. "
        "Cast it or leave it out, in a `query` if the source is a database."
    )
