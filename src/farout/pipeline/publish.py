"""Step 9: hand a passed run's table to its target."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from farout.errors import InputError
from farout.pipeline.run import Run, step

if TYPE_CHECKING:
    from farout.publish.publisher import Publisher


def check_target(run: Run) -> None:
    """Refuse a target that cannot be published to, before the work is done."""
    if publisher := _publisher(run):
        publisher.target.inspect()


def is_published(run: Run) -> bool:
    """Whether the target holds all that the record says it should."""
    publisher = _publisher(run)
    return publisher is None or publisher.is_current()


@step
def publish(run: Run) -> None:
    if run.status == "passed" and (publisher := _publisher(run)):
        backfill = bool(run.options.partition)
        publisher.publish(run.run_id, run.work.scratch, run.work.memory_limit, backfill=backfill)
        assert run.outcome
        run.outcome = replace(run.outcome, published=publisher.target.label())


def _publisher(run: Run) -> Publisher | None:
    if run.job.table.publish is None:
        return None
    if run.record is None:
        raise InputError("`publish` needs `output` too: a table is published from its recorded run.")
    from farout.publish.publisher import Publisher

    return Publisher(run.job, run.record)
