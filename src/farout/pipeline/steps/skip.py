"""End a run early when an earlier run of the same inputs is still current."""

from collections.abc import Collection, Sequence

from farout.context import RunContext
from farout.incremental.holds import held_notice
from farout.pipeline.freshness import has_gone_stale
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.publish import update_target
from farout.reports.words import listing
from farout.schemas.record import RunFields
from farout.store.files import REPORT
from farout.store.history import folder_of, read_manifest
from farout.store.ledger import Ledger
from farout.store.partitions import in_order
from farout.store.record import Entry
from farout.store.remote.mirror import fetch


def is_current(run: RunContext, ledger: Ledger, entry: Entry) -> bool:
    """Return whether a run of the same inputs as `entry` would end in the same way."""
    assert run.record
    if not (folder := folder_of(run.record, entry)).is_dir():
        return False
    # A hold that was discarded must not pass for an accepted run.
    if not (ledger.held or ledger.holds_nothing(entry) or "partitions" in entry):
        return False
    return bool(ledger.held) or not has_gone_stale(run, read_manifest(folder))


def rollback_notices(ledger: Ledger, replaced: Collection[str] = ()) -> list[str]:
    """Say what a rollback keeps out of the target, apart from the partitions that a run replaces."""
    labels = in_order(set(ledger.rolled_back) - set(replaced))
    if not (labels and ledger.current) or (replaced and ledger.current.by != ledger.by):
        return []
    if not (ledger.by and ledger.current.by):
        return [f"The target was rolled back to run {ledger.current.run_id}, and stays so."]
    what = f"Partition {labels[0]} was" if len(labels) == 1 else f"Partitions {listing(labels)} were"
    return [f"{what} rolled back. Each stays so until it changes or a run is forced."]


def skip(run: RunContext, ledger: Ledger, last: Entry, notices: Sequence[str]) -> Outcome:
    """Record that this run is the same as `last`, and return that run's outcome.

    If the target was behind the record or differed from it, it is put right, and the run counts as passed.
    """
    assert run.record and run.stage
    published = update_target(run, ledger)
    notices = [*notices, *(published.notices if published else ()), *rollback_notices(ledger)]
    failed = list(dict.fromkeys(name for version in ledger.held.values() for name in version.gates))
    if ledger.held:
        notices.append(held_notice(run.job.name, ledger.held))
    elif last.get("partitions") == {}:  # the source is still empty
        failed = last["failed_gates"]
    blocked = bool(failed)
    fields: RunFields = {
        **run.record_fields,
        "status": "blocked" if blocked else "passed" if published else "skipped",
        "same_as": last["run_id"],
        "notices": notices,
        "failed_gates": failed,
    }
    run.record.append("run", run.job.name, **fields)
    run.stage.close()
    return Outcome(
        run.job.name,
        last["run_id"],
        fields["status"],
        fetch(folder_of(run.record, last), REPORT),
        last["rows"],
        last["flags"],
        exit_status=int(blocked),
        repeated=True,
        notices=tuple(notices),
        published=published.target if published else None,
    )
