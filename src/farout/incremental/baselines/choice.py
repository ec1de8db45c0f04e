"""Choose what a run's fences are fitted on: its rows, other rows of the source, or an earlier run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from farout.cleaning.plan import SettledColumns, make_plan
from farout.context import RunContext
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.baselines.periods import fixed_period, rolling_period
from farout.incremental.scope import Scope
from farout.incremental.streams import Stream, collect, snapshot_stream
from farout.schemas.record import FitOrigin, RunFields
from farout.schemas.sections.reprocessing import FIRST
from farout.schemas.table import Table
from farout.sources.measures import NO_VALUES
from farout.store.files import MANIFEST
from farout.store.fits import has_outdated_fits
from farout.store.history import find_folder, folder_of, read_manifest, run_in_a_bucket
from farout.store.ledger import Ledger, count_rows
from farout.store.record import Entry
from farout.store.recorded import chosen_columns
from farout.store.staging import check_folder


@dataclass(frozen=True)
class ChosenBaseline:
    origin: FitOrigin
    basis: Path | Snapshot | None = None
    """A run folder with fits to reuse, or rows to fit on. None fits on the rows that are cleaned."""
    description: str = ""
    supplier: str | None = None
    """The id of the run whose folder is the `basis`."""
    newest: float | None = None
    """Under a rolling baseline: the time of the newest row."""
    notices: tuple[str, ...] = ()

    @property
    def record_fields(self) -> RunFields:
        fields: RunFields = {"model": self.origin}
        if self.supplier:
            fields["baseline"] = self.supplier
        if self.newest is not None:
            fields["newest"] = self.newest
        return fields


def choose_baseline(run: RunContext, scope: Scope, ledger: Ledger, settings: str) -> ChosenBaseline:
    """Choose by the config's `baseline`. `settings` is the digest of those that decide the fences."""
    default = ChosenBaseline({"settings": settings, "run": run.run_id, "rows": scope.snapshot.rows})
    passed = [entry for entry in ledger.runs.values() if ledger.holds_nothing(entry)]
    alike = [entry for entry in passed if entry.get("model", {}).get("settings") == settings]
    alike = [entry for entry in alike if run.record and folder_of(run.record, entry).is_dir()]
    setting = run.job.table.baseline
    if setting is None:
        return _accepted_partitions(run, scope, alike, default) if scope.by.column else default
    if setting.run == FIRST:
        if run.record is None:
            raise InputError("`baseline: first` needs earlier runs. Give an `output` folder.")
        notice = "No run has passed under these settings yet, so this one sets the baseline."
        return _fits_of(run, _first(run, alike)) if alike else replace(default, notices=(notice,))
    if setting.run is not None:
        return _named_run(run, setting.run, default)
    period = (
        rolling_period(run, scope, setting, passed) if setting.last else fixed_period(run, scope, setting)
    )
    if (rows := collect(period.rows, scope.snapshot, run.work)).rows:
        return replace(_on_rows(run, default, rows, period.description), newest=period.newest)
    if not setting.last:
        raise InputError(f"The baseline is {period.description}, and there are none. Change the period.")
    fallback = "the last passed run's fences stand in" if alike else "the run is judged by its own rows"
    notice = f"The source has no rows in {period.description}, so {fallback}."
    return replace(_fits_of(run, alike[-1]) if alike else default, newest=period.newest, notices=(notice,))


def with_new_groups(
    run: RunContext, scope: Scope, rows: Stream, instead_of: ChosenBaseline
) -> ChosenBaseline:
    """Return the baseline that fits on the accepted partitions, and on the load's `rows` of new groups."""
    assert scope.partitions
    basis = collect([*scope.accepted_rows(scope.partitions.accepted), rows], scope.snapshot, run.work)
    return _on_rows(run, instead_of, basis, "the accepted partitions, and new groups by their own rows")


def settle_columns(table: Table, scope: Scope, baseline: ChosenBaseline) -> SettledColumns | None:
    """Where the config names no columns, take the baseline's: a small load might suggest others."""
    if not (baseline.basis or scope.by.column):
        return None
    partition_column = scope.by.column
    settled = None
    if table.columns is None:
        if isinstance(baseline.basis, Path):
            manifest = read_manifest(baseline.basis)
            names, new = chosen_columns(manifest), _new_measures(table, scope.snapshot, baseline.basis)
            left_out = manifest["left_out"] | dict.fromkeys(new, "the baseline has no fences for it")
        else:
            plan = make_plan(table, baseline.basis or scope.snapshot)
            names, left_out = [name for name, m in plan.measures.items() if m.methods], plan.left_out
        settled = SettledColumns([name for name in names if name != partition_column], left_out)
    if partition_column and partition_column in make_plan(table, scope.snapshot, settled).measures:
        raise InputError(
            f"{partition_column!r} decides a row's partition, so it cannot be assessed. Leave it out."
        )
    return settled


