"""Write the accepted partitions to the target."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from farout.context import RunContext, step
from farout.errors import FaroutError, InputError
from farout.pipeline.outcome import Outcome
from farout.schemas.config import Job
from farout.store.ledger import Ledger
from farout.store.record import Record

if TYPE_CHECKING:
    from farout.publish.publisher import Published, Publisher

R = TypeVar("R")


def check_target(run: RunContext, ledger: Ledger) -> None:
    """Refuse a target that cannot be published to, before the work is done."""
    if run.job.table.publish:
        _with_publisher(run, lambda publisher: publisher.check(), ledger)


@step
def publish(run: RunContext, committed: Outcome) -> Outcome:
    """Copy to the target what the committed run has had accepted, and repair what differs from the record."""
    if not (published := update_target(run)):
        return committed
    return replace(committed, published=published.target, notices=(*committed.notices, *published.notices))


def update_target(run: RunContext, ledger: Ledger | None = None) -> Published | None:
    """Make the target hold what the record says. Return None if it did already."""
    if not run.job.table.publish:
        return None
    scratch, memory, checked = run.work.scratch, run.work.memory_limit, [run.run_id]
    return _with_publisher(run, lambda publisher: publisher.publish(scratch, memory, checked), ledger)


def publish_failure(run: RunContext) -> None:
    """Show a run that has failed in the target's table of runs, if the target can be reached."""
    if run.job.table.publish and run.job.table.publish.runs and run.record:
        scratch, memory = run.work.scratch, run.work.memory_limit
        with suppress(Exception):  # the run's own error is the one to tell
            _use(run.job, run.record, scratch, lambda publisher: publisher.publish_history(scratch, memory))


def _with_publisher(run: RunContext, use: Callable[[Publisher], R], ledger: Ledger | None = None) -> R:
    if run.record is None:
        raise InputError("`publish` needs `output` too: a table is published from its recorded run.")
    return run.work.run_on_worker(_use, run.job, run.record, run.work.scratch, use, ledger)


def _use(
    job: Job, record: Record, scratch: Path, use: Callable[[Publisher], R], ledger: Ledger | None = None
) -> R:
    from farout.publish.publisher import publishing

    with publishing(job, record, ledger) as publisher:
        if not scratch.is_dir():  # whoever locks the table next clears it
            raise FaroutError("The run ended before its worker could publish it. Run again.")
        return use(publisher)
