"""How a run ended."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farout.schemas.manifest import FlagCounts, IncidentRow, RowCounts
from farout.schemas.record import Status
from farout.store.remote.mirror import url_of


@dataclass(frozen=True)
class Outcome:
    table: str
    run_id: str
    status: Status
    path: Path | None = None
    rows: RowCounts = field(default_factory=lambda: RowCounts(source=0, treated=0, quarantined=0))
    flags: FlagCounts = field(default_factory=lambda: FlagCounts(outlier=0, extreme=0))
    error: str | None = None
    exit_status: int = 0
    head: str | None = None
    """The hash of the record's newest entry when the run ended."""
    notices: tuple[str, ...] = ()
    published: str | None = None
    """The target that this run was published to."""
    incidents: tuple[IncidentRow, ...] = ()
    """The findings about loads that are new, or that hold one."""
    repeated: bool = False
    """Whether nothing had changed, so that the id, path and counts are an earlier run's."""

    @property
    def url(self) -> str | None:
        """The run's folder in a bucket. `path` is then this machine's copy, which may be partial."""
        return url_of(self.path) if self.path else None

    def as_json(self) -> dict[str, Any]:
        names = ["table", "run_id", "status", "path", "rows", "flags", "head"]
        names += [
            name for name in ("error", "notices", "incidents", "published", "url") if getattr(self, name)
        ]
        return {name: getattr(self, name) for name in names} | {"path": self.path and str(self.path)}
