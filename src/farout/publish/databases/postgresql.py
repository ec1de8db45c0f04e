"""A table in PostgreSQL as the target."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from farout.errors import InputError
from farout.publish.columns import TargetColumn, plain, recorded_type
from farout.publish.databases import postgresql_guards as guards
from farout.publish.databases.base import DatabaseTarget
from farout.publish.databases.session import Name, Session, Types
from farout.publish.mark import Mark
from farout.publish.places import source_database
from farout.sources.databases.rows import statement
from farout.sql import identifier, literal

LOCK_TIMEOUT = "60s"
_NAME_BYTES = 63
# What `format_type` gives, such as `timestamp(3) with time zone[]` or `shop."Mood"`.
_TYPE_NAME = re.compile(r'(?:[\w .]|"[^"]*")+(?:\([\w,-]+\))?[a-z ]*(?:\[\])*')

_VIEWS = """
select attname::text, ev_class::regclass::text from pg_depend
join pg_rewrite on classid = 'pg_rewrite'::regclass and objid = pg_rewrite.oid
join pg_attribute on attrelid = refobjid and attnum = refobjsubid
where refobjid = to_regclass({})
"""
_TYPES = """
select attname::text, format_type(atttypid, atttypmod) from pg_attribute
where attrelid = to_regclass({}) and attnum > 0 and not attisdropped order by attnum
"""
_NOT_NULL = "select attname::text from pg_attribute where attrelid = to_regclass({}) and attnotnull"
_CONVERT = "alter {column} type {kind} using {column}::text::{kind}"
# The driver cannot return to a savepoint, so the server catches the error.
_IF_POSSIBLE = """
begin alter table {table} {changes};
exception when data_exception or integrity_constraint_violation or syntax_error_or_access_rule_violation
then null; end
"""
_DEFERRED_KEYS = "select 1 from pg_constraint where confrelid = to_regclass({}) and condeferrable"
_COMPUTED = """
select attname::text, attgenerated <> '' from pg_attribute
where attrelid = to_regclass({}) and (atthasdef or attidentity <> '') and not attisdropped
"""
# PostgreSQL refuses to delete from a replicated table whose rows it has no way to name.
_WITHOUT_IDENTITY = """
select c.oid::regclass::text from pg_class c where c.oid in ({}) and relkind = 'r' and relreplident = 'd'
and not exists (select from pg_index where indrelid = c.oid and indisprimary)
and exists (select from pg_publication where pubdelete)
and exists (
    select from pg_publication_tables where (schemaname, tablename) in (
        select nspname, relname from pg_class p join pg_namespace n on n.oid = relnamespace
        where p.oid in ({})
    )
)
"""
_LARGE_WITHOUT_INDEX = """
select 1 from pg_attribute where attrelid = to_regclass({0}) and attname = {1}
and pg_relation_size(attrelid) > 8e6
and not exists (select from pg_index where indrelid = attrelid and indkey[0] = attnum)
"""
# The server's counts of changed rows, with this transaction's. TRUNCATE gives a table a new file instead.
_STAMP = """
select string_agg(concat_ws(':', pg_relation_filenode(oid),
    pg_stat_get_tuples_inserted(oid) + pg_stat_get_xact_tuples_inserted(oid),
    pg_stat_get_tuples_updated(oid) + pg_stat_get_xact_tuples_updated(oid),
    pg_stat_get_tuples_deleted(oid) + pg_stat_get_xact_tuples_deleted(oid)), ',' order by oid)
