"""The types of the entries in `record.jsonl`. docs/outputs.md describes each kind."""

from typing import Any, Literal, NotRequired, TypedDict

from farout.schemas.manifest import Author, FlagCounts, RecordedPartitioning, RowCounts, TypicalFences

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


class PartitionContents(TypedDict):
    rows: int
    checksum: str
    """The sum of its rows' hashes."""
    treated: NotRequired[int]
    reviews: NotRequired[int]
    """How many review entries concerned it."""
    shortfall: NotRequired[int]
    """How many rows fewer it has than at its largest, since it was last approved."""
    in_source: NotRequired[bool]
    unsettled: NotRequired[bool]
    """The end of a series was treated, so it is cleaned again when a later partition comes."""


class Hold(TypedDict):
    gates: list[str]
    reasons: list[str]
    link: NotRequired[int]
    """The same for those of a run's partitions that can only be accepted together."""
    retry: NotRequired[bool]
    """Whether each later run tries it again."""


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
    incidents: dict[str, int]
    """How many findings about loads are new or hold one, by level."""
    model: FitOrigin
    baseline: str
    """The run whose folder supplied the fits."""
    newest: float
    """Under a rolling baseline: the time of the newest row."""
    partitions: dict[str, str]
    """The digest of each partition that it cleaned."""
    partition_by: RecordedPartitioning
    contents: dict[str, PartitionContents]
    held: dict[str, Hold]
    approved: dict[str, list[str]]
    """The gates that an earlier approval of the same rows covers, by partition."""
    aged_out: list[str]
    """The partitions that it was the first to find gone from the source."""
    cursor: dict[str, Any]
    settings: str
    """The digest of the config. So is `cleaning`, of the keys that decide the cleaned rows."""
    cleaning: str
    schema: str
    """The digest of its columns and their types."""
    # A run that found nothing changed:
    same_as: str
    notices: list[str]
    # A run that failed:
    error: str | None
    config: dict[str, Any]
