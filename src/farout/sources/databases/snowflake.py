"""A table or a query in Snowflake."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database
from farout.sources.databases.adbc import spool_stream
from farout.sources.databases.rows import only_reading, sorted_snapshot
from farout.sources.request import Request
from farout.sources.storable import DIALECT_KEY, TYPE_KEY

_PRECISION = "adbc.snowflake.sql.client_option.max_timestamp_precision"
_SEMI_STRUCTURED = (b"VARIANT", b"OBJECT", b"ARRAY")
_FINER = "farout.finer"


def read(database: Database, request: Request) -> Snapshot:
    query = only_reading(request.source)
    with session(database) as cursor:
        schema = cursor.execute(f"{query} limit 0").fetch_arrow_table().schema
        # The driver's default of nanoseconds wraps around past 2262, and microseconds may drop digits.
        times = [sql.identifier(field.name) for field in schema if pa.types.is_timestamp(field.type)]
        finer = " or ".join(f"{name} <> date_trunc('microsecond', {name})" for name in times) or "false"
        cursor.execute(f'select source.*, {finer} as "{_FINER}" from ({query}) source')
        fetched = spool_stream(cursor.fetch_record_batch(), request)
    if any(pc.any(column).as_py() for column in _pieces(fetched, _FINER)):
        exact = replace(database, options={_PRECISION: "nanoseconds_error_on_overflow"} | database.options)
        with session(exact) as cursor:
            fetched = spool_stream(cursor.execute(query).fetch_record_batch(), request)
    fields = (_field(field, fetched) for field in fetched.schema if field.name != _FINER)
    return sorted_snapshot(fetched, request, pa.schema(fields))


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with session(database) as cursor:
        return list(cursor.execute(query).fetchall())


@contextmanager
def session(database: Database) -> Iterator[Any]:
    """Open a cursor on which each statement commits by itself."""
    options = {_PRECISION: "microseconds"} | database.options
    location = database.location.removeprefix("snowflake://")
    own = replace(database, location=location, options=options, autocommit=True)
    with own.adbc(read_only=False) as connection, connection.cursor() as cursor:
        yield cursor


def _field(field: pa.Field, fetched: Snapshot) -> pa.Field:
    """Return a column's field without the driver's metadata. Snowflake's integers arrive as decimals."""
    kind, own = field.type, (field.metadata or {}).get(b"logicalType")
    if pa.types.is_decimal(kind) and kind.scale == 0:
        ends = (end for column in _pieces(fetched, field.name) for end in pc.min_max(column).as_py().values())
        kind = pa.int64() if all(-(2**63) <= (end or 0) < 2**63 for end in ends) else kind
    recorded = {TYPE_KEY: own, DIALECT_KEY: "snowflake"} if own in _SEMI_STRUCTURED else None
    return pa.field(field.name, kind, metadata=recorded)


def _pieces(fetched: Snapshot, name: str) -> Iterator[pa.ChunkedArray]:
    return (fetched.read(piece, [name])[0] for piece in fetched.pieces)
