"""Check that replacing the rows of a PostgreSQL table changes neither the source nor any other table."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from farout.errors import InputError
from farout.publish.databases.session import Name
from farout.sql import literal

Query = Callable[[str], list[tuple[Any, ...]]]

# The same for a primary and its replicas, whatever host name, pooler or user leads there.
_IDENTITY = """
select case when has_function_privilege('pg_control_system()', 'execute')
    then (select system_identifier::text from pg_control_system()) end, current_database()::text
"""
_FAMILY = """
with recursive family(id) as (
    select to_regclass({})::oid union select inhrelid from pg_inherits join family on inhparent = id
) select id::bigint from family where id is not null
"""
# A query locks every table behind it. A materialized view is followed to the tables that it is made from.
_READ = """
with recursive edges(above, below) as (
    select ev_class, refobjid from pg_rewrite join pg_depend
    on classid = 'pg_rewrite'::regclass and objid = pg_rewrite.oid and refclassid = 'pg_class'::regclass
), reached(id) as (
    select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation'
    union select below from edges join reached on above = id
) select id::bigint, relkind = 'f' from reached join pg_class on oid = id
"""
# Functions whose reads a plan does not show: the users' own, and the built-in ones that run a query.
_OPAQUE_FUNCTIONS = """
select distinct proname::text from pg_proc
where pronamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
or proname ~ '_to_xml|^ts_stat$|^ts_rewrite$'
"""
_REMOTE_CALLS = """
select 1 from pg_extension where extname in ('dblink', 'plproxy', 'plpython3u', 'plperlu', 'pltclu')
"""
_OUTSIDERS = """
select oid::regclass::text, relkind = 'f' from pg_class
where oid in ({ids}) and oid <> to_regclass({name}) and (not relispartition or relkind = 'f')
"""
_CASCADES = """
select conrelid::regclass::text from pg_constraint
where confrelid in ({ids}) and conrelid not in ({ids}) and confdeltype in ('c', 'n', 'd')
"""
# Rows that this connection has updated or deleted, and the lock that TRUNCATE takes.
_LOSSES = """
select oid::bigint, oid::regclass::text,
    pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid),
    oid in (select relation from pg_locks where pid = pg_backend_pid() and mode = 'AccessExclusiveLock')
from pg_class where relkind = 'r' and relpersistence <> 't' and relnamespace <> 'pg_catalog'::regnamespace
"""


@dataclass(frozen=True)
class SourceReads:
    """What a source's query reads."""

    tables: set[int]
    """Their ids, in the source's database."""
    remote: bool
    """Whether it may also read through another connection, where its tables cannot be seen."""


def family(query: Query, table: Name) -> set[int]:
    """Return the ids of a table, of its partitions and of the tables that inherit from it."""
    return {table_id for (table_id,) in query(_FAMILY.format(literal(str(table))))}


def same_database(one: Query, other: Query) -> bool:
    """Return whether two connections may lead to one database, by name if the server has no identifier."""
    pairs = zip(one(_IDENTITY)[0], other(_IDENTITY)[0], strict=True)
    return not any(first and second and first != second for first, second in pairs)


def source_reads(query: Query, statement: str) -> SourceReads:
    """Find the tables behind a query. One that calls a function of the user's has to be run for that."""
    plan = "\n".join(line for (line,) in query(f"explain (verbose) select * from ({statement}) as source"))
    opaque = any(
        re.search(rf'(?<!\w){re.escape(name)}"?\(', plan)
        for (name,) in query(_OPAQUE_FUNCTIONS)
        if name in plan
    )
    if opaque:
        query(f"explain (analyze, timing off) select * from ({statement}) as source")
    read = query(_READ)
    remote = any(foreign for _, foreign in read) or (opaque and bool(query(_REMOTE_CALLS)))
    return SourceReads({table_id for table_id, _ in read}, remote)


def refuse_dependents(query: Query, table: Name) -> None:
    """Refuse a table whose rows cannot be deleted without deleting or changing those of another."""
    shown = ".".join(table.parts)
    parts = {"ids": ", ".join(map(str, family(query, table))), "name": literal(str(table))}
    for other, foreign in query(_OUTSIDERS.format(**parts)):
        tie, advice = ("is a foreign table under", "Detach it") if foreign else ("inherits from", "End that")
        raise InputError(
            f"Replacing the rows of {shown} would delete those of {other}, which {tie} it. "
            f"{advice} with `alter table`, or publish under another name."
        )
    for (other,) in query(_CASCADES.format(**parts)):
        raise InputError(
            f"Replacing the rows of {shown} would delete or change rows of {other}, "
            "through its foreign key. Make that key `on delete no action deferrable`, or drop it."
        )


@contextmanager
def changing_only(query: Query, tables: Collection[Name]) -> Iterator[None]:
    """Raise if the block, through a trigger or a rule, deletes or changes rows of any other table."""
    before = {table_id: count for table_id, _, count, _ in query(_LOSSES)}
    yield
    allowed = {table_id for table in tables for table_id in family(query, table)}
    for table_id, name, count, locked in query(_LOSSES):
        if table_id not in allowed and table_id in before and (count > before[table_id] or locked):
            raise InputError(
                f"A trigger or rule on the target deletes or changes rows of {name}, so nothing was "
                "published. Drop or disable it, or publish under another name."
            )
