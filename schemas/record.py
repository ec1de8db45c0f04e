"""The types of the entries in `record.jsonl`. docs/outputs.md describes each kind."""

from typing import Any, Literal, TypedDict

from farout.schemas.manifest import Author, FlagCounts, PartitionBy, RowCounts, TypicalFences

Status = Literal["passed", "blocked", "skipped", "failed"]


class EntryHeader(TypedDict):
    """The fields of every entry."""

    kind: str
    table: str
    number: int
    time: str
    by: Author
    previous: str
    hash: str


class FitOrigin(TypedDict):
    """Where a run's fits came from."""

    settings: str
    """The digest of the settings that decide the fences."""
    run: str
    """The run that made the fits."""
    rows: int
    """How many rows they were fitted on."""


class RunFields(TypedDict, total=False):
    """What the record says of a run. Which fields it has depends on how the run ended."""

    run_id: str
    started: str
    trigger: str
    forced: bool
    flow_run_id: str | None
    version: str
    status: Status
    # A run with a folder:
    manifest: str
    """The SHA-256 of `manifest.json`."""
    inputs: str
    """The digest of the settings and the reviews or partitions. A run is skipped while it is unchanged."""
    fingerprint: str | None
    rows: RowCounts
    flags: FlagCounts
    publishes: bool
    """Whether the table had a target, and so the default gates."""
    fences: TypicalFences
    failed_gates: list[str]
    model: FitOrigin
    baseline: str
    """The run whose folder supplied the fits."""
    newest: float
    """Under a rolling baseline: the time of the newest row."""
    partitions: dict[str, str]
    """The digest of each partition that it cleaned."""
    partition_by: PartitionBy
    moved: list[str]
    # A run that found nothing changed:
    same_as: str
    notices: list[str]
    # A run that failed:
    error: str | None
    config: dict[str, Any]


class RunEntry(EntryHeader, RunFields):
    pass
