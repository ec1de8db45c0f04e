"""The types of `manifest.json`. docs/outputs.md describes each key."""

from typing import Any, Literal, NotRequired, TypedDict

Every = Literal["day", "month", "year"]
CountKind = Literal["flags", "causes", "changed", "not_changed", "not_assessed", "exempt"]
TypicalFences = dict[str, list[float | None]]
"""By column: the medians, over the groups, of the lower and the upper inner fence."""


class Author(TypedDict):
    user: str
    host: str


class RowCounts(TypedDict):
    source: int
    treated: int
    quarantined: int


class FlagCounts(TypedDict):
    outlier: int
    extreme: int


class Total(TypedDict):
    """A sum before and after treatment."""

    before: float
    after: float


class MeasureCounts(TypedDict):
    """One measure's cells: `flags` by level, `changed` by treatment, the rest by cause or reason."""

    flags: dict[str, int]
    causes: dict[str, int]
    changed: dict[str, int]
    not_changed: dict[str, int]
    not_assessed: dict[str, int]
    exempt: dict[str, int]
    total: Total


class ColumnSummary(MeasureCounts):
    methods: list[str]
    treat: dict[str, str]


class Gate(TypedDict):
    """The result of checking one limit."""

    name: str
    passed: bool
    message: str
    limit: float | str
    value: NotRequired[float | None]
    column: NotRequired[str]
    partition: NotRequired[str]
    newest: NotRequired[str | None]
    """For `max_age`: the time of the newest row."""
    retry: NotRequired[bool]
    """Whether a change to other partitions could make it pass."""


class RecordedPartitioning(TypedDict):
    column: str
    every: Every | None


class ScopeSummary(TypedDict):
    partitions: list[str] | None
    """None for the whole table."""
    partition_by: NotRequired[RecordedPartitioning]
    vanished: NotRequired[list[str]]
    others: NotRequired[int]
    """How many accepted partitions that the source still has are not in the run."""
    held: NotRequired[list[str]]
    """The run's partitions that it holds. A table with none is `(all)`."""


class SourceColumn(TypedDict):
    name: str
    type: str
    nullable: bool


class SourceSummary(TypedDict):
    fingerprint: str
    schema: list[SourceColumn]
    read: dict[str, Any]


class ColumnDrift(TypedDict):
    groups: int
    drifted: int
    shift: float | None


class BaselineSummary(TypedDict):
    description: str
    unseen_groups: int
    drift: dict[str, ColumnDrift]


class IncidentRow(TypedDict):
    """A row of `incidents.parquet`."""

    period: str | None
    kind: str
    level: Literal["error", "warning"]
    column: str | None
    group: str | None
    rows: int
    observed: float | None
    expected: float | None
    message: str
    load: str
    held: bool


class MonitorSummary(TypedDict):
    """The findings that are new in a run, or that hold a load."""

    by: str
    loads: int
    errors: int
    warnings: int
    incidents: list[IncidentRow]


class Manifest(TypedDict):
    format_version: int
    table: str
    run_id: str
    status: Literal["passed", "blocked"]
    started: str
    by: Author
    trigger: str
    flow_run_id: str | None
    scope: ScopeSummary
    config: dict[str, Any]
    settled_columns: list[str] | None
    source: SourceSummary
    versions: dict[str, str]
    rows: RowCounts
    dropped: int
    flags: FlagCounts
    key: list[str]
    group_by: list[str]
    hidden_columns: NotRequired[list[str]]
    groups: int
    columns: dict[str, ColumnSummary]
    left_out: dict[str, str]
    baseline: BaselineSummary | None
    monitor: MonitorSummary | None
    borrowed_fits: list[int]
    reviews: dict[str, int]
    notices: list[str]
    impact: Total | None
    contract_failures: dict[str, int]
    gates: list[Gate]
    timings: dict[str, float]
    typical_fences: TypicalFences
    files: dict[str, str]
    """Empty until the run is committed."""
