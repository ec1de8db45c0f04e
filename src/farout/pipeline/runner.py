"""Begin a run, take it through the steps, and record how it ended."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from farout.context import Options, RunContext
from farout.engine.outputs import Outputs
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.errors import FaroutError
from farout.pipeline.index import write_index
from farout.pipeline.notify import notify
from farout.pipeline.order import Steps, run_steps
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.manifest import recorded_config
from farout.pipeline.steps.monitor import explaining_lost_columns
from farout.pipeline.steps.publish import publish_failure
from farout.schemas.config import Job
from farout.secrets import without_secrets
from farout.store.history import folder_of
from farout.store.staging import Stage, locked


def clean_table(job: Job, options: Options, steps: Steps | None = None) -> Outcome:
    """Run a job, and return its outcome. An error gives a `failed` outcome, and is not raised."""
    run = None
    try:
        with running(job, options) as run:
            outcome = run_steps(run, steps or Steps()).outcome
            outcome = replace(outcome, head=run.record.head() if run.record else None)
    except Exception as error:
        outcome = _failed(job, run, without_secrets(error))
    notify(job)
    return outcome


@contextmanager
def running(job: Job, options: Options, frame: Snapshot | None = None) -> Iterator[RunContext]:
    """Begin a run, once the table's earlier runs have ended.

    An error inside is recorded, leaves nothing behind, and is raised.
    """
    if job.output is None:
        work = Workspace(None, options.memory_limit, options.threads, options.mapper)
        yield RunContext(job, options, *_begin(), work, Outputs(None), frame=frame)
        return
    if options.progress:
        options.progress(job.name, "waiting", 0, 1)
    with locked(job.output, job.name) as record:
        run_id, started = _begin()
        stage = Stage(record, job.name, run_id)
        work = Workspace(stage.root / "scratch", options.memory_limit, options.threads, options.mapper)
        run = RunContext(job, options, run_id, started, work, Outputs(stage.folder), stage, frame)
        try:
            stage.begin({**run.record_fields, "config": recorded_config(job.table), "fingerprint": None})
            with explaining_lost_columns(run):
                yield run
        except BaseException as error:
            # A record that cannot be written must not hide the first error. The next run records this one.
            with suppress(OSError, FaroutError):
                stage.fail(str(without_secrets(error)))
                write_index(record)
            if isinstance(error, Exception):
                publish_failure(run)
            raise
        if stage.target.exists():
            with suppress(OSError):  # the run stands without it, and `farout index` tells what is wrong
                write_index(record)


def _begin() -> tuple[str, datetime]:
    """Return a new run's id and time. A table's ids sort in the order of its runs."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}", now


def _failed(job: Job, run: RunContext | None, error: FaroutError) -> Outcome:
    """Return the outcome of an error, with what the record holds of the run."""
    outcome = Outcome(
        job.name, run.run_id if run else "", "failed", error=str(error), exit_status=error.exit_status
    )
    if run and run.record:
        with suppress(OSError, FaroutError):
            for entry in run.record.entries(job.name, "run", "failure"):
                if entry["run_id"] == run.run_id:
                    outcome = replace(outcome, head=entry["hash"])
                    if "manifest" in entry:  # it was committed, and then failed to publish
                        path = folder_of(run.record, entry)
                        outcome = replace(outcome, path=path, rows=entry["rows"], flags=entry["flags"])
    return outcome
