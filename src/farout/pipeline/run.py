"""One run of one table: what it was asked to do, and what each step has found so far."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from farout.plain import to_json

if TYPE_CHECKING:
    from farout.cleaning.decisions import Decisions
    from farout.contract.checks import Checker
    from farout.engine.dataset import Dataset
    from farout.engine.outputs import Outputs
    from farout.engine.snapshot import Snapshot
    from farout.engine.workspace import Mapper, Workspace
    from farout.incremental.baseline import Reference
    from farout.incremental.partitioning import Partitions
    from farout.pipeline.apply import Applied
    from farout.pipeline.fit import Fitted
    from farout.pipeline.plan import Plan
    from farout.schemas.config import Job
    from farout.store.record import Record
    from farout.store.reviews import Review
    from farout.store.staging import Stage

Status = Literal["passed", "blocked", "skipped", "failed"]


@dataclass(frozen=True)
class Options:
    """How to run a job."""

    force: bool = False
    partition: str | None = None
    """One partition, or a range as FROM..TO."""
    memory_limit: int = 0
    """In bytes. 0 takes it from the machine."""
    threads: int = 0
    mapper: Mapper | None = None
    trigger: str = "manual"
    """What started the run, and why."""
    flow_run_id: str | None = None
    progress: Callable[[str, str, int, int], None] | None = None
    """Called with the table, the step, and the pieces done and in all."""


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    table: str
    run_id: str
    status: Status
    path: Path | None = None
    rows: dict[str, int] = field(default_factory=lambda: {"source": 0, "treated": 0, "quarantined": 0})
    flags: dict[str, int] = field(default_factory=lambda: {"outlier": 0, "extreme": 0})
    error: str | None = None
    exit_status: int = 0
    head: str | None = None
    """The hash of the record's newest entry when the run ended."""
    notices: tuple[str, ...] = ()
    published: str | None = None
    """The target that this run was published to."""

    def as_json(self) -> dict[str, Any]:
        names = ["table", "run_id", "status", "path", "rows", "flags", "head"]
        names += [name for name in ("error", "notices", "published") if getattr(self, name)]
        return {name: getattr(self, name) for name in names} | {"path": self.path and str(self.path)}


@dataclass
class Run:
    job: Job
    options: Options
    run_id: str
    started: datetime
    folder: Path | None
    """Where the outputs are: staged, until they are committed. None keeps them in memory."""
    work: Workspace
    outputs: Outputs
    frame: Snapshot | None = None
    """A table that was handed over, to use in place of the job's source."""
    stage: Stage | None = None
    outcome: Outcome | None = None
    recorded: dict[str, Any] = field(default_factory=dict)
    """More fields for the run's entry in the record."""
    scope: dict[str, Any] = field(default_factory=lambda: {"partitions": None})
    timings: dict[str, float] = field(default_factory=dict)

    whole: Snapshot = field(init=False)
    snapshot: Snapshot = field(init=False)
    """The rows to clean: the `whole` source, or some of its partitions."""
    partitions: Partitions | None = None
    reference: Reference | None = None
    """What the fences come from, if not from the rows to clean."""
    baseline: dict[str, Any] | None = None
    """How the rows compare with the `reference`."""
    settled_columns: list[str] | None = None
    """Where the config names no columns, those that the `reference` or the partitions led to."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other column is not among those."""
    reviews: list[Review] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Sentences for the user about reviews, the baseline and partitions."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """More JSON files for `inputs/`, by name."""
    plan: Plan = field(init=False)
    checker: Checker | None = field(init=False)
    data: Dataset = field(init=False)
    contract_failures: dict[str, int] = field(init=False)
    """Rows, by the check that they failed."""
    decisions: dict[str, Decisions] = field(default_factory=dict)
    """People's reviews that apply to this run, by column."""
    fitted: tuple[Fitted, ...] = field(init=False)
    applied: Applied = field(init=False)
    regression: list[dict[str, Any]] = field(default_factory=list)
    sensitivity: dict[str, Any] = field(default_factory=dict)
    gates: list[dict[str, Any]] = field(default_factory=list)
    """Each has at least `name`, `passed` and `message`."""

    @cached_property
    def profile(self) -> dict[str, Any]:
        """Made on first use, since a `farout.clean` may never be asked for it."""
        from farout.analysis.profile import profile

        return profile(self.data, self.plan, self.applied.columns)

    @property
    def status(self) -> Status:
        return "passed" if all(gate["passed"] for gate in self.gates) else "blocked"

    @property
    def record(self) -> Record | None:
        return self.stage.record if self.stage else None

    def write_json(self, name: str, data: Any) -> None:
        if self.folder:
            (self.folder / name).write_text(to_json(data), encoding="utf-8")


def step(function: Callable[[Run], None]) -> Callable[[Run], None]:
    """Time a step, and report its progress."""

    @wraps(function)
    def timed(run: Run) -> None:
        name, started = function.__name__, time.perf_counter()
        if tell := run.options.progress:
            run.work.progress = lambda done, total: tell(run.job.name, name, done, total)
            tell(run.job.name, name, 0, 1)
        function(run)
        run.timings[name] = round(time.perf_counter() - started, 3)

    return timed
