"""Publish to a table in a SQL database.

The rows are staged in a temporary table and then replace the target's, all in one transaction. The table
itself stays, and so do its views, grants and indexes.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from farout.engine.names import is_text
from farout.errors import InputError
from farout.publish.columns import TargetColumn
from farout.publish.mark import Mark
from farout.publish.target import Counts, Rows, Target, Update
from farout.schemas.sections.source import Source
from farout.sources.connection import Database, name_parts
from farout.sql import identifier, literal
from farout.store.partitions import Partitioning

Types = dict[str, str]
"""A table's columns, each with its type as the database spells it."""

_NOT_TEXT = re.compile(r"(date|timestamp\w*|u?(tiny|small|big)int|u?integer)\b", re.IGNORECASE)
_numbers = count()


@dataclass(frozen=True)
class Name:
    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(map(identifier, self.parts))


class Session(ABC):
    """One transaction. A subclass has what its database does differently."""

    INSERT = "insert into {table} ({names})"

    @abstractmethod
    def query(self, statement: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, statement: str) -> None: ...

    @abstractmethod
    def attempt(self, statement: str) -> list[tuple[Any, ...]] | None:
        """Return a query's rows, or None if a value or name in it is wrong. That may end the transaction."""

    @abstractmethod
    def comment(self, table: Name) -> str | None:
        """Return a table's comment, or None if it is absent. Refuse a name that is not a table's."""

    @abstractmethod
    def types(self, table: Name) -> Types: ...

    @abstractmethod
    def columns(self, schema: pa.Schema) -> list[TargetColumn]:
        """Return how each column is sent to this database."""

    @abstractmethod
    def load(self, temporary: str, table: pa.Table, *, create: bool) -> None: ...

    @abstractmethod
    def prepare(self, table: Name) -> None:
        """Lock a table against other writers, or create its schema if it does not exist yet."""

    @abstractmethod
    def pinned(self, table: Name) -> dict[str, str]:
        """Return the columns that can be neither dropped nor retyped, each with what depends on it."""

    @abstractmethod
    def alter(self, table: Name, old: Types, new: Types) -> None:
        """Change the columns of a table that has been emptied."""

    @abstractmethod
    def computed(self, table: Name) -> dict[str, bool]:
        """Return the columns that the database fills in, each with whether it takes no other value."""

    def tune(self, table: Name, partition_column: str | None) -> None:  # noqa: B027
        """Set a written table up for later publishes. `partition_column` is given if it is worth an index."""

    def stamp(self, table: Name) -> str | None:
        """Return `Target.stamp`, as it will be once this transaction is committed."""
        return None


@dataclass(frozen=True)
class Staged:
    """New rows in a temporary table."""

    view: Name
    types: Types
    counts: Counts
    where: str = "true"
    """The rows of the target that these replace."""
    added: tuple[str, ...] = ()
    """The columns that a user added to the target."""