from pg_class where oid in ({}) and current_setting('track_counts')::boolean
"""


class PostgreSQL(DatabaseTarget):
    def inspect(self) -> list[Mark | None]:
        with self.session() as session:
            self._refuse_source(session)
            return [self.mark_of(session, suffix) for suffix in self.suffixes]

    @contextmanager
    def session(self, scratch: Path | None = None, memory: int = 0) -> Iterator[_Session]:
        with (
            self.database.adbc(read_only=not scratch, builtin_types=True) as connection,
            connection.cursor() as cursor,
        ):
            session = _Session(cursor)
            session.execute("set local standard_conforming_strings = on")
            session.execute("set local datestyle = 'ISO'")
            session.execute(f"set local lock_timeout = '{LOCK_TIMEOUT}'")
            if not scratch:
                yield session
                return
            with guards.changing_only(session.query, [self.name(suffix) for suffix in self.suffixes]):
                yield session
                session.execute("set constraints all immediate")  # deferred triggers run now
            session.execute("discard temp")  # a pooler would hand them to its next client
            connection.commit()

    def _refuse_source(self, session: _Session) -> None:
        """Refuse a table that the source reads. One that is not farout's must be shown not to be read."""
        source = source_database(self.job)
        families = {suffix: guards.family(session.query, self.name(suffix)) for suffix in self.suffixes}
        if source is None or source.driver != "postgresql" or not any(families.values()):
            return
        with source.adbc(read_only=True, builtin_types=True) as connection, connection.cursor() as cursor:
            cursor.adbc_statement.set_options(**{"adbc.postgresql.use_copy": False})  # COPY cannot explain
            query = _Session(cursor).query
            same = guards.same_database(query, session.query)
            taken = [s for s in self.suffixes if families[s] and self.mark_of(session, s) is None]
            if not (same or taken):
                return
            reads = guards.source_reads(query, statement(self.job.table.source))
        for suffix, family in families.items():
            if same and family & reads.tables:
                raise self.is_the_source(suffix)
            if reads.remote and suffix in taken:
                raise InputError(
                    f"Cannot take over {self.label(suffix)}: the source reads through another connection, "
                    "and may read that table. Drop it yourself if it is not needed, or choose another name."
                )


