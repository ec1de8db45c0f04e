"""What publishing needs of a SQL database, within one transaction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import count
from typing import Any

import pyarrow as pa

from farout.publish.columns import TargetColumn
from farout.publish.target import Counts
from farout.sql import identifier

Types = dict[str, str]
"""A table's columns, each with its type as the database spells it."""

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

    def alter_before_delete(self, table: Name, old: Types, new: Types) -> Types:
        """Make those changes of columns that cannot wait for `alter`, and return the columns then."""
        return old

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


def temporary_name(purpose: str) -> str:
    return f"_farout_{purpose}_{next(_numbers)}"
