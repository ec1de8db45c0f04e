"""End a hold by a person's decision."""

from __future__ import annotations

from farout.engine.workspace import default_memory_limit
from farout.errors import InputError
from farout.publish.publisher import outside_a_run, publishing
from farout.reports.words import listing
from farout.schemas.config import Job
from farout.store.history import folder_of
from farout.store.ledger import Ledger, Version, read_ledger
from farout.store.partitions import in_order, select
from farout.store.record import Entry


def approve(
    job: Job,
    partition: str | None,
    reviewer: str,
    reason: str,
    *,
    run_id: str | None = None,
    discard: bool = False,
) -> Entry:
    """Accept held partitions as their run cleaned them, publish them, and return the record's new entry.

    `partition` is one or a range, and None is all that are held. With `run_id`, only that run's holds may be
    approved. `discard` ends the holds and accepts nothing.
    """
    if not (reviewer.strip() and reason.strip()):
        raise InputError("An approval needs a name and a reason. Give --reviewer and --reason.")
    with outside_a_run(job, "approval") as (record, scratch):
        if job.table.publish:
            with publishing(job, record) as publisher:
                publisher.check()
        ledger = read_ledger(record, job.name)
        versions = _chosen(ledger, job.name, partition)
        for version in versions:
            if run_id not in (None, version.run_id):
                raise InputError(f"Run {version.run_id} has cleaned these rows again. Look at it first.")
            if not discard and ledger.predates_rollback(version):
                raise InputError("The table was rolled back after this hold. Use `farout run`, then approve.")
            if not (discard or folder_of(record, version.entry).is_dir()):
                raise InputError(f"The folder of run {version.run_id} is gone. Use `farout run` to redo it.")
        entry = record.append(
            "withdrawal" if discard else "approval",
            job.name,
            run_id=max(version.run_id for version in versions),
            partitions={version.label: version.run_id for version in versions},
            gates=sorted({name for version in versions for name in version.gates}),
            reviewer=reviewer,
            reason=reason,
        )
        if job.table.publish and not discard:
            with publishing(job, record) as publisher:
                publisher.publish(scratch, default_memory_limit())
        return entry


def _chosen(ledger: Ledger, table: str, partition: str | None) -> list[Version]:
    """Return the held versions that were asked for, with those that only wait for them."""
    held = in_order(ledger.held)
    if not held:
        raise InputError(f"Nothing of {table!r} is held. `farout runs` shows how its runs ended.")
    if partition is not None and ledger.held[held[0]].by is None:
        raise InputError(f"The table {table!r} has no partitions. Drop --partition.")
    labels = held if partition is None else select(held, partition, must_exist=False)
    if not labels:
        raise InputError(f"Partition {partition} of {table!r} is not held. These are: {listing(held)}.")
    linked = {label: ledger.held[label] for label in ledger.linked(labels)}
    if others := in_order(label for label in linked.keys() - labels if not linked[label].waits):
        raise InputError(
            f"Partition {partition} shares rows with {listing(others)}, which is held too, so they can only "
            "go together. Give a range that has them all, or no --partition."
        )
    return [linked[label] for label in in_order(linked)]
