"""Publish to a table in a SQL database.

The rows are staged in a temporary table and then replace the target's, all in one transaction. The table
itself stays, and so do its views, grants and indexes.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from farout.errors import InputError
from farout.publish.databases.added_columns import save_added
from farout.publish.databases.session import Name, Session, Staged, Types, temporary_name
from farout.publish.mark import Mark
from farout.publish.target import Counts, Rows, Target, Update
from farout.schemas.sections.source import Source
from farout.sources.connection import Database, name_parts
from farout.sql import identifier, literal
from farout.stats.types import is_text
from farout.store.partitions import Partitioning

_NOT_TEXT = re.compile(r"(date|timestamp\w*|u?(tiny|small|big)int|u?integer)\b", re.IGNORECASE)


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
        added = tuple(update.added_columns(mark, old, rows.schema.names))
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
        key = () if suffix else self.job.table.key
        saved = save_added(session, table, staged, key, partial(self.would_lose, suffix))
        old = session.types(table)
        types = self._new_types(session, suffix, staged, old)
        old = session.alter_before_delete(table, old, types)
        # TRUNCATE would be quicker, but shows an empty table to a reader whose snapshot is older.
        session.execute(f"delete from {table} where {staged.where}")
        if types != old:
            session.alter(table, old, types)
        values = {name: f"cast(new.{identifier(name)} as {types[name]})" for name in staged.types}
        for columns, condition in saved.inserts(values) if saved else [(values, "")]:
            into = session.INSERT.format(table=table, names=", ".join(map(identifier, columns)))
            session.execute(
                f"{into} select {', '.join(columns.values())} from {staged.view} as new {condition}"
            )

    def _new_types(self, session: Session, suffix: str, staged: Staged, old: Types) -> Types:
        """Return the table's next columns. A pinned one keeps its type while that holds every value."""
        if (new := staged.types | {name: old[name] for name in staged.added}) == old:
            return old
        for name, dependent in session.pinned(self.name(suffix)).items():
            if new.get(name) == old[name]:
                continue
            if name not in new or not _fits(session, staged.view, identifier(name), new[name], old[name]):
                change = f"is now {new[name]}, not {old[name]}" if name in new else "has left the source"
                raise InputError(
                    f"Cannot publish to {self.label(suffix)}: the column {name!r} {change}, but "
                    f"{dependent} depends on it. Change or drop that, and run again."
                )
            new[name] = old[name]
        return new


def _load(session: Session, rows: Rows, place: str) -> Staged:
    columns, counts = session.columns(rows.schema), Counts(rows.schema)
    temporary, view = temporary_name("staged"), Name((temporary_name("typed"),))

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
