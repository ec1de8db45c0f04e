"""A table or a query in a DuckDB file, which is opened read-only."""

from functools import partial
from typing import Any

from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.sources.connection import Database
from farout.sources.databases.rows import ordered_snapshot, sort_order, statement
from farout.sources.request import Request, batch_rows
from farout.sources.storable import labelled, storable_relation
from farout.sources.waiting import Waiter


def read(database: Database, request: Request) -> Snapshot:
    scratch = request.work.scratch
    with database.duckdb(read_only=True, scratch=scratch, memory=request.duckdb_memory) as connection:
        connection.execute(f"set threads = {request.work.threads}")
        return read_query(connection, statement(request.source), request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with database.duckdb(read_only=True) as connection:
        return connection.sql(query).fetchall()


def read_query(connection: Any, query: str, request: Request) -> Snapshot:
    # A read-only database does not stop COPY from writing a file.
    if [parsed.type.name for parsed in connection.extract_statements(query)] != ["SELECT"]:
        raise InputError("`query` must be one SELECT statement. farout never writes to a source.")
    own = connection.sql(query)
    relation, types = storable_relation(own)
    # Under a collation such as NOCASE, different strings tie, and their order would be left to chance.
    order = [
        f"#{place}" + (' collate "binary"' if str(relation.types[place - 1]) == "VARCHAR" else "")
        for place in sort_order(own.columns, request.key)
    ]
    begin = partial(relation.order(", ".join(order)).to_arrow_reader, batch_rows(len(types)))
    stream = labelled(Waiter().stream(begin, connection.interrupt), types, "duckdb")
    return ordered_snapshot(stream.schema, stream, request)