class DatabaseTarget(Target):
    @abstractmethod
    def session(self, scratch: Path | None = None, memory: int = 0) -> AbstractContextManager[Session]:
        """Open a session: read-only without `scratch`, and otherwise committed unless the block raises."""

    @cached_property
    def database(self) -> Database:
        return Database.at(self.settings.url or "", self.job.base, None, self.settings.options)

    def name(self, suffix: str) -> Name:
        *above, last = name_parts(self.settings.table or "")
        return Name((*above, last + suffix))

    def label(self, suffix: str = "") -> str:
        return f"{'.'.join(self.name(suffix).parts)} in {self.database.label}"

    def mark_of(self, session: Session, suffix: str) -> Mark | None:
        comment = session.comment(self.name(suffix))
        return None if comment is None else self.read_mark(suffix, comment)

    def count(self, by: Partitioning) -> Mapping[str, int]:
        with self.session() as session:
            types = session.types(self.name(""))
            if by.column and by.column not in types:
                return {}
            textual = not _NOT_TEXT.match(types.get(by.column or "", ""))
            query = by.sql_totals(identifier(by.column or ""), str(self.name("")), is_text=textual)
            return {label: int(rows) for label, rows, _ in session.query(query)}

    def stamp(self) -> str | None:
        with self.session() as session:
            return session.stamp(self.name(""))

    def as_source(self) -> Source:
        return Source(url=self.settings.url, table=self.settings.table, options=self.settings.options)

    def write(self, mark: Mark, updates: Sequence[Update], scratch: Path, memory: int) -> str | None:
        with self.session(scratch, memory) as session:
            # All are staged first, since a switch that changes columns keeps readers waiting until the end.
            copies = [self._stage(session, update) for update in updates]
            for update, staged in zip(updates, copies, strict=True):
                self._switch(session, update.suffix, staged, mark)
            return None if updates[0].suffix else session.stamp(self.name(""))

    def _stage(self, session: Session, update: Update) -> Staged:
        table, place = self.name(update.suffix), self.label(update.suffix)
        session.prepare(table)
        if (mark := self.mark_of(session, update.suffix)) is None:
            return _load(session, update.rows(), place)
        patch, old = update.patch(mark), session.types(table)
        rows = patch.rows if patch else update.rows()
        others = [name for name in old if name not in rows.schema.names]
        added = tuple(name for name in others if name not in update.old_columns(mark))
        staged = replace(_load(session, rows, place), added=added)
        if patch is None:
            return staged
        if staged.types == {name: kind for name, kind in old.items() if name not in added}:
            column = patch.by.column or ""
            textual = is_text(rows.schema.field(column).type)
            where = patch.by.sql_filter(identifier(column), patch.labels, is_text=textual)
            # The database must put the new rows in the same partitions as farout did.
            if session.query(f"select count(*) from {staged.view} where {where}") == [(staged.counts.rows,)]:
                return replace(staged, where=where)
        return replace(_load(session, update.rows(), place), added=added)

    def _switch(self, session: Session, suffix: str, staged: Staged, mark: Mark) -> None:
        table, comment = self.name(suffix), session.comment(self.name(suffix))
        if comment is None:
            session.execute(f"create table {table} as select * from {staged.view}")
        else:
            self._replace_rows(session, suffix, staged)
        by, column = self.job.table.partition_by, None
        if by and not suffix:
            names = (name for name in staged.types if name.casefold() == by.column.casefold())
            column = next((name for name in names if _NOT_TEXT.match(staged.types[name])), None)
        session.tune(table, column)
        _check(session, f"{table} where {staged.where}", staged.counts, self.label(suffix))
        session.execute(f"comment on table {table} is {literal(mark.added_to(comment or ''))}")

    def _replace_rows(self, session: Session, suffix: str, staged: Staged) -> None:
        table = self.name(suffix)
        saved, key, kept = self._save_added(session, suffix, staged)
        # TRUNCATE would be quicker, but shows an empty table to a reader whose snapshot is older.
        session.execute(f"delete from {table} where {staged.where}")
        types = self._reshape(session, suffix, staged)
        values = {name: f"cast(new.{identifier(name)} as {types[name]})" for name in staged.types}

        def insert(columns: dict[str, str], rest: str) -> None:
            into = session.INSERT.format(table=table, names=", ".join(map(identifier, columns)))
            session.execute(f"{into} select {', '.join(columns.values())} from {staged.view} as new {rest}")

        if not kept:
            insert(values, "")
            return
        same = " and ".join(f"cast({values[name]} as text) = old.k{i}" for i, name in enumerate(key))
        insert(values | {name: f"old.c{i}" for i, name in enumerate(kept)}, f"join {saved} as old on {same}")
        insert(values, f"where not exists (select 1 from {saved} as old where {same})")

    def _save_added(self, session: Session, suffix: str, staged: Staged) -> tuple[str, list[str], list[str]]:
        """Copy the values in columns that a user added. Return the copy's name, its key and those columns."""
        table = self.name(suffix)
        computed = session.computed(table) if staged.added else {}
        if not (kept := [name for name in staged.added if not computed.get(name)]):
            return "", [], []
        rows, wanted = f"{table} where {staged.where}", [name.casefold() for name in self.job.table.key]
        key = [name for name in session.types(table) if name in staged.types and name.casefold() in wanted]
        if suffix or not wanted or len(key) < len(wanted):
            for name in (name for name in kept if name not in computed):
                if session.query(f"select 1 from {rows} and {identifier(name)} is not null limit 1"):
                    raise InputError(
                        f"Cannot publish to {self.label(suffix)}: the values of its column {name!r}, which "
                        f"farout did not add, would be lost. {'Move' if suffix else 'Set `key`, or move'} "
                        "them to a table of their own."
                    )
            return "", [], []
        saved, texts = f"_farout_saved_{next(_numbers)}", [f"cast({identifier(n)} as text)" for n in key]
        columns = [f"{text} as k{i}" for i, text in enumerate(texts)]
        columns += [f"{identifier(name)} as c{i}" for i, name in enumerate(kept)]
        select = f"select distinct on ({', '.join(texts)}) {', '.join(columns)} from {rows}"
        session.execute(f"create temporary table {saved} as {select}")
        return saved, key, kept

    def _reshape(self, session: Session, suffix: str, staged: Staged) -> Types:
        """Give the table the staged columns. A pinned one keeps its type while that holds every value."""
        table = self.name(suffix)
        old = session.types(table)
        if (new := staged.types | {name: old[name] for name in staged.added}) == old:
            return old
        for name, dependent in session.pinned(table).items():
            if new.get(name) == old[name]:
                continue
            if name not in new or not _fits(session, staged.view, identifier(name), new[name], old[name]):
                change = f"is now {new[name]}, not {old[name]}" if name in new else "has left the source"
                raise InputError(
                    f"Cannot publish to {self.label(suffix)}: the column {name!r} {change}, but "
                    f"{dependent} depends on it. Change or drop that, and run again."
                )
            new[name] = old[name]
        if new != old:
            session.alter(table, old, new)
        return new


