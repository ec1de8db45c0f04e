"""The interface that every kind of target implements, and the rows that it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from farout.access import Access
from farout.errors import FaroutError, InputError
from farout.publish.mark import Mark
from farout.schemas.config import Job
from farout.schemas.sections.delivery import COMPANIONS, Publish
from farout.schemas.sections.source import Source
from farout.store.partitions import Partitioning


@dataclass(frozen=True)
class Rows:
    """A table that is streamed from run folders."""

    schema: pa.Schema
    read: Callable[[], Iterator[pa.Table]]


@dataclass(frozen=True)
class Patch:
    """Delete a table's rows in the partitions `labels`, and add `rows`, in the whole table's schema."""

    rows: Rows
    by: Partitioning
    labels: Sequence[str]


@dataclass(frozen=True)
class Update:
    """The new contents of one table of a target."""

    suffix: str
    rows: Callable[[], Rows]
    """Returns all its rows. Writing these is always right."""
    patch: Callable[[Mark | None], Patch | None]
    """Returns a quicker way to the same rows, if there is one, for a table that has this mark."""
    old_columns: Callable[[Mark], Collection[str]] = lambda _: ()
    """Returns the columns that farout gave a table with this mark. A user added any others."""

    def added_columns(self, mark: Mark, present: Iterable[str], new: Collection[str]) -> list[str]:
        """Return the columns that a user added to a table with this mark, which is to get `new` ones."""
        others = [name for name in present if name not in new]
        own = self.old_columns(mark) if others else ()
        return [name for name in others if name not in own]


class Counts:
    """Counts the rows and values that are written, to check the copy against."""

    def __init__(self, schema: pa.Schema) -> None:
        self.names, self.rows, self.values = schema.names, 0, [0] * len(schema)

    def add(self, table: pa.Table) -> pa.Table:
        self.rows += table.num_rows
        self.values = [n + len(c) - c.null_count for n, c in zip(self.values, table.columns, strict=True)]
        return table

    def check(self, place: str, rows: int, values: Sequence[int]) -> None:
        """Raise unless the copy has as many rows, and as many values that are not NULL in each column."""
        subjects = ("rows", *(f"values in {name!r}" for name in self.names))
        for subject, sent, found in zip(subjects, (self.rows, *self.values), (rows, *values), strict=True):
            if sent != found:
                raise FaroutError(
                    f"The new copy of {place} has {found:,} {subject}, not {sent:,}, so the old one stays. "
                    "Look for a trigger, rule or policy on the target that changes what is written."
                )


@dataclass(frozen=True)
class Target(ABC):
    """A place that holds the treated table, and companion tables whose names end in `suffixes`."""

    job: Job
    settings: Publish
    access: Access | None = None
    """Who may read the source. A file that the target creates is no more readable than that."""

    @property
    def suffixes(self) -> list[str]:
        return ["", *(f"_{name}" for name in COMPANIONS if getattr(self.settings, name))]

    @abstractmethod
    def label(self, suffix: str = "") -> str:
        """Return a table's name for messages and the record. It holds no secret."""

    @abstractmethod
    def inspect(self) -> list[Mark | None]:
        """Return `read_mark` of each table, or None if it is absent. Refuse one that the source reads."""

    @abstractmethod
    def count(self, by: Partitioning) -> Mapping[str, int]:
        """Count the rows of each partition of the treated table, which exists."""

    @abstractmethod
    def write(self, mark: Mark, updates: Sequence[Update], scratch: Path, memory: int) -> str | None:
        """Replace each table at once, mark included, and return the new `stamp`.

        The treated table's update, if there is one, is the first. Where they cannot all be committed
        together, it goes last. Without one, the treated table may not exist and the stamp is not used.
        """

    @abstractmethod
    def as_source(self) -> Source:
        """Return the settings that read the treated table back."""

    def stamp(self) -> str | None:
        """Return a value that changes whenever the treated table does, where that is cheaper than `count`."""
        return None

    def read_mark(self, suffix: str, comment: str) -> Mark | None:
        """Return an existing table's mark, or None if it is being taken over. Refuse someone else's table."""
        mark = Mark.find(comment)
        if mark and mark.table == self.job.name:
            return mark
        if self.settings.take_over:
            return None
        whose = f"is where farout publishes the table {mark.table!r}" if mark else "was not created by farout"
        raise InputError(
            f"{self.label(suffix)} exists and {whose}. "
            "Publish under another name, or set `take_over: true` under `publish` to replace it."
        )

    def would_lose(self, suffix: str, column: str, advice: str = "") -> InputError:
        advice = advice or ("Move them elsewhere." if suffix else "Set `key`, or move them elsewhere.")
        return InputError(
            f"Cannot publish to {self.label(suffix)}: the values of its column {column!r}, which farout did "
            f"not add, would be lost. {advice}"
        )

    def is_the_source(self, suffix: str) -> InputError:
        return InputError(
            f"Cannot publish to {self.label(suffix)}: the source reads it, and farout never writes to its "
            "source. Choose another place under `publish`."
        )
