"""End a run early when an earlier run of the same inputs is still current."""

from collections.abc import Sequence

from farout.context import RunContext
from farout.pipeline.freshness import has_gone_stale
from farout.pipeline.outcome import Outcome
from farout.pipeline.publish import update_target
from farout.schemas.record import RunEntry, RunFields
from farout.store.files import REPORTED
from farout.store.history import folder_of, read_manifest
from farout.store.remote.mirror import fetch


def is_current(run: RunContext, entry: RunEntry) -> bool:
    """Return whether a run of the same inputs as `entry` would end in the same way."""
    assert run.record
    if not (folder := folder_of(run.record, entry)).is_dir():
        return False
    return entry["status"] == "blocked" or not has_gone_stale(run, read_manifest(folder))


def skip(run: RunContext, last: RunEntry, notices: Sequence[str]) -> Outcome:
    """Record that this run is the same as `last`, and return that run's outcome.

    If the target was behind the record or differed from it, it is put right, and the run counts as passed.
    """
    assert run.record and run.stage
    published = update_target(run)
    blocked, notices = last["status"] == "blocked", [*notices, *(published.notices if published else ())]
    switches = run.record.entries(run.job.name, "publish", "rollback")
    if switches and switches[-1]["kind"] == "rollback":
        notices.append(f"The target was rolled back to run {switches[-1]['run_id']}, and stays so.")
    fields: RunFields = {
        **run.record_fields,
        "status": "blocked" if blocked else "passed" if published else "skipped",
        "same_as": last["run_id"],
        "notices": notices,
        "failed_gates": last["failed_gates"],
    }
    run.record.append("run", run.job.name, **fields)
    run.stage.close()
    return Outcome(
        run.job.name,
        last["run_id"],
        fields["status"],
        fetch(folder_of(run.record, last), *REPORTED),
        last["rows"],
        last["flags"],
        exit_status=int(blocked),
        notices=tuple(notices),
        published=published.target if published else None,
    )