def _first(run: RunContext, alike: list[Entry]) -> Entry:
    """Return the first run or, if its fits are outdated, the run that has since made them anew."""
    assert run.record
    heirs = (entry for entry in alike if entry["model"]["run"] == alike[0]["model"]["run"])
    return next((entry for entry in heirs if not has_outdated_fits(folder_of(run.record, entry))), alike[0])


def _accepted_partitions(
    run: RunContext, scope: Scope, alike: list[Entry], default: ChosenBaseline
) -> ChosenBaseline:
    """Fit on accepted rows only, and reuse the fences until there are twice as many of those."""
    assert scope.partitions and run.record
    accepted, load = scope.partitions.accepted, snapshot_stream(scope.snapshot)
    afresh = run.options.force and not run.options.partition
    # A forced run may be restating the table, so what it changes is not judged by the old rows.
    trusted = (accepted.keys() - scope.due) | scope.unchanged if afresh else set(accepted)
    newest = max((accepted[label].entry for label in trusted), key=lambda e: e["number"], default=None)
    if newest is None or _new_measures(run.job.table, scope.snapshot, folder_of(run.record, newest)):
        # No accepted rows can set the fences. The load does, without any partitions that are held.
        untested = set(scope.due) - scope.partitions.held.keys() or set(scope.due)
        streams = [*scope.accepted_rows(), *scope.uncleaned_rows()]
        if not streams and len(untested) == len(scope.due):
            return default
        streams.append(load.where(lambda table: scope.by.within(table, untested), scope.by.columns))
        return _on_rows(
            run, default, collect(streams, scope.snapshot, run.work), "the rows that are not held"
        )
    reusable = alike and not _new_measures(run.job.table, scope.snapshot, folder_of(run.record, alike[-1]))
    if reusable and not afresh and count_rows(accepted.values()) <= 2 * alike[-1]["model"]["rows"]:
        return _fits_of(run, alike[-1])
    if trusted == scope.unchanged == set(scope.due):
        return default
    rows = collect(scope.accepted_rows(trusted), scope.snapshot, run.work)
    return _on_rows(run, default, rows, "the accepted partitions")


def _on_rows(run: RunContext, instead_of: ChosenBaseline, rows: Snapshot, description: str) -> ChosenBaseline:
    origin: FitOrigin = {"settings": instead_of.origin["settings"], "run": run.run_id, "rows": rows.rows}
    return ChosenBaseline(origin, rows, f"{description} ({rows.rows:,} rows)")


def _fits_of(run: RunContext, entry: Entry) -> ChosenBaseline:
    """Reuse a run's fits. Each run stores those that it used, so the run that made them may be gone."""
    assert run.record
    return _stored(folder_of(run.record, entry), entry["model"], entry["run_id"])


def _named_run(run: RunContext, name: str, default: ChosenBaseline) -> ChosenBaseline:
    remote = run_in_a_bucket(name)
    folder = remote[1] if remote else run.job.base / Path(name).expanduser()
    if not (folder / MANIFEST).is_file():
        if run.record is None:
            raise InputError(f"The baseline {name!r} is not a run folder. Give its path, or an `output`.")
        try:
            folder = find_folder(run.record, name, tables=False)
        except InputError as error:
            kinds = "a run's id or folder, `first`, a period `{from: ..., to: ...}` or `{last: 90 days}`"
            raise InputError(f"`baseline` takes {kinds}. {error}") from None
    manifest = read_manifest(folder)
    run_id, status = manifest["run_id"], manifest["status"]
    chosen = _stored(folder, {**default.origin, "run": run_id}, run_id)
    return (
        chosen
        if status == "passed"
        else replace(chosen, notices=(f"The baseline, run {run_id}, was {status}.",))
    )


def _stored(folder: Path, origin: FitOrigin, supplier: str) -> ChosenBaseline:
    if problems := check_folder(folder, only=("fences.parquet", "inputs/")):
        raise InputError(f"The baseline in {folder} is damaged: {problems[0]}. Put back a copy of it.")
    return ChosenBaseline(origin, folder, f"the fences of run {origin['run']}", supplier)


def _new_measures(table: Table, snapshot: Snapshot, folder: Path) -> list[str]:
    """List the measures that an earlier run lacked or had no values of."""
    manifest = read_manifest(folder)
    seen = {column["name"] for column in manifest["source"]["schema"]}
    seen -= {name for name, why in manifest["left_out"].items() if why == NO_VALUES}
    if seen.issuperset(snapshot.schema.names):
        return []
    return [name for name in make_plan(table, snapshot).measures if name not in {*seen, *table.derived}]
