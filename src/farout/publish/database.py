"""Publish to a table in a SQL database.

The rows are staged in a temporary table and then replace the target's, all in one transaction. The table
itself stays, and so do its views, grants and indexes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from farout.engine.names import is_text
from farout.errors import InputError
from farout.publish.columns import Column
from farout.publish.target import Delivery, Patch, Rows, Tally, Target
from farout.sources.connection import Database, name_parts
from farout.sql import identifier, literal
from farout.store.partitions import NULL, period

Types = dict[str, str]
"""A table's columns, each with its type as the database spells it."""

_numbers = count()


@dataclass(frozen=True)
class Name:
    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(map(identifier, self.parts))


class Session(ABC):
    """One transaction, and the things that databases do differently."""

    @abstractmethod
    def query(self, statement: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, statement: str) -> None: ...

    @abstractmethod
    def attempt(self, statement: str) -> list[tuple[Any, ...]] | None:
        """A query's rows, or None if a value or a name in it is wrong, which may end the transaction."""

    @abstractmethod
    def comment(self, table: Name) -> str | None:
        """None where there is no such table. Refuses a name that is taken by something else."""

    @abstractmethod
    def types(self, table: Name) -> Types: ...

    @abstractmethod
    def columns(self, schema: pa.Schema) -> list[Column]:
        """How each column gets into this database."""

    @abstractmethod
    def load(self, temporary: str, table: pa.Table, *, create: bool) -> None: ...

    @abstractmethod
    def prepare(self, table: Name) -> None:
        """Make ready to write to a table, which may not exist yet, and keep other writers out."""

    @abstractmethod
    def pinned(self, table: Name) -> dict[str, str]:
        """The columns that can be neither dropped nor retyped, each with what depends on it."""

    @abstractmethod
    def alter(self, table: Name, old: Types, new: Types) -> None:
        """Give a table, which has been emptied, other columns."""


@dataclass(frozen=True)
class Staged:
    view: Name
    types: Types
    tally: Tally
    where: str
    """The rows of the target that these replace."""


class DatabaseTarget(Target):
    @abstractmethod
    def session(self, scratch: Path | None = None, memory: int = 0) -> AbstractContextManager[Session]:
        """Read-only without `scratch`. With it, the work is committed unless the block raises."""

    @cached_property
    def database(self) -> Database:
        return Database.at(self.settings.url or "", self.job.base)

    def name(self, suffix: str) -> Name:
        *above, last = name_parts(self.settings.table or "")
        return Name((*above, last + suffix))

    def label(self, suffix: str = "") -> str:
        return f"{'.'.join(self.name(suffix).parts)} in {self.database.label}"

    def holds(self, session: Session, suffix: str) -> str | None:
        comment = session.comment(self.name(suffix))
        return None if comment is None else self.held(suffix, comment)

    def deliver(self, run_id: str, deliveries: Sequence[Delivery], scratch: Path, memory: int) -> None:
        with self.session(scratch, memory) as session:
            # All are staged first, since a switch that changes columns keeps readers waiting until the end.
            copies = [self._stage(session, delivery) for delivery in deliveries]
            for delivery, staged in zip(deliveries, copies, strict=True):
                self._switch(session, delivery.suffix, staged, run_id)

    def _stage(self, session: Session, delivery: Delivery) -> Staged:
        table, place = self.name(delivery.suffix), self.label(delivery.suffix)
        session.prepare(table)
        held = self.holds(session, delivery.suffix)
        if patch := held and delivery.since(held):
            staged = _load(session, patch.rows, place)
            if staged.types == session.types(table):
                where = _covering(patch, staged.types[patch.column])
                # The database must put the new rows in the same partitions as farout did.
                if session.query(f"select count(*) from {staged.view} where {where}") == [
                    (staged.tally.rows,)
                ]:
                    return Staged(staged.view, staged.types, staged.tally, where)
        return _load(session, delivery.whole(), place)

    def _switch(self, session: Session, suffix: str, staged: Staged, run_id: str) -> None:
        table, comment = self.name(suffix), session.comment(self.name(suffix))
        if comment is None:
            session.execute(f"create table {table} as select * from {staged.view}")
        else:
            # TRUNCATE would be quicker, but shows an empty table to a reader whose snapshot is older.
            session.execute(f"delete from {table} where {staged.where}")
            types = self._reshape(session, suffix, staged)
            names = ", ".join(map(identifier, staged.types))
            values = ", ".join(f"cast({identifier(name)} as {types[name]})" for name in staged.types)
            session.execute(f"insert into {table} ({names}) select {values} from {staged.view}")
        _check(session, f"{table} where {staged.where}", staged.tally, self.label(suffix))
        session.execute(f"comment on table {table} is {literal(self.marked(comment or '', run_id))}")

    def _reshape(self, session: Session, suffix: str, staged: Staged) -> Types:
        """Give the table the staged columns. A pinned one keeps its type while that holds every value."""
        table, new = self.name(suffix), dict(staged.types)
        if (old := session.types(table)) == new:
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
    number, columns, tally = next(_numbers), session.columns(rows.schema), Tally(rows.schema)
    temporary, view = f"_farout_staged_{number}", Name((f"_farout_typed_{number}",))

    def sent(table: pa.Table) -> pa.Table:
        return pa.table({f"c{i}": column.send(table.column(i)) for i, column in enumerate(columns)})

    empty = pa.table([pa.nulls(0, kind) for kind in rows.schema.types], rows.schema.names)
    session.load(temporary, sent(empty), create=True)
    for table in rows.read():
        session.load(temporary, sent(tally.add(table)), create=False)
    values = (
        f"{f'cast(c{i} as {column.declared})' if column.declared else f'c{i}'} as {identifier(column.name)}"
        for i, column in enumerate(columns)
    )
    session.execute(f"create temporary view {view} as select {', '.join(values)} from {temporary}")
    _check(session, temporary, tally, place, [f"c{i}" for i in range(len(columns))])
    return Staged(view, session.types(view), tally, "true")


def _check(session: Session, rows: str, tally: Tally, place: str, names: Sequence[str] = ()) -> None:
    counts = ", ".join(f"count({identifier(name)})" for name in names or tally.names)
    ((found, *values),) = session.query(f"select count(*), {counts} from {rows}")
    tally.check(place, found, values)


def _fits(session: Session, view: Name, column: str, kind: str, other: str) -> bool:
    """Whether every value comes back the same from another type."""
    there_and_back = f"cast(cast({column} as {other}) as {kind})"
    return session.attempt(f"select 1 from {view} where {there_and_back} <> {column} limit 1") == []


def _covering(patch: Patch, kind: str) -> str:
    """SQL for the rows of a patch's partitions. `kind` is the column's type."""
    column, known = identifier(patch.column), [label for label in patch.labels if label != NULL]
    terms = [f"{column} is null"] * (NULL in patch.labels)
    if is_text(patch.rows.schema.field(patch.column).type) and patch.labels:
        # As text, since a type such as citext would take `a` and `A` for one partition.
        terms.append(f"cast({column} as text) in ({', '.join(map(literal, patch.labels))})")
    elif patch.every:
        spans: list[list[Any]] = []
        for start, end in sorted(map(period, known)):
            if spans and spans[-1][1] == start:
                spans[-1][1] = end
            else:
                spans.append([start, end])
        between = "({0} >= cast('{1}' as {3}) and {0} < cast('{2}' as {3}))"
        terms += [between.format(column, start, end, kind) for start, end in spans]
    elif known:
        terms.append(f"{column} in ({', '.join(f'cast({literal(label)} as {kind})' for label in known)})")
    return f"({' or '.join(terms or ['false'])})"