@dataclass(frozen=True)
class _Session(Session):
    cursor: Any
    INSERT = "insert into {table} ({names}) overriding system value"

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        self.cursor.execute(statement)
        return list(self.cursor.fetchall())

    def execute(self, statement: str) -> None:
        self.cursor.execute(statement)

    def attempt(self, statement: str) -> list[tuple[Any, ...]] | None:
        from adbc_driver_manager import DatabaseError

        try:
            return self.query(statement)
        except DatabaseError as error:
            if not (error.sqlstate or "").startswith(("22", "42")):  # bad data, or no such cast
                raise
            return None

    def about(self, query: str, table: Name) -> list[tuple[Any, ...]]:
        return self.query(query.format(literal(str(table))))

    def comment(self, table: Name) -> str | None:
        for part in table.parts:
            _check_length(part)
        query = (
            "select relkind::text, obj_description(oid, 'pg_class') from pg_class where oid = to_regclass({})"
        )
        for kind, comment in self.about(query, table):
            if kind not in ("r", "p"):
                raise InputError(f"{'.'.join(table.parts)} is not a table. Publish under another name.")
            guards.refuse_dependents(self.query, table)
            return str(comment or "")
        return None

    def types(self, table: Name) -> Types:
        return dict(self.about(_TYPES, table))

    def columns(self, schema: pa.Schema) -> list[TargetColumn]:
        recorded = [recorded_type(field, "postgresql") for field in schema]
        known = {kind for kind in set(recorded) if kind and self._has_type(kind)}
        columns = []
        for field, kind in zip(schema, recorded, strict=True):
            _check_length(field.name)
            sent, declared = _mapped(field.type)
            columns.append(TargetColumn(field.name, sent, kind if kind in known else declared))
        return columns

    def load(self, temporary: str, table: pa.Table, *, create: bool) -> None:
        self.cursor.adbc_ingest(temporary, table, "create" if create else "append", temporary=True)

    def prepare(self, table: Name) -> None:
        schema = "".join(map(identifier, table.parts[-2:-1]))
        if self.comment(table) is not None:
            self.execute(f"lock table {table} in exclusive mode")  # readers go on
            self._allow_replicated_deletes(table)
        # `if not exists` would need the right to create schemas even where this one exists.
        elif schema and self.query(f"select to_regnamespace({literal(schema)}) is null") == [(True,)]:
            self.execute(f"create schema {schema}")
        self.execute("set constraints all deferred")

    def pinned(self, table: Name) -> dict[str, str]:
        return {column: f"the view {view}" for column, view in self.about(_VIEWS, table)}

    def alter_before_delete(self, table: Name, old: Types, new: Types) -> Types:
        # A delete queues the checks of deferred foreign keys, and no table can be altered while they wait.
        retyped = {name for name in old.keys() & new.keys() if old[name] != new[name]}
        required = [name for (name,) in self.about(_NOT_NULL, table) if name in retyped]
        # Retyping blanks a column. One that is NOT NULL is converted, or else retyped once it is empty.
        early = new | {name: old[name] for name in required}
        if early != old:
            self.alter(table, old, early)
        if not required:
            return early
        casts = (_CONVERT.format(column=identifier(name), kind=new[name]) for name in required)
        self.execute(f"do {literal(_IF_POSSIBLE.format(table=table, changes=', '.join(casts)))}")
        if self.types(table) == new:
            return new
        if self.about(_DEFERRED_KEYS, table):
            raise InputError(
                f"Cannot publish to {'.'.join(table.parts)}: its NOT NULL column {required[0]!r} is now "
                f"{new[required[0]]}, which its old values or its constraints do not fit, and a deferrable "
                "foreign key refers to the table. Drop that key, run again, and create it anew."
            )
        return early

    def alter(self, table: Name, old: Types, new: Types) -> None:
        changes = [f"drop {identifier(name)}" for name in old if name not in new]
        for name, kind in new.items():
            if name not in old:
                changes.append(f"add {identifier(name)} {kind}")
            elif kind != old[name]:
                changes.append(f"alter {identifier(name)} type {kind} using null")
        self.execute(f"alter table {table} {', '.join(changes)}")

    def computed(self, table: Name) -> dict[str, bool]:
        return dict(self.about(_COMPUTED, table))

    def tune(self, table: Name, partition_column: str | None) -> None:
        self._allow_replicated_deletes(table)
        if partition_column and self.query(
            _LARGE_WITHOUT_INDEX.format(literal(str(table)), literal(partition_column))
        ):
            # A block range index is tiny and quick to build, and suits rows that arrive by partition.
            column = identifier(partition_column)
            self.execute(f"create index on {table} using brin ({column}) with (autosummarize = on)")
            self.execute(f"analyze {table} ({column})")

    def stamp(self, table: Name) -> str | None:
        ((counts,),) = self.query(_STAMP.format(self._family(table)))
        return hashlib.sha256(counts.encode()).hexdigest()[:16] if counts else None

    def _allow_replicated_deletes(self, table: Name) -> None:
        family = self._family(table)
        for (name,) in self.query(_WITHOUT_IDENTITY.format(family, family)):
            self.execute(f"alter table {name} replica identity full")

    def _family(self, table: Name) -> str:
        return ", ".join(map(str, guards.family(self.query, table) or [0]))

    def _has_type(self, kind: str) -> bool:
        """Return whether this is the name of a type here, and nothing more. A source's enum may not be."""
        if not _TYPE_NAME.fullmatch(kind):
            return False
        return self.query(f"select to_regtype({literal(kind)}) is not null") == [(True,)]


def _mapped(kind: pa.DataType) -> tuple[pa.DataType, str | None]:
    """Return the type to send, and the type to declare where the driver's choice would lose something."""
    kind = plain(kind)
    if pa.types.is_uint64(kind):
        kind = pa.decimal128(20, 0)
    if pa.types.is_decimal(kind):
        return kind, f"numeric({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz), None
    if pa.types.is_time(kind):
        return pa.time64("us"), None
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and not pa.types.is_nested(kind.value_type):
        sent, declared = _mapped(kind.value_type)
        return pa.list_(sent), declared and f"{declared}[]"
    if pa.types.is_nested(kind):
        return pa.large_string(), "jsonb"
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name not in ("arrow.uuid", "arrow.json"):
        return _mapped(kind.storage_type)
    return kind, None


def _check_length(name: str) -> None:
    if len(name.encode()) > _NAME_BYTES:
        raise InputError(f"PostgreSQL would cut the name {name!r} to {_NAME_BYTES} bytes. Shorten it.")
