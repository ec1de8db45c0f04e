"""A table or a query in MySQL or MariaDB, from one read-only transaction.

The server joins each row into one line of CSV, which Arrow parses. That is several times quicker than the
driver's way of making a Python object of each value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyarrow import csv

from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.sources.connection import LOCK_SECONDS, Database, name_parts
from farout.sources.databases import sqlalchemy
from farout.sources.databases.rows import sorted_snapshot, spool, statement
from farout.sources.request import Request, batch_rows, check_names
from farout.sources.storable import DIALECT_KEY, TYPE_KEY

_TEXT = """concat('"', replace(cast(convert({0} using utf8mb4) as binary), '"', '""'), '"')"""
_BYTES = """concat('"', replace(cast({0} as binary), '"', '""'), '"')"""
_INTEGERS = (pa.int64(), pa.uint64())
# By the protocol's type code: SQL for a value's text, and the types to try in turn before text.
_TYPES: dict[int, tuple[str, tuple[pa.DataType, ...]]] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), ("{0}", _INTEGERS)),
    16: ("{0} + 0", _INTEGERS),  # BIT
    4: ("{0} + 0e0", (pa.float32(),)),  # FLOAT, whose own text has six digits
    5: ("{0}", (pa.float64(),)),
    # TIMESTAMP, whose own text is in the session's zone
    7: ("if({0} = 0, 'zero', cast(unix_timestamp({0}) * 1000000 as signed))", (pa.timestamp("us", "UTC"),)),
    10: ("{0}", (pa.date32(),)),
    11: ("{0}", (pa.time64("us"),)),
    12: ("{0}", (pa.timestamp("us"),)),
}
_DECIMALS, _GEOMETRY, _DIGITS = (0, 246), 255, 38


@dataclass(frozen=True)
class _Column:
    name: str
    text: str
    """SQL for its value in a line."""
    types: tuple[pa.DataType, ...]
    """The first is the one in use."""
    declared: str | None

    @property
    def field(self) -> pa.Field:
        recorded = {TYPE_KEY: self.declared, DIALECT_KEY: "mysql"} if self.declared else None
        return pa.field(self.name, self.types[0], metadata=recorded)

    def widened(self) -> _Column:
        """Return the column in its next type. Text holds what no other can, such as the date 0000-00-00."""
        if len(self.types) > 1:
            return replace(self, types=self.types[1:])
        return replace(self, text=_TEXT.format(quoted(self.name)), types=(pa.string(),))


class _Misfit(Exception):
    """A value does not fit the type of the column at `args[0]`."""


def read(database: Database, request: Request) -> Snapshot:
    source = request.source
    table = source.table and ".".join(map(quoted, name_parts(source.table.replace("`", '"'))))
    query = statement(source, table)
    with session(database) as connection:
        columns = _describe(connection, query, table)
        while True:
            schema = pa.schema(column.field for column in columns)
            try:
                fetched = spool(schema, _fetch(connection, query, columns), request)
                break
            except _Misfit as misfit:
                columns[misfit.args[0]] = columns[misfit.args[0]].widened()
    return sorted_snapshot(fetched, request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with session(database) as connection:
        return list(map(tuple, sqlalchemy.run(connection, query)))


@contextmanager
def session(database: Database, *, read_only: bool = True) -> Iterator[Any]:
    """Open a SQLAlchemy connection, through PyMySQL unless the URL names another driver."""
    location = re.sub(r"^(mysql|mariadb)://", "mysql+pymysql://", database.location, flags=re.IGNORECASE)
    with sqlalchemy.connect(replace(database, location=location)) as connection:
        sqlalchemy.run(connection, f"set session lock_wait_timeout = {LOCK_SECONDS}")
        if read_only:
            sqlalchemy.run(connection, "set session transaction read only")
            sqlalchemy.run(connection, "start transaction with consistent snapshot")
        yield connection


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _describe(connection: Any, query: str, table: str | None) -> list[_Column]:
    nothing = f"(select * from ({query}) source limit 0)"
    with sqlalchemy.run(connection, nothing) as result:
        described: list[Any] = list(result.cursor.description)
    check_names(names := [entry[0] for entry in described], "The query")
    # Text and bytes share their type codes. A row of nulls in the query's types tells them apart.
    asked = ", ".join(f"charset(nulls.{quoted(name)})" for name in names)
    probe = f"select {asked} from (select 1) one left join {nothing} nulls on true"
    [charsets] = sqlalchemy.run(connection, probe).all()
    shown: Any = sqlalchemy.run(connection, f"show columns from {table}").all() if table else []
    declared = {name: kind.decode() if isinstance(kind, bytes) else kind for name, kind, *_ in shown}
    return [
        _Column(name, *_reading(quoted(name), code, scale, charset), declared.get(name))
        for (name, code, _, _, _, scale, _), charset in zip(described, charsets, strict=True)
    ]


def _reading(column: str, code: int, scale: int, charset: str) -> tuple[str, tuple[pa.DataType, ...]]:
    if code in _DECIMALS:
        return column, (pa.decimal128(_DIGITS, min(scale, _DIGITS)),)
    if code in _TYPES:
        return _TYPES[code][0].format(column), _TYPES[code][1]
    if code == _GEOMETRY or (charset == "binary" and code >= 249):  # below 249 are JSON, ENUM and SET
        return _BYTES.format(column), (pa.binary(),)
    return _TEXT.format(column), (pa.string(),)


def _fetch(connection: Any, query: str, columns: Sequence[_Column]) -> Iterator[pa.RecordBatch]:
    # A quoted empty field is empty text, and a bare one NULL. The first field keeps a line from being blank.
    fields = "".join(f", ',', if({quoted(column.name)} is null, '', {column.text})" for column in columns)
    select = f"select concat(cast('0' as binary){fields}) from ({query}) source"
    with sqlalchemy.run(connection, select) as result:
        for batch in result.partitions(batch_rows(len(columns))):
            lines = [line for (line,) in batch]
            if None in lines:
                raise InputError("A row is longer than the server's max_allowed_packet. Raise that setting.")
            yield from _parsed(b"\n".join(lines), columns).to_batches()


def _parsed(text: bytes, columns: Sequence[_Column]) -> pa.Table:
    schema, places = pa.schema(column.field for column in columns), list(map(str, range(len(columns))))
    sent = [pa.int64() if getattr(kind, "tz", None) else kind for kind in schema.types]
    converting = csv.ConvertOptions(
        column_types=dict(zip(places, sent, strict=True)),
        include_columns=places,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    reading = csv.ReadOptions(column_names=["first", *places], block_size=len(text) + 1)
    try:
        table = csv.read_csv(
            pa.py_buffer(text), reading, csv.ParseOptions(newlines_in_values=True), converting
        )
    except pa.ArrowInvalid as error:
        place = re.search(r"column #(\d+)", str(error))
        if place is None or pa.types.is_string(sent[int(place[1]) - 1]):
            raise
        raise _Misfit(int(place[1]) - 1) from None
    return table.rename_columns(schema.names).cast(schema)
