"""What every kind of target does, and what it is handed."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from farout.access import Access
from farout.errors import FaroutError, InputError
from farout.schemas.config import Job
from farout.schemas.delivery import Publish
from farout.schemas.manifest import Every

_MARK = re.compile(r"^Published by farout: table (.+), run (\S+)$", re.MULTILINE)


@dataclass(frozen=True)
class Rows:
    """A table that is streamed from run folders."""

    schema: pa.Schema
    read: Callable[[], Iterator[pa.Table]]


@dataclass(frozen=True)
class Patch:
    """Rows that replace only those of a target's rows that are in the partitions `labels` of `column`."""

    rows: Rows
    column: str
    every: Every | None
    labels: Sequence[str]


@dataclass(frozen=True)
class Delivery:
    """One of the tables of a publish."""

    suffix: str
    whole: Callable[[], Rows]
    since: Callable[[str], Patch | None]
    """What brings the table up to date from the given run's publication, if less than the whole does."""


class Tally:
    """Counts what goes into a staged copy, to check the copy by."""

    def __init__(self, schema: pa.Schema) -> None:
        self.names, self.rows, self.values = schema.names, 0, [0] * len(schema)

    def add(self, table: pa.Table) -> pa.Table:
        self.rows += table.num_rows
        self.values = [n + len(c) - c.null_count for n, c in zip(self.values, table.columns, strict=True)]
        return table

    def check(self, place: str, rows: int, values: Sequence[int]) -> None:
        """`values` are the copy's counts of values that are not NULL, by column."""
        subjects = ("rows", *(f"values in {name!r}" for name in self.names))
        for subject, sent, found in zip(subjects, (self.rows, *self.values), (rows, *values), strict=True):
            if sent != found:
                raise FaroutError(
                    f"The new copy of {place} has {found:,} {subject}, not {sent:,}, so the old one stays. "
                    "Look for a trigger, rule or policy on the target that changes what is written."
                )


@dataclass(frozen=True)
class Target(ABC):
    """A place that holds a table, and beside it the tables named by `suffixes`."""

    job: Job
    settings: Publish
    access: Access | None = None
    """Who may read the source. A file that the target creates is no more readable than that."""

    @property
    def suffixes(self) -> list[str]:
        return ["", *(f"_{name}" for name in ("flags", "quarantine", "runs") if getattr(self.settings, name))]

    @abstractmethod
    def label(self, suffix: str = "") -> str:
        """A table's name for messages and the record. It holds no secret."""

    @abstractmethod
    def inspect(self) -> list[str | None]:
        """The run that each table holds. Writes nothing, and refuses a table that may not be replaced."""

    @abstractmethod
    def deliver(self, run_id: str, deliveries: Sequence[Delivery], scratch: Path, memory: int) -> None:
        """Stage the tables, check the copies and switch to them, marked as `run_id`'s. All or nothing."""

    def marked(self, note: str, run_id: str) -> str:
        """A table's comment, with the line that says whose it is. The mark goes when the table does."""
        return (
            f"{_MARK.sub('', note).strip()}\nPublished by farout: table {self.job.name}, run {run_id}".strip()
        )

    def held(self, suffix: str, note: str) -> str | None:
        """The run that an existing table with this comment holds. None where it is being taken over."""
        mark = _MARK.search(note)
        if mark and mark[1] == self.job.name:
            return mark[2]
        if self.settings.take_over:
            return None
        whose = f"is where farout publishes the table {mark[1]!r}" if mark else "was not created by farout"
        raise InputError(
            f"{self.label(suffix)} exists and {whose}. "
            "Publish under another name, or set `take_over: true` under `publish` to replace it."
        )

    def is_the_source(self, suffix: str) -> InputError:
        return InputError(
            f"Cannot publish to {self.label(suffix)}: the source reads it, and farout never writes to its "
            "source. Choose another place under `publish`."
        )
