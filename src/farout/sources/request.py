"""What a reader is asked for, and the limits that all readers share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from farout import sql
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.schemas.sections.source import Source

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 2 << 20
MAX_FILES = 100_000

_BATCH_CELLS = 2_000_000
_BATCH_BYTES = 12 << 20


@dataclass(frozen=True)
class Request:
    source: Source
    work: Workspace
    key: Sequence[str] = ()
    labels: Sequence[str] = ()
    """Columns that name rows or groups. Text among their numbers is a name too, not a fault."""
    in_place: bool = False
    """Leave even many tiny Parquet files where they are, because only some of them will be read."""
    measures: Sequence[str] | None = None
    """The columns that the config names as measures. None if farout chooses them."""
    file_rows: Mapping[str, int] = field(default_factory=dict)
    """By their digests, how many rows of some files an earlier run's `where` kept."""

    @property
    def duckdb_memory(self) -> int:
        """The rest of the limit is for the interpreter and the batches that DuckDB hands over."""
        return max(self.work.memory_limit - (400 << 20), 256 << 20) // 2

    def duckdb(self) -> DuckDBPyConnection:
        """An empty database that keeps to the run's memory and threads."""
        connection = sql.connect(scratch=self.work.scratch, memory=self.duckdb_memory)
        return connection.execute(f"set threads = {self.work.threads}")


@dataclass(frozen=True)
class DataFile:
    path: Path
    name: str
    """As the user knows it: the path from the config's folder, or the object's URL."""
    partition: dict[str, str | None] = field(default_factory=dict)
    """The values that its `column=value` folders give."""


def batch_rows(columns: int, row_bytes: int = 512) -> int:
    """How many rows to take at a time. The default allows for long text where the length is not known."""
    return max(min(250_000, _BATCH_CELLS // max(columns, 1), _BATCH_BYTES // max(row_bytes, 1)), 1)


def check_width(columns: int, where: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{where} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out, "
            "or turn them into rows."
        )


def check_names(names: Sequence[str], where: str) -> None:
    check_width(len(names), where)
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{where} has {count} columns named {name!r}. Give each a name of its own.")