def _load(session: Session, rows: Rows, place: str) -> Staged:
    number, columns, counts = next(_numbers), session.columns(rows.schema), Counts(rows.schema)
    temporary, view = f"_farout_staged_{number}", Name((f"_farout_typed_{number}",))

    def sent(table: pa.Table) -> pa.Table:
        return pa.table({f"c{i}": column.send(table.column(i)) for i, column in enumerate(columns)})

    empty = pa.table([pa.nulls(0, kind) for kind in rows.schema.types], rows.schema.names)
    session.load(temporary, sent(empty), create=True)
    for table in rows.read():
        session.load(temporary, sent(counts.add(table)), create=False)
    values = (
        f"{f'cast(c{i} as {column.declared})' if column.declared else f'c{i}'} as {identifier(column.name)}"
        for i, column in enumerate(columns)
    )
    session.execute(f"create temporary view {view} as select {', '.join(values)} from {temporary}")
    _check(session, temporary, counts, place, [f"c{i}" for i in range(len(columns))])
    return Staged(view, session.types(view), counts)


def _check(session: Session, rows: str, counts: Counts, place: str, names: Sequence[str] = ()) -> None:
    counted = ", ".join(f"count({identifier(name)})" for name in names or counts.names)
    ((found, *values),) = session.query(f"select count(*), {counted} from {rows}")
    counts.check(place, found, values)


def _fits(session: Session, view: Name, column: str, kind: str, other: str) -> bool:
    """Return whether every value comes back the same from another type."""
    there_and_back = f"cast(cast({column} as {other}) as {kind})"
    return session.attempt(f"select 1 from {view} where {there_and_back} <> {column} limit 1") == []
