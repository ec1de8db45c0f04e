"""Step 1: read the source, and decide which rows to clean and what to judge them by."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

from farout.cleaning.plan import SettledColumns
from farout.context import RunContext, step
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.baseline import ChosenBaseline, choose_baseline, settle_columns
from farout.incremental.digests import Digests, digest
from farout.incremental.partitioning import Partitions
from farout.incremental.scope import Scope, vanished_notices
from farout.pipeline.outcome import Outcome
from farout.pipeline.publish import check_target
from farout.pipeline.skip import is_current, skip
from farout.pipeline.unused import better_as_text, text_by_contract
from farout.reports.words import listing
from farout.schemas.record import RunEntry, RunFields
from farout.schemas.source import Source
from farout.sources import extract as sources
from farout.store.history import committed_runs
from farout.store.ledger import read_ledger
from farout.store.reviews import Review, standing


@dataclass(frozen=True)
class Extracted:
    scope: Scope
    """Holds the source, and the rows of it to clean."""
    baseline: ChosenBaseline | None = None
    """None if there are no rows."""
    settled_columns: SettledColumns | None = None
    reviews: Sequence[Review] = ()
    """The table's standing reviews."""
    record_fields: RunFields = field(default_factory=RunFields)
    """What a later run needs in the record, to know whether anything has changed."""
    notices: tuple[str, ...] = ()


@step
def extract(run: RunContext) -> Extracted | Outcome:
    """Read the source. If source, config and reviews are unchanged, skip the run and return its outcome."""
    table, record = run.job.table, run.record
    if run.options.partition and not table.partition_by:
        raise InputError("--partition needs a partitioned table. Set `partition_by`, or drop the option.")
    check_target(run)
    if record is None:
        if table.partition_by:
            raise InputError("`partition_by` needs earlier runs to compare with. Give an `output` folder.")
        source, notices = _read(run)
        return _extracted(run, Scope.whole(source), [], "", (), {}, notices)
    choose = _changed_partitions if table.partition_by else _whole_table
    return choose(run, committed_runs(record, run.job.name), standing(record, run.job.name), Digests(run.job))


def _whole_table(
    run: RunContext, earlier: list[RunEntry], reviews: list[Review], digests: Digests
) -> Extracted | Outcome:
    """Take every row, unless the last run is still current. Files are only hashed to find that out."""
    inputs, setting = digest(digests.settings, reviews), run.job.table.source
    last = earlier[-1] if earlier and earlier[-1].get("inputs") == inputs and not run.options.force else None
    known = None
    if last and setting.path and not run.frame:
        known = run.work.run_on_worker(sources.fingerprint, setting, run.job.base)
        if known and known == last["fingerprint"] and is_current(run, last):
            return skip(run, last, ())
    source, notices = _read(run)
    if last and not known and source.fingerprint == last["fingerprint"] and is_current(run, last):
        return skip(run, last, notices)
    return _extracted(
        run, Scope.whole(source), earlier, digests.fitting, reviews, {"inputs": inputs}, notices
    )


def _changed_partitions(
    run: RunContext, earlier: list[RunEntry], reviews: list[Review], digests: Digests
) -> Extracted | Outcome:
    """Take the partitions that are new or have changed. Skip the run if there are none."""
    source, notices = _read(run)
    partitions = Partitions.of(run, source, earlier, digests.cleaning)
    assert run.record
    current = read_ledger(run.record, run.job.name).current
    if run.options.partition and current and current.by != partitions.by:
        raise InputError("`partition_by` has changed, so every row is due. Run once without --partition.")
    skip_notices = (*notices, *vanished_notices(partitions.vanished))
    due = partitions.due(run.options.partition, everything=run.options.force)
    passed = next((entry for entry in reversed(earlier) if entry["status"] == "passed"), None)
    if passed and partitions.digests and not due:
        if is_current(run, passed):
            return skip(run, passed, skip_notices)
        due = [label for label in passed["partitions"] if label in partitions.digests]
        due = due or list(partitions.digests)[-1:]
    due_digests = {label: partitions.digests[label] for label in due}
    inputs = digest(digests.settings, due_digests)
    last = earlier[-1] if earlier and not run.options.force else None
    if last and last["status"] == "blocked" and last.get("inputs") == inputs and is_current(run, last):
        return skip(run, last, skip_notices)
    scope = Scope.of_partitions(run, partitions, due)
    fields: RunFields = {"inputs": inputs, "partitions": due_digests, "partition_by": partitions.by}
    if scope.moved:
        fields["moved"] = list(scope.moved)
    return _extracted(run, scope, earlier, digests.fitting, reviews, fields, (*notices, *scope.notices))


def _extracted(
    run: RunContext,
    scope: Scope,
    earlier: list[RunEntry],
    fit_settings: str,
    reviews: Sequence[Review],
    fields: RunFields,
    notices: tuple[str, ...],
) -> Extracted:
    if not scope.snapshot.rows:
        return Extracted(scope, None, None, reviews, fields, notices)
    baseline = choose_baseline(run, scope, earlier, fit_settings)
    settled = settle_columns(run.job.table, scope, baseline)
    return Extracted(scope, baseline, settled, reviews, fields, (*notices, *baseline.notices))


def _read(run: RunContext) -> tuple[Snapshot, tuple[str, ...]]:
    """Return the whole source, and any notice about how it was read."""
    table = run.job.table
    is_local = table.source.path and not re.search(r"://|\$\{", table.source.path)
    if table.contract is not None and is_local and not (run.frame or run.work.mapper):
        # Hashing leaves the interpreter free for the slowest import. `extract` finds the hash, or the error.
        with ThreadPoolExecutor(1) as background:
            background.submit(sources.fingerprint, table.source, run.job.base)
            import_module("pandera.pandas")
    source = run.frame or _snapshot(run, table.source)
    if run.stage:
        run.stage.amend({"fingerprint": source.fingerprint})
    text = text_by_contract(run.job, source)
    source = _snapshot(run, table.source, text) if text else source
    if not (unused := better_as_text(run.job, source)):
        return source, source.notices
    notice = (
        f"Kept as text, since the run does not use it and converting it would change or reject cells: "
        f"{listing(unused)}. To convert it anyway, set `types` in `source`."
    )
    del source  # it may be held in memory
    source = _snapshot(run, table.source, [*text, *unused])
    return source, (*source.notices, notice)


def _snapshot(run: RunContext, source: Source, as_text: Sequence[str] = ()) -> Snapshot:
    source = source.model_copy(update={"types": source.types | dict.fromkeys(as_text, "text")})
    table, work = run.job.table, run.work
    measures = None if table.columns is None else list(table.columns)
    read = partial(
        sources.extract, labels=table.group_by, in_place=bool(table.partition_by), measures=measures
    )
    return work.run_on_worker(read, source, run.job.base, table.key, work)
