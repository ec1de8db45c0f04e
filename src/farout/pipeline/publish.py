"""Step 9: hand a passed run's table to its target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from farout.context import RunContext, step
from farout.errors import FaroutError, InputError
from farout.pipeline.outcome import Outcome
from farout.schemas.config import Job
from farout.store.record import Record

if TYPE_CHECKING:
    from farout.publish.publisher import Publisher

R = TypeVar("R")


def check_target(run: RunContext) -> None:
    """Refuse a target that cannot be published to, before the work is done."""
    if run.job.table.publish:
        _with_publisher(run, lambda publisher: publisher.target.inspect())


def is_published(run: RunContext) -> bool:
    """Whether the target holds all that the record says it should."""
    return not run.job.table.publish or _with_publisher(run, lambda publisher: publisher.is_current())


@step
def publish(run: RunContext, committed: Outcome) -> Outcome:
    """Copy the committed run's `treated` table to the target, if the run passed."""
    if committed.status != "passed" or not run.job.table.publish:
        return committed
    run_id, scratch, memory = run.run_id, run.work.scratch, run.work.memory_limit
    backfill = bool(run.options.partition)

    def deliver(publisher: Publisher) -> str:
        publisher.publish(run_id, scratch, memory, backfill=backfill)
        return publisher.target.label()

    return replace(committed, published=_with_publisher(run, deliver))


def _with_publisher(run: RunContext, use: Callable[[Publisher], R]) -> R:
    if run.record is None:
        raise InputError("`publish` needs `output` too: a table is published from its recorded run.")
    return run.work.run_on_worker(_use, run.job, run.record, run.work.scratch, use)


def _use(job: Job, record: Record, scratch: Path, use: Callable[[Publisher], R]) -> R:
    from farout.publish.publisher import publishing

    with publishing(job, record) as publisher:
        if not scratch.is_dir():  # whoever locks the table next clears it
            raise FaroutError("The run ended before its worker could publish it. Run again.")
        return use(publisher)
