"""Publish to a target whose tables are committed one by one.

The treated table goes last, so once it is the new one, so are its companions. A table that a crash left
behind has another mark, and the next run replaces it.
"""

from __future__ import annotations

import hashlib
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.publish.columns import TargetColumn
from farout.publish.mark import Mark
from farout.publish.target import Patch, Rows, Target, Update
from farout.sources.extract import extract
from farout.store.ledger import WHOLE
from farout.store.partitions import Partitioning

_LAYOUT = re.compile(r"^Layout: \w+$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Existing:
    comment: str
    columns: Sequence[str]


@dataclass(frozen=True)
class Change:
    """What one table is to become."""

    suffix: str
    rows: Rows
    """In the types that the target's `columns` chose."""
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
    scratch: Path


class SeparateTables(Target):
    PATCHES = True
    """Whether it can replace some partitions and leave the others."""

    @abstractmethod
    def describe(self, suffix: str) -> Existing | None:
        """Return what a table is now, or None if it is absent. Refuse one that the source reads."""

    @abstractmethod
    def columns(self, schema: pa.Schema) -> Sequence[TargetColumn]:
        """Return how each column is sent."""

    @abstractmethod
    def commit(self, change: Change) -> None:
        """Change one table, so that readers see all of its old rows or all of its new ones."""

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
        patch = update.patch(old) if old and self.PATCHES and mark.partitions else None
        rows = patch.rows if patch else update.rows()
        columns, names = self.columns(rows.schema), rows.schema.names
        # Each system spells types in its own way, so the comment keeps a digest of those that were asked for.
        types = ascii([(column.name, str(column.sent), column.declared) for column in columns])
        layout = f"Layout: {hashlib.sha256(types.encode()).hexdigest()[:12]}"
        same = existing is not None and layout in existing.comment and list(existing.columns) == names
        if existing and old and not same:
            self._refuse_added_columns(update, old, [name for name in existing.columns if name not in names])
        if patch and not same:
            patch, rows = None, update.rows()
        kept = _LAYOUT.sub("", existing.comment) if existing else ""
        comment = f"{mark.added_to(kept)}\n{layout}"
        unfinished = f"{replace(mark, state='unfinished').added_to(kept)}\n{layout}"
        sent = _sent(rows, columns)
        return Change(update.suffix, sent, columns, comment, unfinished, existing, same, patch, scratch)

    def _refuse_added_columns(self, update: Update, old: Mark, others: list[str]) -> None:
        known = update.old_columns(old) if others else ()
        if known and (added := [name for name in others if name not in known]):
            raise InputError(
                f"{self.label(update.suffix)} has a column {added[0]!r} that farout did not write, and "
                "would lose it. Move it to a table of its own."
            )


def _sent(rows: Rows, columns: Sequence[TargetColumn]) -> Rows:
    schema = pa.schema((column.name, column.sent) for column in columns)

    def read() -> Iterator[pa.Table]:
        for table in rows.read():
            values = [column.send(own) for column, own in zip(columns, table.columns, strict=True)]
            yield pa.Table.from_arrays(values, schema=schema)

    return Rows(schema, read)
