"""Step 1: read the source into a snapshot, and see what there is to do."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

from farout.engine.elsewhere import on_a_worker
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.baseline import choose_baseline
from farout.incremental.digests import Digests, digest
from farout.incremental.partitioning import Partitions
from farout.pipeline.freshness import has_gone_stale
from farout.pipeline.manifest import opening
from farout.pipeline.publish import check_target, is_published
from farout.pipeline.run import Outcome, Run, step
from farout.pipeline.unused import better_as_text
from farout.reports.words import listing
from farout.schemas.source import Source
from farout.sources import extract as sources
from farout.store.history import folder_of, read_manifest
from farout.store.record import Entry
from farout.store.reviews import standing


@step
def extract(run: Run) -> None:
    """Sets `run.outcome` if nothing has changed since the last run."""
    table, record = run.job.table, run.record
    if run.options.partition and not table.partition_by:
        raise InputError("--partition needs a partitioned table. Set `partition_by`, or drop the option.")
    check_target(run)
    if record is None:
        if table.partition_by:
            raise InputError("`partition_by` needs earlier runs to compare with. Give an `output` folder.")
        _read(run)
        choose_baseline(run, [], "")
        return
    run.notices.clear()  # this step may be tried again
    earlier = [entry for entry in record.entries(run.job.name, "run", skipped=False) if "manifest" in entry]
    run.reviews, digests = standing(record, run.job.name), Digests(run.job)
    if not (_by_partition if table.partition_by else _as_a_whole)(run, earlier, digests):
        choose_baseline(run, earlier, digests.fitting)


def _read(run: Run) -> None:
    table = run.job.table
    is_local = table.source.path and not re.search(r"://|\$\{", table.source.path)
    if table.contract is not None and is_local and not (run.frame or run.work.mapper):
        # Hashing leaves the interpreter free for the slowest import. `extract` finds the hash, or the error.
        with ThreadPoolExecutor(1) as background:
            background.submit(sources.fingerprint, table.source, run.job.base)
            import_module("pandera.pandas")
    run.snapshot = run.whole = run.frame or _snapshot(run, table.source)
    if unused := better_as_text(run):
        types = table.source.types | dict.fromkeys(unused, "text")
        run.snapshot = run.whole = _snapshot(run, table.source.model_copy(update={"types": types}))
        run.notices.append(
            f"Kept as text, since the run does not use it and some cells do not parse: {listing(unused)}. "
            "To quarantine those rows instead, set `types` in `source`."
        )


def _snapshot(run: Run, source: Source) -> Snapshot:
    table, work = run.job.table, run.work
    read = partial(sources.extract, labels=table.group_by, in_place=bool(table.partition_by))
    return on_a_worker(work, read, source, run.job.base, table.key, work)


def _as_a_whole(run: Run, earlier: list[Entry], digests: Digests) -> bool:
    """Read the source, unless the last run stands. Files are only hashed to find that out."""
    settings = run.recorded["inputs"] = digest(digests.settings, run.reviews)
    last = (
        earlier[-1] if earlier and earlier[-1].get("inputs") == settings and not run.options.force else None
    )
    source, known = run.job.table.source, None
    if last and source.path and not run.frame:
        known = on_a_worker(run.work, sources.fingerprint, source, run.job.base)
    if not known:
        _read(run)
    if last and last["fingerprint"] == (known or run.snapshot.fingerprint) and _stands(run, last):
        _skip(run, last)
        return True
    if known:
        _read(run)
    return False


def _by_partition(run: Run, earlier: list[Entry], digests: Digests) -> bool:
    """Narrow the run to the partitions that need it, unless none does."""
    _read(run)
    partitions = Partitions.of(run, earlier, digests.cleaning)
    due = partitions.due(run.options.partition, everything=run.options.force)
    passed = next((entry for entry in reversed(earlier) if entry["status"] == "passed"), None)
    if passed and partitions.digests and not due:
        if _stands(run, passed):
            _skip(run, passed)
            return True
        due = [label for label in passed["partitions"] if label in partitions.digests]
        due = due or list(partitions.digests)[-1:]
    own = {label: partitions.digests[label] for label in due}
    run.recorded |= {
        "inputs": digest(digests.settings, own),
        "partitions": own,
        "partition_by": partitions.by,
    }
    last = earlier[-1] if earlier and not run.options.force else None
    if (
        last
        and last["status"] == "blocked"
        and last.get("inputs") == run.recorded["inputs"]
        and _stands(run, last)
    ):
        _skip(run, last)
        return True
    partitions.narrow(run, due)
    return False


def _stands(run: Run, entry: Entry) -> bool:
    """Whether a run of the same inputs would come to the same end."""
    assert run.record
    if not (folder := folder_of(run.record, entry)).is_dir():
        return False
    return entry["status"] == "blocked" or (
        not has_gone_stale(run, read_manifest(folder)) and is_published(run)
    )


def _skip(run: Run, last: Entry) -> None:
    assert run.record and run.stage
    blocked = last["status"] == "blocked"
    switches = run.record.entries(run.job.name, "publish", "rollback")
    if switches and switches[-1]["kind"] == "rollback":
        run.notices.append(f"The target was rolled back to run {switches[-1]['run_id']}, and stays so.")
    fields = {name: value for name, value in opening(run).items() if name != "config"}
    fields |= {
        "status": "blocked" if blocked else "skipped",
        "same_as": last["run_id"],
        "notices": run.notices,
    }
    fields["failed_gates"] = last["failed_gates"]
    head = run.record.append("run", run.job.name, **fields)["hash"]
    run.stage.close()
    run.outcome = Outcome(
        run.job.name,
        last["run_id"],
        fields["status"],
        folder_of(run.record, last),
        last["rows"],
        last["flags"],
        exit_status=int(blocked),
        head=head,
        notices=tuple(run.notices),
    )
