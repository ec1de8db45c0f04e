"""Choose what a run's fences are fitted on: its rows, other rows of the source, or an earlier run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from farout.cleaning.plan import SettledColumns, make_plan
from farout.context import RunContext
from farout.engine.snapshot import Snapshot
from farout.engine.subsets import subset
from farout.errors import InputError
from farout.incremental.periods import fixed_period, rolling_period
from farout.incremental.scope import Scope
from farout.schemas.record import FitOrigin, RunEntry, RunFields
from farout.schemas.reprocessing import FIRST
from farout.schemas.table import Table
from farout.sources.measures import NO_VALUES
from farout.store.files import MANIFEST
from farout.store.fits import has_outdated_fits
from farout.store.history import find_folder, folder_of, read_manifest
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


def choose_baseline(run: RunContext, scope: Scope, earlier: list[RunEntry], settings: str) -> ChosenBaseline:
    """`earlier` are the table's runs, and `settings` is the digest of the settings that decide the fences."""
    default = ChosenBaseline({"settings": settings, "run": run.run_id, "rows": scope.snapshot.rows})
    alike = [
        e for e in earlier if e["status"] == "passed" and "model" in e and e["model"]["settings"] == settings
    ]
    alike = [entry for entry in alike if run.record and folder_of(run.record, entry).is_dir()]
    setting = run.job.table.baseline
    if setting is None:
        return _other_partitions(run, scope, alike, default) if scope.partitions else default
    if setting.run == FIRST:
        if run.record is None:
            raise InputError("`baseline: first` needs earlier runs. Give an `output` folder.")
        notice = "No run has passed under these settings yet, so this one sets the baseline."
        return _fits_of(run, _first(run, alike)) if alike else replace(default, notices=(notice,))
    if setting.run is not None:
        return _named_run(run, setting.run, default)
    period = (
        rolling_period(run, scope, setting, earlier) if setting.last else fixed_period(run, scope, setting)
    )
    if (rows := subset(scope.source, run.work, period.choose)).rows:
        return replace(_on_rows(run, default, rows, period.description), newest=period.newest)
    if not setting.last:
        raise InputError(f"The baseline is {period.description}, and there are none. Change the period.")
    fallback = "the last passed run's fences stand in" if alike else "the run is judged by its own rows"
    notice = f"The source has no rows in {period.description}, so {fallback}."
    return replace(_fits_of(run, alike[-1]) if alike else default, newest=period.newest, notices=(notice,))


def whole_source(run: RunContext, scope: Scope, instead_of: ChosenBaseline) -> ChosenBaseline:
    """Return the baseline that fits on every row of the source."""
    return _on_rows(run, instead_of, scope.source, "the whole source")


def settle_columns(table: Table, scope: Scope, baseline: ChosenBaseline) -> SettledColumns | None:
    """Where the config names no columns, take the baseline's: a small load might suggest others."""
    if not (baseline.basis or scope.partitions):
        return None
    partition_column = scope.partitions.column if scope.partitions else None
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


def _first(run: RunContext, alike: list[RunEntry]) -> RunEntry:
    """Return the first run or, if its fits are outdated, the run that has since made them anew."""
    assert run.record
    heirs = (entry for entry in alike if entry["model"]["run"] == alike[0]["model"]["run"])
    return next((entry for entry in heirs if not has_outdated_fits(folder_of(run.record, entry))), alike[0])


def _other_partitions(
    run: RunContext, scope: Scope, alike: list[RunEntry], default: ChosenBaseline
) -> ChosenBaseline:
    """Reuse the last fences, until the clean partitions hold twice the rows that those were fitted on."""
    partitions = scope.partitions
    assert partitions and run.record
    clean = {label for label in scope.others if partitions.done.get(label) == partitions.digests[label]}
    afresh = run.options.force and not run.options.partition
    if alike and _new_measures(run.job.table, scope.snapshot, folder_of(run.record, alike[-1])):
        alike = []  # neither those fences nor the clean partitions know them
    if alike and not afresh and partitions.rows(clean) <= 2 * alike[-1]["model"]["rows"]:
        return _fits_of(run, alike[-1])
    if alike and clean:
        rows = subset(scope.source, run.work, scope.chooser(clean))
        return _on_rows(run, default, rows, "the partitions that were already clean")
    return whole_source(run, scope, default) if scope.others else default


def _on_rows(run: RunContext, instead_of: ChosenBaseline, rows: Snapshot, description: str) -> ChosenBaseline:
    origin: FitOrigin = {"settings": instead_of.origin["settings"], "run": run.run_id, "rows": rows.rows}
    return ChosenBaseline(origin, rows, f"{description} ({rows.rows:,} rows)")


def _fits_of(run: RunContext, entry: RunEntry) -> ChosenBaseline:
    """Reuse a run's fits. Each run stores those that it used, so the run that made them may be gone."""
    assert run.record
    return _stored(folder_of(run.record, entry), entry["model"], entry["run_id"])


def _named_run(run: RunContext, name: str, default: ChosenBaseline) -> ChosenBaseline:
    folder = run.job.base / Path(name).expanduser()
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
    """Where the config names no columns, list the measures that an earlier run lacked or had no values of."""
    if table.columns is not None:
        return []
    manifest = read_manifest(folder)
    seen = {column["name"] for column in manifest["source"]["schema"]}
    seen -= {name for name, why in manifest["left_out"].items() if why == NO_VALUES}
    if seen.issuperset(snapshot.schema.names):
        return []
    return [name for name in make_plan(table, snapshot).measures if name not in {*seen, *table.derived}]
