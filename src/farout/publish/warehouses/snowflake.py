"""A table in Snowflake as the target. Rows go up as Parquet files into a staging table, and from there.

The table is altered and never replaced, since a new one would lack its row access and masking policies.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from farout.errors import InputError
from farout.publish.columns import TargetColumn, plain, recorded_type
from farout.publish.separate import Change, Existing
from farout.publish.target import Counts
from farout.publish.warehouses.base import Name, WarehouseTarget, sql_name
from farout.sources.connection import name_parts
from farout.sources.databases import snowflake
from farout.sql import identifier, literal
from farout.stats.types import is_text

_FILE_BYTES = 128 << 20
_SEMI_STRUCTURED = ("VARIANT", "OBJECT", "ARRAY")
_RETYPED = "FAROUT_RETYPED_"
_FORMAT = "type = parquet use_logical_type = true binary_as_text = false"


class Snowflake(WarehouseTarget):
    # An account has several names, so a table of the same full name in any account counts as the source.
    WHEREABOUTS = "select 'any account', current_database(), current_schema()"
    VIEWS = "select table_catalog, table_schema, table_name, view_definition from information_schema.views"

    def parts(self) -> Sequence[str]:
        """A part without quotes means its upper case, as it does in SQL."""
        table = self.settings.table or ""
        return name_parts(re.sub(r'"(?:[^"]|"")*"|([^"]+)', lambda m: m[0].upper() if m[1] else m[0], table))

    def name(self, suffix: str) -> Name:
        if not all(name := super().name(suffix)):
            raise InputError(
                f"Cannot publish to {self.label(suffix)}. Write `table` as database.schema.table."
            )
        return name

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._session() as cursor:
            return list(cursor.execute(query).fetchall())

    def count_by(self, column: str, *, by_day: bool) -> list[tuple[Any, ...]]:
        value = f"cast({identifier(column)} as {'date' if by_day else 'varchar'})"
        return self.rows(f"select {value}, count(*) from {sql_name(self.name(''))} group by 1")

    def describe(self, suffix: str) -> Existing | None:
        self.refuse_source(suffix)
        database, schema, table = name = self.name(suffix)
        with self._session() as cursor:
            found = cursor.execute(
                f"select table_type, comment from {identifier(database)}.information_schema.tables "
                f"where table_schema = {_text(schema)} and table_name = {_text(table)}"
            ).fetchall()
            if not found:
                return None
            if found[0][0] != "BASE TABLE":
                raise InputError(f"{self.label(suffix)} is not a plain table. Publish under another name.")
            columns = [own for own in _described(cursor, sql_name(name)) if not own.startswith(_RETYPED)]
        return Existing(found[0][1] or "", columns)

    def columns(self, schema: pa.Schema) -> Sequence[TargetColumn]:
        return [TargetColumn(field.name, *_types(field)) for field in schema]

    def commit(self, change: Change) -> None:
        name = self.name(change.suffix)
        with self._session() as cursor:
            known = f"{identifier(name[0])}.information_schema.schemata where schema_name = {_text(name[1])}"
            if not cursor.execute(f"select 1 from {known}").fetchall():
                cursor.execute(f"create schema {sql_name(name[:2])}")
            # One name for each target, so that the next publish replaces what a killed one left.
            staging = f"FAROUT_STAGING_{hashlib.sha256(name[2].encode()).hexdigest()[:16].upper()}"
            cursor.execute(f"use schema {sql_name(name[:2])}")
            try:
                self._stage(cursor, change, staging)
                self._switch(cursor, change, sql_name(name), staging)
            finally:
                cursor.execute(f"drop table if exists {staging}")

    def _switch(self, cursor: Any, change: Change, table: str, staging: str) -> None:
        comment = _text(change.comment)
        values = {column.name: _selected(f"C{place}", column) for place, column in enumerate(change.columns)}
        if not change.existing:
            named = ", ".join(f"{value} as {identifier(name)}" for name, value in values.items())
            cursor.execute(f"create table {table} comment = {comment} as select {named} from {staging}")
            return
        retyped = {} if change.same_columns else self._alter(cursor, change, table, staging)
        for name, (temporary, old_type) in retyped.items():
            values[temporary] = values[name]
            values[name] = f"try_cast(cast({values[name]} as varchar) as {old_type})"
        into = f"into {table} ({', '.join(map(identifier, values))})"
        staged = f"select {', '.join(values.values())} from {staging}"
        if patch := change.patch:
            textual = is_text(change.rows.schema.field(patch.by.column).type)
            labels = [label.replace("\\", "\\\\") for label in patch.labels]
            where = patch.by.sql_filter(identifier(patch.by.column or ""), labels, is_text=textual)
            cursor.execute(f"comment on table {table} is {_text(change.unfinished)}")
            with _transaction(cursor):
                cursor.execute(f"delete from {table} where {where}")
                cursor.execute(f"insert {into} {staged}")
        else:
            cursor.execute(f"insert overwrite {into} {staged}")
        for name, (temporary, _) in retyped.items():
            cursor.execute(f"alter table {table} drop column {identifier(name)}")
            cursor.execute(f"alter table {table} rename column {temporary} to {identifier(name)}")
        cursor.execute(f"comment on table {table} is {comment}")

    def _alter(self, cursor: Any, change: Change, table: str, staging: str) -> dict[str, tuple[str, str]]:
        """Add and drop columns. One of another type is added beside the old one, which it later replaces.

        Return the temporary name and the old type of each of those.
        """
        old, staged = _described(cursor, table), _described(cursor, staging).values()
        added = change.added.values.column_names if change.added else []
        new = {
            column.name: column.declared if column.declared in _SEMI_STRUCTURED else own["type"]
            for column, own in zip(change.columns, staged, strict=True)
            if column.name not in added
        }
        leaving = {name.casefold(): name for name in old.keys() - {*new, *added}}
        for name in new.keys() - old.keys():
            if before := leaving.pop(name.casefold(), None):  # only its case differs, so its policy stays
                cursor.execute(
                    f"alter table {table} rename column {identifier(before)} to {identifier(name)}"
                )
                old[name] = old.pop(before)
        changed = [name for name, kind in new.items() if name in old and old[name]["type"] != kind]
        if masked := [name for name in changed if old[name].get("policy name")]:
            raise InputError(
                f"The column {masked[0]!r} of {self.label(change.suffix)} has to change its type, and its "
                "masking policy would be lost. Unset it, run again, and set it anew."
            )
        retyped = {name: (f"{_RETYPED}{os.urandom(4).hex().upper()}", old[name]["type"]) for name in changed}
        additions = {name: kind for name, kind in new.items() if name not in old}
        for name, kind in (additions | {retyped[name][0]: new[name] for name in changed}).items():
            cursor.execute(f"alter table {table} add column {identifier(name)} {kind}")
        for name in leaving.values():
            cursor.execute(f"alter table {table} drop column {identifier(name)}")
        return retyped

    def _stage(self, cursor: Any, change: Change, staging: str) -> None:
        """Load the rows into a staging table with the columns C0, C1 and so on, and check them."""
        places = [f"C{place}" for place in range(len(change.columns))]
        kinds = [
            "varchar" if column.declared in _SEMI_STRUCTURED else column.declared for column in change.columns
        ]
        definitions = ", ".join(map("{} {}".format, places, kinds))
        cursor.execute(f"create or replace transient table {staging} ({definitions})")
        cursor.execute(f"create or replace temporary stage {staging}")
        sent = Counts(change.rows.schema)
        tables = (sent.add(table).rename_columns(places) for table in change.rows.read())
        for path in _files(tables, Path(mkdtemp(dir=change.scratch))):
            cursor.execute(f"put {_text(f'file://{path.as_posix()}')} @{staging} auto_compress = false")
            path.unlink()
        if sent.rows:
            by_name = "match_by_column_name = case_insensitive"
            cursor.execute(f"copy into {staging} from @{staging} file_format = ({_FORMAT}) {by_name}")
        counted = ", ".join(f"count({place})" for place in places)
        [(found, *filled)] = cursor.execute(f"select count(*), {counted} from {staging}").fetchall()
        sent.check(self.label(change.suffix), int(found), list(map(int, filled)))

    @contextmanager
    def _session(self) -> Iterator[Any]:
        # The driver passes a setting that it does not know on to the session.
        location = re.sub(r"(?i)(?<=[?&])timezone=[^&]*&?", "", self.database.location).rstrip("?&")
        location += f"{'&' if '?' in location else '?'}timezone=UTC"
        with snowflake.session(replace(self.database, location=location)) as cursor:
            yield cursor


@contextmanager
def _transaction(cursor: Any) -> Iterator[None]:
    cursor.execute("begin")
    try:
        yield
    except Exception:
        cursor.execute("rollback")
        raise
    cursor.execute("commit")


def _types(field: pa.Field) -> tuple[pa.DataType, str]:
    """Return the type in which a column is sent, and its type in Snowflake."""
    kind = (
        pa.int64()
        if pa.types.is_duration(field.type)
        else plain(getattr(field.type, "storage_type", field.type))
    )
    if pa.types.is_nested(kind):
        return pa.string(), "VARIANT"
    if is_text(kind) and (recorded := recorded_type(field, "snowflake")) in _SEMI_STRUCTURED:
        return pa.string(), str(recorded)
    kind = pa.decimal128(20, 0) if kind == pa.uint64() else kind
    if pa.types.is_integer(kind):
        return pa.int64(), "number(38, 0)"
    if pa.types.is_decimal128(kind):
        return kind, f"number({kind.precision}, {kind.scale})"
    if pa.types.is_floating(kind):
        return pa.float64(), "float"
    if pa.types.is_timestamp(kind):
        sent = pa.timestamp("ns" if kind.unit == "ns" else "us", kind.tz and "UTC")
        return sent, "timestamp_tz" if kind.tz else "timestamp_ntz"
    if pa.types.is_time(kind):
        return pa.time64("us"), "time"
    if "binary" in str(kind):
        return pa.binary(), "binary"
    named = {pa.bool_(): "boolean", pa.date32(): "date"}
    return (kind, named[kind]) if kind in named else (pa.string(), "varchar")


def _selected(place: str, column: TargetColumn) -> str:
    return f"cast(parse_json({place}) as {column.declared})" if column.declared in _SEMI_STRUCTURED else place


def _described(cursor: Any, table: str) -> dict[str, dict[str, Any]]:
    """Return what DESCRIBE TABLE says of each column."""
    return {
        row["name"]: row for row in cursor.execute(f"describe table {table}").fetch_arrow_table().to_pylist()
    }


def _files(tables: Iterator[pa.Table], folder: Path) -> Iterator[Path]:
    """Write tables into Parquet files of a size that Snowflake loads side by side."""
    for number, first in enumerate(tables):
        with pq.ParquetWriter(path := folder / f"{number}.parquet", first.schema) as writer:
            writer.write_table(first)
            while path.stat().st_size < _FILE_BYTES and (table := next(tables, None)) is not None:
                writer.write_table(table)
        yield path


def _text(value: str) -> str:
    """Return a string literal. In Snowflake a backslash starts an escape."""
    return literal(value.replace("\\", "\\\\"))
