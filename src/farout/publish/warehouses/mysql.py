"""A table in MySQL or MariaDB as the target.

While its columns stay the same, its rows are replaced in one transaction. Otherwise a new table, with the
same indexes, is filled and takes its name.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.errors import InputError
from farout.publish.columns import TargetColumn, plain, recorded_type
from farout.publish.separate import Change, Existing
from farout.publish.target import Counts
from farout.publish.warehouses.base import Name, WarehouseTarget, sql_name
from farout.sources.connection import name_parts
from farout.sources.databases import mysql, sqlalchemy
from farout.sql import identifier, literal
from farout.stats.types import is_text

Run = Callable[[str], Any]

_STATEMENT_BYTES = 1 << 20
_INTEGERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}
# A source's own type is kept if it matches the pattern for the type that would be chosen here.
_KEPT = {
    "longtext": r"(var)?char\(\d+\)|(tiny|medium)?text|json",
    "longblob": r"(var)?binary\(\d+\)|(tiny|medium)?blob",
    "bigint": r"(tiny|small|medium|big)?int(\(\d+\))?( unsigned)?",
    "decimal": r"decimal\(\d+,\d+\)",
    "datetime": r"(datetime|timestamp)(\(\d\))?",
}


class MySQL(WarehouseTarget):
    WHEREABOUTS = "select concat(@@hostname, ':', @@port, @@datadir), database()"
    VIEWS = "select table_schema, table_name, view_definition from information_schema.views"

    def parts(self) -> Sequence[str]:
        return name_parts((self.settings.table or "").replace("`", '"'))

    def name(self, suffix: str) -> Name:
        if len(name := super().name(suffix)) != 2 or not name[0]:
            raise InputError(f"Cannot publish to {self.label(suffix)}. Write `table` as database.table.")
        return name

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._session() as run:
            return list(map(tuple, run(query)))

    def count_by(self, column: str, *, by_day: bool) -> list[tuple[Any, ...]]:
        value = f"date({identifier(column)})" if by_day else f"cast({identifier(column)} as binary)"
        return self.rows(f"select {value}, count(*) from {sql_name(self.name(''))} group by 1")

    def describe(self, suffix: str) -> Existing | None:
        self.refuse_source(suffix)
        database, table = map(literal, self.name(suffix))
        this = f"where table_schema = {database} and table_name = {table}"
        with self._session() as run:
            found = run(
                f"select table_type, engine, table_comment from information_schema.tables {this}"
            ).all()
            columns = run(
                "select column_name, generation_expression <> '', "
                "column_default <> 'NULL' or extra like '%auto_increment%' "
                f"from information_schema.columns {this} order by ordinal_position"
            ).all()
        if not found:
            return None
        if tuple(found[0][:2]) != ("BASE TABLE", "InnoDB"):
            raise InputError(f"{self.label(suffix)} is not an InnoDB table. Publish under another name.")
        computed = {name: bool(generated) for name, generated, filled in columns if generated or filled}
        return Existing(found[0][2], [name for name, *_ in columns], computed)

    def columns(self, schema: pa.Schema) -> Sequence[TargetColumn]:
        columns = []
        for field in schema:
            sent, declared = _types(field.type)
            recorded, kept = recorded_type(field, "mysql") or "", _KEPT.get(declared.partition("(")[0])
            columns.append(
                TargetColumn(
                    field.name, sent, recorded if kept and re.fullmatch(kept, recorded) else declared
                )
            )
        return columns

    def commit(self, change: Change) -> None:
        name = self.name(change.suffix)
        with self._session() as run:
            if change.same_columns:
                self._replace_rows(run, change, sql_name(name))
            else:
                self._replace_table(run, change, name)

    def _replace_rows(self, run: Run, change: Change, table: str) -> None:
        where = "true"
        if patch := change.patch:
            column = identifier(patch.by.column or "")
            textual = is_text(change.rows.schema.field(patch.by.column).type)
            # As bytes, since most collations take `a` and `A ` for one value.
            value = f"cast({column} as binary)" if textual else column
            where = patch.by.sql_filter(value, patch.labels, is_text=textual)
            run(f"alter table {table} comment = {literal(change.unfinished)}")
        run("start transaction")
        run(f"delete from {table} where {where}")
        self._insert(run, change, table, where)
        # ALTER TABLE commits the rows, and then itself.
        run(f"alter table {table} comment = {literal(change.comment)}")

    def _replace_table(self, run: Run, change: Change, name: Name) -> None:
        digest = hashlib.sha256(name[1].encode()).hexdigest()[:16]
        table, new, old = (
            sql_name((name[0], own)) for own in (name[1], f"_farout_new_{digest}", f"_farout_old_{digest}")
        )
        added = change.added.values.column_names if change.added else []
        own = (column for column in change.columns if column.name not in added)
        definitions = {column.name: f"{identifier(column.name)} {column.declared} null" for column in own}
        if not run(f"select 1 from information_schema.schemata where schema_name = {literal(name[0])}").all():
            run(f"create database {identifier(name[0])} character set utf8mb4")
        run(f"drop table if exists {new}, {old}")
        if change.existing:
            self._refuse_dependents(run, change.suffix, name)
            run(f"create table {new} like {table}")
            generated = [name for name, always in change.existing.computed.items() if always]
            before = [name for name in change.existing.columns if name not in (*added, *generated)]
            run(f"alter table {new} {', '.join(_alterations(before, definitions))}")
        else:
            run(f"create table {new} ({', '.join(definitions.values())}) engine InnoDB character set utf8mb4")
        self._insert(run, change, new, "true")
        run(f"alter table {new} comment = {literal(change.comment)}")
        run(f"rename table {f'{table} to {old}, ' if change.existing else ''}{new} to {table}")
        run(f"drop table if exists {old}")

    def _refuse_dependents(self, run: Run, suffix: str, name: Name) -> None:
        """Refuse to replace a table whose triggers or foreign keys would go with the old one."""
        this = f"({', '.join(map(literal, name))})"
        found = run(
            "select trigger_name from information_schema.triggers "
            f"where (event_object_schema, event_object_table) = {this} union all "
            "select constraint_name from information_schema.referential_constraints "
            f"where (constraint_schema, table_name) = {this} "
            f"or (unique_constraint_schema, referenced_table_name) = {this}"
        ).all()
        if found:
            raise InputError(
                f"The columns of {self.label(suffix)} have to change, and the trigger or foreign key "
                f"{found[0][0]!r} would be lost. Drop it, run again, and create it anew."
            )

    def _insert(self, run: Run, change: Change, table: str, where: str) -> None:
        added = change.added.values.column_names if change.added else []
        sent = Counts(pa.schema(field for field in change.rows.schema if field.name not in added))
        for rows in _inserts(change):
            sent.add(rows.select(sent.names))
            for values in _value_lists(rows):
                run(f"insert into {table} ({', '.join(map(identifier, rows.column_names))}) values {values}")
                # Even in strict mode, rounding a number is only a note.
                if notes := run("show warnings limit 1").all():
                    raise InputError(
                        f"{self.label(change.suffix)} would change a value: {notes[0][2]}. Widen the column."
                    )
        counted = ", ".join(f"count({identifier(name)})" for name in sent.names)
        [(found, *filled)] = run(f"select count(*), {counted} from {table} where {where}").all()
        sent.check(self.label(change.suffix), found, filled)

    @contextmanager
    def _session(self) -> Iterator[Run]:
        """Yield a function that runs a statement, in which quoting is as standard SQL has it."""
        with mysql.session(self.database, read_only=False) as connection:
            run = partial(sqlalchemy.run, connection)
            run("set sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES', time_zone = '+00:00'")
            yield run


def _types(kind: pa.DataType) -> tuple[pa.DataType, str]:
    """Return the type in which a column is sent, and its type in MySQL."""
    kind = pa.int64() if pa.types.is_duration(kind) else plain(getattr(kind, "storage_type", kind))
    if pa.types.is_integer(kind):
        return kind, _INTEGERS[kind.bit_width] + " unsigned" * pa.types.is_unsigned_integer(kind)
    if pa.types.is_floating(kind):
        return pa.float64(), "float" if kind == pa.float32() else "double"
    if pa.types.is_decimal(kind) and kind.precision <= 65 and 0 <= kind.scale <= 30:
        return kind, f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us"), "datetime(6)"
    if pa.types.is_time(kind):
        return pa.time64("us"), "time(6)"
    if pa.types.is_nested(kind):
        return pa.string(), "json"
    if "binary" in str(kind):
        return pa.binary(), "longblob"
    named = {pa.bool_(): "boolean", pa.date32(): "date"}
    return (kind, named[kind]) if kind in named else (pa.string(), "longtext")


def _alterations(old: Sequence[str], definitions: dict[str, str]) -> Iterator[str]:
    yield from (f"drop column {identifier(name)}" for name in old if name not in definitions)
    position = "first"
    for name, definition in definitions.items():
        yield f"{'modify' if name in old else 'add'} column {definition} {position}"
        position = f"after {identifier(name)}"


def _inserts(change: Change) -> Iterator[pa.Table]:
    """Yield the rows. New ones come without the columns that a user added, which so get their defaults."""
    for rows in change.rows.read():
        if change.added:
            is_new = change.added.old_rows(rows).is_null()
            yield rows.filter(is_new).drop_columns(change.added.values.column_names)
            rows = rows.filter(pc.invert(is_new))
        yield rows


def _value_lists(table: pa.Table) -> Iterator[str]:
    """Yield the rows as SQL, `(1,'a'),(2,'b')`, in lengths that any server takes."""
    if not table.num_rows:
        return
    fields = pc.binary_join_element_wise(*map(_literals, table.column_names, table.columns), ",")
    lengths = np.cumsum(pc.binary_length(fields).to_numpy() + 3)
    starts = [0, *(np.flatnonzero(np.diff(lengths // _STATEMENT_BYTES)) + 1).tolist(), table.num_rows]
    for start, end in pairwise(starts):
        yield f"({'),('.join(fields[start:end].to_pylist())})"


def _literals(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if pa.types.is_floating(kind) and pc.all(pc.is_finite(values)).as_py() is False:
        raise InputError(
            f"The column {name!r} holds NaN or infinity, which MySQL does not. Make them NULL in the source."
        )
    if pa.types.is_binary(kind):
        return pa.chunked_array([["null" if v is None else f"x'{v.hex()}'" for v in values.to_pylist()]])
    text = values.cast(pa.string())
    if pa.types.is_string(kind) or pa.types.is_temporal(kind):
        text = pc.binary_join_element_wise("'", pc.replace_substring(text, "'", "''"), "'", "")
    return text.fill_null("null")
