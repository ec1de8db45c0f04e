"""Begin and end a run, and take it through its steps."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from farout.engine.outputs import Outputs
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.errors import FaroutError
from farout.pipeline.apply import apply
from farout.pipeline.commit import commit
from farout.pipeline.compare import compare
from farout.pipeline.extract import extract
from farout.pipeline.fit import fit
from farout.pipeline.gate import gate
from farout.pipeline.index import write_index
from farout.pipeline.manifest import opening
from farout.pipeline.notify import notify
from farout.pipeline.publish import publish
from farout.pipeline.report import report
from farout.pipeline.run import Options, Outcome, Run
from farout.pipeline.validate import validate
from farout.schemas.config import Job
from farout.secrets import scrub
from farout.store.record import Record
from farout.store.staging import Stage, locked


@contextmanager
def running(job: Job, options: Options, frame: Snapshot | None = None) -> Iterator[Run]:
    """A run to take through the steps, once the table's earlier runs have ended.

    An error inside is recorded, leaves nothing behind, and is raised.
    """
    if job.output is None:
        work = Workspace(None, options.memory_limit, options.threads, options.mapper)
        yield Run(job, options, *_begin(), None, work, Outputs(None), frame)
        return
    if options.progress:
        options.progress(job.name, "waiting", 0, 1)
    with locked(job.output, job.name) as record:
        run_id, started = _begin()
        stage = Stage(record, job.name, run_id)
        work = Workspace(stage.root / "scratch", options.memory_limit, options.threads, options.mapper)
        run = Run(job, options, run_id, started, stage.folder, work, Outputs(stage.folder), frame, stage)
        try:
            stage.begin(opening(run))
            yield run
        except BaseException as error:
            _record_failure(run, stage, error)
            raise


def perform(run: Run) -> Outcome:
    extract(run)
    if run.outcome is None:  # or else nothing has changed since the last run
        for each in (validate, fit, apply, compare, gate, report, commit, publish):
            each(run)
    return finish(run)


def finish(run: Run) -> Outcome:
    """The outcome of a run that has taken its last step."""
    assert run.outcome is not None
    if run.record:
        run.outcome = replace(run.outcome, head=run.record.head())
        if run.outcome.run_id == run.run_id:
            _update_index(run.record)
    return run.outcome


def failed(job: Job, error: BaseException) -> Outcome:
    """The outcome of an error, with its run's id if it came through `running`."""
    known = isinstance(error, FaroutError)
    message = scrub(str(error) if known else f"{type(error).__name__}: {error}".removesuffix(": "))
    outcome = Outcome(job.name, "", "failed", error=message, exit_status=getattr(error, "exit_status", 3))
    return replace(outcome, **getattr(error, "farout_run", {}))


def clean_table(job: Job, options: Options) -> Outcome:
    """Run a job without Prefect. A failure is an outcome too."""
    try:
        with running(job, options) as run:
            outcome = perform(run)
    except Exception as error:
        outcome = failed(job, error)
    notify(job)
    return outcome


def _begin() -> tuple[str, datetime]:
    """A run's id and time. A table's ids sort in the order of its runs."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}", now


def _record_failure(run: Run, stage: Stage, error: BaseException) -> None:
    known: dict[str, object] = {"run_id": run.run_id}
    vars(error)["farout_run"] = known
    message = failed(run.job, error).error
    # A record that cannot be written must not hide the first error. The next run records this one.
    with suppress(OSError, FaroutError):
        if any(entry["run_id"] == run.run_id for entry in stage.record.entries(stage.table, "run")):
            entry = stage.record.append("failure", stage.table, run_id=run.run_id, error=message)
            if done := run.outcome:
                known |= {"path": done.path, "rows": done.rows, "flags": done.flags}
        else:
            stage.discard()
            fields = opening(run) | {
                "fingerprint": run.snapshot.fingerprint if "snapshot" in vars(run) else None
            }
            entry = stage.record.append("run", stage.table, **fields, status="failed", error=message)
        known["head"] = entry["hash"]
        _update_index(stage.record)


def _update_index(record: Record) -> None:
    with suppress(OSError):  # the run stands without it, and `farout index` tells what is wrong
        write_index(record)
