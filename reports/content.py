"""What a report is made from. Nothing here grows with the table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

Json = dict[str, Any]

FIVE_NUMBERS = ("min", "q1", "median", "q3", "max")


@dataclass(frozen=True)
class Cell:
    """Where a listed cell is, and what it holds. A label is empty where the config has no such setting."""

    row: int
    key: str
    group: str
    time: str
    column: str
    value: float
    impact: float


@dataclass(frozen=True)
class FlaggedCell:
    cell: Cell
    flag: Json
    """As in flagged.parquet."""
    cells: int
    """More than 1 if it is the first of a run of cells that share one fault."""
    treatment: str
    """Empty if the cell is unchanged."""
    new: float | None
    other_columns: dict[str, str | None]


@dataclass(frozen=True)
class UnassessedCell:
    cell: Cell
    reason: str


@dataclass(frozen=True)
class ImpactTotals:
    label: str
    before: float
    flagged: float
    after: float


class Entry(NamedTuple):
    """One cell of an HTML table."""

    text: str
    css_class: str = ""
    order: str = ""
    """The number to sort by, if it is one."""


@dataclass(frozen=True)
class Listing:
    """A table to sort and filter."""

    caption: str
    headings: list[tuple[str, str]]
    """Each with its CSS class."""
    rows: list[list[Entry]]
    contexts: list[dict[str, str]] | None = None
    """For each row, more values to show under it."""
    unlisted: Json | None = None
    """What the filter says of the rows that are left out: see `describeUnlisted` in page.js."""


@dataclass(frozen=True)
class Content:
    manifest: Json
    profile: Json
    regression: list[Json]
    sensitivity: Json
    boxes: dict[str, list[Json]]
    """Has each column that gets charts."""
    timelines: dict[str, list[Json]]
    clouds: list[Json]
    scatters: dict[int, list[Json]]
    """By position in `regression`: the points for each of the entry's `plots`."""
    flags: list[FlaggedCell]
    flags_by_group: list[tuple[str, int]]
    unassessed: list[UnassessedCell]
    impact: list[ImpactTotals]
    loads: tuple[pa.Table, pa.Table]
    """The contents of loads.parquet and incidents.parquet."""
    stored: bool
    """Whether the run has a folder, so that the commands and the index can be pointed to."""
