"""A table or a query in any database that has an ADBC driver."""

from typing import Any

import pyarrow as pa

from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database
from farout.sources.databases.rows import sorted_snapshot, spool, statement
from farout.sources.request import Request
from farout.sources.storable import storable


def read(database: Database, request: Request) -> Snapshot:
    # Dialects quote names differently, so the table's name goes as the config spells it.
    return sorted_snapshot(fetch(database, statement(request.source, request.source.table), request), request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with database.adbc(read_only=True) as connection, connection.cursor() as cursor:
        return list(cursor.execute(query).fetchall())


def fetch(database: Database, query: str, request: Request) -> Snapshot:
    """Return a query's rows in the order in which they arrive."""
    with database.adbc(read_only=True) as connection, connection.cursor() as cursor:
        return spool_stream(cursor.execute(query).fetch_record_batch(), request)


def spool_stream(stream: pa.RecordBatchReader, request: Request) -> Snapshot:
    stream = storable(stream)
    return spool(stream.schema, stream, request)
