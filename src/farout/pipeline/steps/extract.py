"""Read the source, and decide which rows to clean and what to judge them by."""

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
from farout.incremental.assembly import assemble
from farout.incremental.baselines.choice import ChosenBaseline, choose_baseline, settle_columns
from farout.incremental.digests import Digests, digest
from farout.incremental.due import Comparison
from farout.incremental.file_rows import with_file_rows
from farout.incremental.holds import end_vanished_holds
from farout.incremental.scope import Scope
from farout.incremental.source_partitions import find_partitions
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.publish import check_target
from farout.pipeline.steps.skip import is_current, rollback_notices, skip
from farout.pipeline.unused import better_as_text, text_by_contract
from farout.reports.words import listing
from farout.schemas.record import RunFields
from farout.schemas.sections.reprocessing import Incremental
from farout.schemas.sections.source import Source
from farout.sources import extract as sources
from farout.store.ledger import WHOLE, Ledger, read_ledger
from farout.store.partitions import in_order
from farout.store.reviews import Review, standing


@dataclass(frozen=True)
class Extracted:
    scope: Scope
    """Holds the source, and the rows of it to clean."""
    ledger: Ledger
    """The table's state before this run."""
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
    # The ledger is read before the reviews, so that it counts none that the run has not taken up.
    ledger = read_ledger(record, run.job.name) if record else Ledger()
    check_target(run, ledger)
    by_partition = table.partition_by or table.incremental != Incremental()
    if record is None and by_partition:
        setting = "partition_by" if table.partition_by else "incremental"
        raise InputError(f"`{setting}` needs earlier runs to compare with. Give an `output` folder.")
    if record is None:
        source, notices = _read(run, table.source)
        return _extracted(run, Scope.whole(source), ledger, "", (), {}, notices)
    ledger.catch_up(record, run.job.name)  # the check may have recorded a publish that was cut short
    reviews = standing(record, run.job.name)
    return (_due_partitions if by_partition else _whole_table)(run, ledger, reviews, Digests(run.job))


def _whole_table(
    run: RunContext, ledger: Ledger, reviews: list[Review], digests: Digests
) -> Extracted | Outcome:
    """Take every row, unless the last run is still current. Files are only hashed to find that out."""
    inputs, setting = digest(digests.settings, reviews), run.job.table.source
    last = next(reversed(ledger.runs.values()), None)
    if last is None or last.get("inputs") != inputs or run.options.force or not is_current(run, ledger, last):
        last = None
    of_files = last and setting.path and not run.frame
    known = run.work.run_on_worker(sources.fingerprint, setting, run.job.base) if of_files else None
    if last and known == last["fingerprint"]:
        return skip(run, ledger, last, ())
    source, notices = _read(run, setting)
    if last and source.fingerprint == last["fingerprint"]:
        return skip(run, ledger, last, notices)
    fields: RunFields = {"inputs": inputs, "cleaning": digests.cleaning}
    return _extracted(run, Scope.whole(source), ledger, digests.fitting, reviews, fields, notices)


def _due_partitions(
    run: RunContext, ledger: Ledger, reviews: list[Review], digests: Digests
) -> Extracted | Outcome:
    """Take the partitions that are new or have changed. Skip the run if there are none."""
    assert run.record
    source = find_partitions(run, ledger, lambda setting: _read(run, setting)[0])
    notices = (*source.snapshot.notices, *source.notices, *end_vanished_holds(run, ledger, source))
    state = Comparison(run, run.record, ledger, source, digests)
    # An empty source is a fault, unless it only brings what is new.
    is_empty = not (source.labels or (state.merges and ledger.latest))
    due = set() if is_empty else state.due()
    if not due:
        runs = (
            entry for entry in reversed(ledger.runs.values()) if is_empty or entry.get("partitions") != {}
        )
        last = next(runs, None)
        if last and is_empty and last.get("partitions") != {}:
            last = None
        if last and not run.options.force and is_current(run, ledger, last):
            return skip(run, ledger, last, (*notices, *assemble(state, due).notices))
        if not is_empty:  # the gate on the newest row's age needs a run to fail
            due = set(in_order(state.accepted | state.held)[-1:])
    scope = assemble(state, due)
    fields = _partition_fields(run, state, scope)
    return _extracted(run, scope, ledger, digests.fitting, reviews, fields, (*notices, *scope.notices))


def _partition_fields(run: RunContext, state: Comparison, scope: Scope) -> RunFields:
    totals = {
        label: [content["rows"], int(content["checksum"], 16)] for label, content in scope.contents.items()
    }
    fields: RunFields = {
        "settings": state.digests.settings,
        "cleaning": state.digests.cleaning,
        "schema": digest(
            scope.snapshot.schema.to_string(truncate_metadata=False, show_schema_metadata=False)
        ),
        "partitions": {label: state.digest(label, content) for label, content in totals.items()},
    }
    if by := scope.summary.get("partition_by"):
        fields["partition_by"] = by
    if not run.options.partition and state.source.labels:
        if newly := [label for label in scope.vanished if label not in state.ledger.aged_out]:
            fields["aged_out"] = newly
        if state.source.cursor:
            fields["cursor"] = state.source.cursor
    return fields


def _extracted(
    run: RunContext,
    scope: Scope,
    ledger: Ledger,
    fit_settings: str,
    reviews: Sequence[Review],
    fields: RunFields,
    notices: tuple[str, ...],
) -> Extracted:
    notices = (*notices, *rollback_notices(ledger, scope.due if scope.partitions else [WHOLE]))
    if not scope.snapshot.rows:
        return Extracted(scope, ledger, None, None, reviews, fields, notices)
    baseline = choose_baseline(run, scope, ledger, fit_settings)
    settled = settle_columns(run.job.table, scope, baseline)
    return Extracted(scope, ledger, baseline, settled, reviews, fields, (*notices, *baseline.notices))


def _read(run: RunContext, setting: Source) -> tuple[Snapshot, tuple[str, ...]]:
    """Return the source's rows, and any notice about how they were read."""
    table = run.job.table
    is_local = table.source.path and not re.search(r"://|\$\{", table.source.path)
    if table.contract is not None and is_local and not (run.frame or run.work.mapper):
        # Hashing leaves the interpreter free for the slowest imports. `extract` finds the hash or the error.
        with ThreadPoolExecutor(1) as background:
            background.submit(sources.fingerprint, table.source, run.job.base)
            import_module("pandera.pandas")
            if table.models:
                import_module("scipy.special")
    source = run.frame or _snapshot(run, setting)
    if run.stage:
        run.stage.amend({"fingerprint": source.fingerprint})
    text = text_by_contract(run.job, source)
    source = _snapshot(run, setting, text) if text else source
    if table.incremental != Incremental() or not (unused := better_as_text(run.job, source)):
        return source, source.notices
    notice = (
        f"Kept as text, since the run does not use it and converting it would change or reject cells: "
        f"{listing(unused)}. To convert it anyway, set `types` in `source`."
    )
    del source  # it may be held in memory
    source = _snapshot(run, setting, [*text, *unused])
    return source, (*source.notices, notice)


def _snapshot(run: RunContext, source: Source, as_text: Sequence[str] = ()) -> Snapshot:
    source = source.model_copy(update={"types": source.types | dict.fromkeys(as_text, "text")})
    table, work = run.job.table, run.work
    measures = None if table.columns is None else list(table.columns)
    read = partial(
        sources.extract, labels=table.group_by, in_place=bool(table.partition_by), measures=measures
    )
    return with_file_rows(run, partial(work.run_on_worker, read, source, run.job.base, table.key, work))
