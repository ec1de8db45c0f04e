"""What every step of a run is given: the job, the options, and the places to work and write in."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from farout import version
from farout.engine.outputs import Outputs
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Mapper, Workspace
from farout.plain import to_json
from farout.schemas.config import Job
from farout.schemas.record import RunFields
from farout.secrets import scrub
from farout.store.record import Record
from farout.store.staging import Stage

P = ParamSpec("P")
R = TypeVar("R")
StepProgress = Callable[[str, str, int, int], None]
"""Called with the table, the step, and the pieces done and in all."""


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
    progress: StepProgress | None = None


@dataclass(frozen=True, repr=False)  # a job may hold a password
class RunContext:
    """All that is known before the first step. What a step finds is its return value, and never goes here."""

    job: Job
    options: Options
    run_id: str
    started: datetime
    work: Workspace
    outputs: Outputs
    """Where the run's tables go: its staged folder, or memory."""
    stage: Stage | None = None
    """None if the run is not recorded."""
    frame: Snapshot | None = None
    """A table that the caller passed, in place of the job's source."""
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds by step, kept by `step`."""

    @property
    def folder(self) -> Path | None:
        return self.outputs.folder

    @property
    def record(self) -> Record | None:
        return self.stage.record if self.stage else None

    @property
    def record_fields(self) -> RunFields:
        """What the record says of a run, however it ends."""
        return {
            "run_id": self.run_id,
            "started": self.started.isoformat(),
            "trigger": scrub(self.options.trigger),
            "forced": self.options.force,
            "flow_run_id": self.options.flow_run_id,
            "version": version.VERSION,
        }

    def write_json(self, name: str, data: Any) -> None:
        if self.folder:
            (self.folder / name).write_text(to_json(data), encoding="utf-8")


def step(function: Callable[Concatenate[RunContext, P], R]) -> Callable[Concatenate[RunContext, P], R]:
    """Time a step, and report its progress."""

    @wraps(function)
    def timed(run: RunContext, /, *arguments: P.args, **keys: P.kwargs) -> R:
        name, started = function.__name__, time.perf_counter()
        if progress := run.options.progress:
            run.work.progress = lambda done, total: progress(run.job.name, name, done, total)
            progress(run.job.name, name, 0, 1)
        result = function(run, *arguments, **keys)
        run.timings[name] = round(time.perf_counter() - started, 3)
        return result

    return timed
