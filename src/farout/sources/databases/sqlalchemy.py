"""A table or a query in any database that has a SQLAlchemy dialect, such as SQL Server or Trino."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, SQLAlchemyError

from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.sources.connection import Database, name_parts
from farout.sources.databases.rows import sorted_snapshot, spool, statement
from farout.sources.request import Request, batch_rows, check_names

_INSTALL = {
    "mysql+pymysql": "'farout[mysql]'",
    "mssql+pyodbc": "pyodbc",
    "trino+rest": "trino",
    "redshift+psycopg2": "sqlalchemy-redshift psycopg2-binary",
    "databricks+databricks": "databricks-sqlalchemy",
    "oracle+oracledb": "oracledb",
}
"""What to give pip for each dialect with its default driver."""
_DIGITS = 38


def read(database: Database, request: Request) -> Snapshot:
    source, folder = request.source, Path(mkdtemp(dir=request.work.scratch))
    with connect(database) as connection:
        result = run(connection, statement(source, source.table and table_name(connection, source.table)))
        check_names(names := list(result.keys()), "The query")
        # The driver tells no types, so batches wait on disk until every value has been seen.
        schemas = [pa.schema((name, pa.null()) for name in names)]
        for number, batch in enumerate(result.partitions(batch_rows(len(names)))):
            table = pa.table(list(map(_column, names, zip(*batch, strict=True))), names)
            schemas.append(table.schema)
            with pa.ipc.new_file(str(folder / str(number)), table.schema) as writer:
                writer.write_table(table)
    schema = pa.schema(map(_final, pa.unify_schemas(schemas, promote_options="permissive")))
    tables = (pa.ipc.open_file(str(folder / str(n))).read_all().cast(schema) for n in range(len(schemas) - 1))
    batches = (batch for table in tables for batch in table.to_batches())
    return sorted_snapshot(spool(schema, batches, request), request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with connect(database) as connection:
        return list(map(tuple, run(connection, query)))


@contextmanager
def connect(database: Database) -> Iterator[sqlalchemy.Connection]:
    """Open a connection whose work is rolled back unless it is committed. `options` join the URL's own."""
    with database.explained(SQLAlchemyError):
        url = sqlalchemy.make_url(database.location).update_query_dict(database.options)
        try:
            engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        except (NoSuchModuleError, ImportError) as error:
            known = (own for name, own in _INSTALL.items() if url.drivername in (name, name.split("+")[0]))
            package = next(known, None)
            advice = (
                f"Run: pip install {package}" if package else "Install its SQLAlchemy dialect and driver."
            )
            raise InputError(
                f"The database {database.label} has no driver here ({error}). {advice}"
            ) from None
    with database.explained(SQLAlchemyError), database.explained(engine.dialect.loaded_dbapi.Error):
        try:
            connection = engine.connect()
            try:
                yield connection
            except BaseException:
                connection.invalidate()  # closing in good order would first fetch the remaining rows
                raise
            finally:
                connection.close()
        except DBAPIError as error:
            # SQLAlchemy's own message adds the statement, which may hold rows.
            raise error.orig or error from None


def run(connection: sqlalchemy.Connection, query: str) -> sqlalchemy.CursorResult[Any]:
    """Send a statement as it is written, and stream its rows where the driver can."""
    return connection.exec_driver_sql(
        query, execution_options={"no_parameters": True, "stream_results": True}
    )


def table_name(connection: sqlalchemy.Connection, table: str) -> str:
    """Return a name with those parts quoted that the dialect would otherwise misread."""
    return ".".join(map(connection.dialect.identifier_preparer.quote, name_parts(table)))


def _column(name: str, values: Sequence[Any]) -> pa.Array:
    first = next((value for value in values if value is not None), None)
    if isinstance(first, UUID | dict):
        write = str if isinstance(first, UUID) else lambda value: json.dumps(value, default=str)
        values = [None if value is None else write(value) for value in values]
    try:
        if isinstance(first, datetime) and first.tzinfo:
            return pa.array(values, pa.timestamp("us", "UTC"))
        try:
            return pa.array(values)
        except OverflowError:
            return pa.array([None if value is None else Decimal(value) for value in values])
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"Cannot store the column {name!r}: {error}. Cast it in a `query`.") from None


def _final(field: pa.Field) -> pa.Field:
    """Give a decimal the same width on every run, whatever the largest value."""
    if pa.types.is_decimal(field.type) and field.type.precision <= _DIGITS:
        return field.with_type(pa.decimal128(_DIGITS, field.type.scale))
    return field
