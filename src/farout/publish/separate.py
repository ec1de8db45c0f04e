"""Publish to a target whose tables are committed one by one.

The treated table goes last, so once it is the new one, so are its companions. A table that a crash left
behind has another mark, and the next run replaces it.
"""

from __future__ import annotations

import hashlib
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from farout.engine.workspace import Workspace
from farout.publish.added_values import AddedValues
from farout.publish.columns import TargetColumn
from farout.publish.mark import Mark
from farout.publish.target import Patch, Rows, Target, Update
from farout.schemas.sections.source import Source
from farout.sources.extract import extract
from farout.store.ledger import WHOLE
from farout.store.partitions import Partitioning

_LAYOUT = re.compile(r"^Layout: \w+$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Existing:
    comment: str
    columns: Sequence[str]
    computed: Mapping[str, bool] = field(default_factory=dict)
    """The columns that the database fills in, each with whether it takes no other value."""


@dataclass(frozen=True)
class Change:
    """What one table is to become."""

    suffix: str
    rows: Rows
    """In the types that the target's `columns` chose. Any columns that a user added come last."""
    columns: Sequence[TargetColumn]
    comment: str
    """The table's new comment, with the mark."""
    unfinished: str
    """A comment for while a patch is under way. If a crash leaves it, the next run writes all rows."""
    existing: Existing | None
    same_columns: bool
    """The existing table has these columns already."""
    patch: Patch | None
    """If given, the rows replace only these partitions."""
    added: AddedValues | None
    scratch: Path


class SeparateTables(Target):
    @abstractmethod
    def describe(self, suffix: str) -> Existing | None:
        """Return what a table is now, or None if it is absent. Refuse one that the source reads."""

    @abstractmethod
    def as_source(self, suffix: str = "") -> Source:
        """Return the settings that read one of the tables back."""

    @abstractmethod
    def columns(self, schema: pa.Schema) -> Sequence[TargetColumn]:
        """Return how each column is sent."""

    @abstractmethod
    def commit(self, change: Change) -> None:
        """Change one table, so that readers see all of its old rows or all of its new ones."""

    def can_patch(self, column: str) -> bool:
        """Return whether it can replace some partitions of this column and leave the others."""
        return True

    def replaced_rows(self, suffix: str, patch: Patch | None) -> Source:
        """Return the settings that read at least the rows which a change replaces."""
        return self.as_source(suffix)

    def inspect(self) -> list[Mark | None]:
        found = {suffix: self.describe(suffix) for suffix in self.suffixes}
        return [self.read_mark(suffix, table.comment) if table else None for suffix, table in found.items()]

    def count(self, by: Partitioning) -> Mapping[str, int]:
        work = Workspace()  # its scratch folder lasts as long as it does
        snapshot = extract(self.as_source(), self.job.base, (), work)
        if not by.column:
            return {WHOLE: snapshot.rows}
        pieces = snapshot.pieces if by.column in snapshot.schema.names else ()
        return by.count(snapshot.read(piece, by.columns) for piece in pieces)

    def write(self, mark: Mark, updates: Sequence[Update], scratch: Path, memory: int) -> str | None:
        # All are planned first, so that a refusal leaves every table as it was.
        for change in reversed([self._plan(update, mark, scratch) for update in updates]):
            self.commit(change)
        return self.stamp() if any(not update.suffix for update in updates) else None

    def _plan(self, update: Update, mark: Mark, scratch: Path) -> Change:
        existing = self.describe(update.suffix)
        old = self.read_mark(update.suffix, existing.comment) if existing else None
        patch = update.patch(old) if old and mark.partitions else None
        patch = patch if patch and self.can_patch(patch.by.column or "") else None
        rows = patch.rows if patch else update.rows()
        columns, names = self.columns(rows.schema), rows.schema.names
        # Each system spells types in its own way, so the comment keeps a digest of those that were asked for.
        types = ascii([(column.name, str(column.sent), column.declared) for column in columns])
        layout = f"Layout: {hashlib.sha256(types.encode()).hexdigest()[:12]}"
        present = list(existing.columns) if existing else []
        added = update.added_columns(old, present, names) if old else []
        same = bool(existing and layout in existing.comment) and set(present) == {*names, *added}
        if patch and not same:
            patch, rows = None, update.rows()
        sent, values = _sent(rows, columns), None
        if existing and (values := self._added_values(update.suffix, existing, added, sent.schema, patch)):
            columns = [*columns, *self.columns(values.values.schema)]
            sent = _sent(_with_added(sent, values), columns)
        kept = _LAYOUT.sub("", existing.comment) if existing else ""
        comment = f"{mark.added_to(kept)}\n{layout}"
        unfinished = f"{replace(mark, state='unfinished').added_to(kept)}\n{layout}"
        return Change(
            update.suffix, sent, columns, comment, unfinished, existing, same, patch, values, scratch
        )

    def _added_values(
        self, suffix: str, existing: Existing, added: list[str], schema: pa.Schema, patch: Patch | None
    ) -> AddedValues | None:
        """Read the columns that a user added. Refuse values that have no key to follow."""
        if not (names := [name for name in added if not existing.computed.get(name)]):
            return None
        wanted = {name.casefold() for name in self.job.table.key if not suffix}
        key = [
            field for field in schema if field.name.casefold() in wanted and field.name in existing.columns
        ]
        key = key if len(key) == len(wanted) else []
        work = Workspace()  # its scratch folder lasts as long as it does
        old = extract(self.replaced_rows(suffix, patch), self.job.base, (), work)
        found = AddedValues.read(old, names, pa.schema(key))
        for name in (name for name in names if not key and name not in existing.computed):
            if found.values[name].null_count < old.rows:
                raise self.would_lose(suffix, name)
        return found


def _with_added(rows: Rows, added: AddedValues) -> Rows:
    return Rows(pa.schema([*rows.schema, *added.values.schema]), lambda: map(added.beside, rows.read()))


def _sent(rows: Rows, columns: Sequence[TargetColumn]) -> Rows:
    schema = pa.schema((column.name, column.sent) for column in columns)

    def read() -> Iterator[pa.Table]:
        for table in rows.read():
            values = [column.send(own) for column, own in zip(columns, table.columns, strict=True)]
            yield pa.Table.from_arrays(values, schema=schema)

    return Rows(schema, read)
