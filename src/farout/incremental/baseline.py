"""Choose what a run is judged by, where that is not its own rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from farout.audit.verify import check_folder
from farout.engine.snapshot import Snapshot
from farout.engine.subsets import subset
from farout.errors import InputError
from farout.incremental.periods import fixed_period, rolling_period
from farout.pipeline.plan import make_plan
from farout.pipeline.run import Run
from farout.schemas.column import Column
from farout.schemas.reprocessing import FIRST
from farout.sources.measures import NO_VALUES
from farout.store.history import find_folder, folder_of, read_manifest
from farout.store.record import Entry
from farout.store.staging import MANIFEST


@dataclass(frozen=True)
class Reference:
    """The fits in a run folder, or rows to fit to."""

    description: str
    basis: Path | Snapshot


def choose_baseline(run: Run, earlier: list[Entry], fitting: str) -> None:
    """`earlier` are the table's runs, and `fitting` the digest of the settings that decide the fences."""
    if not run.snapshot.rows:
        return
    alike = [e for e in earlier if e["status"] == "passed" and e.get("model", {}).get("settings") == fitting]
    alike = [entry for entry in alike if run.record and folder_of(run.record, entry).is_dir()]
    run.recorded["model"] = {"settings": fitting, "run": run.run_id, "rows": run.snapshot.rows}
    run.reference = _reference(run, earlier, alike)
    if run.reference and isinstance(run.reference.basis, Snapshot):
        run.recorded["model"]["rows"] = run.reference.basis.rows
    if run.reference or run.partitions:
        _settle_columns(run)


def _reference(run: Run, earlier: list[Entry], alike: list[Entry]) -> Reference | None:
    baseline = run.job.table.baseline
    if baseline is None:
        return _other_partitions(run, alike) if run.partitions else None
    if baseline.run == FIRST:
        if run.record is None:
            raise InputError("`baseline: first` needs earlier runs. Give an `output` folder.")
        if not alike:
            run.notices.append("No run has passed under these settings yet, so this one sets the baseline.")
        return _carried_on(run, alike[0]) if alike else None
    if baseline.run is not None:
        return _named(run, baseline.run)
    period = rolling_period(run, baseline, earlier) if baseline.last else fixed_period(run, baseline)
    if (rows := subset(run.whole, run.work, period.choose)).rows:
        return Reference(f"{period.description} ({rows.rows:,} rows)", rows)
    if not baseline.last:
        raise InputError(f"The baseline is {period.description}, and there are none. Change the period.")
    fallback = "the last passed run's fences stand in" if alike else "the run is judged by its own rows"
    run.notices.append(f"The source has no rows in {period.description}, so {fallback}.")
    return _carried_on(run, alike[-1]) if alike else None


def _other_partitions(run: Run, alike: list[Entry]) -> Reference | None:
    """With no baseline set: the last fences, until the clean partitions hold twice the rows behind those."""
    partitions = run.partitions
    assert partitions
    others = partitions.digests.keys() - run.scope["partitions"]
    clean = {label for label in others if partitions.done.get(label) == partitions.digests[label]}
    afresh = run.options.force and not run.options.partition
    if alike and run.record and _new_measures(run, folder_of(run.record, alike[-1])):
        alike = []  # neither those fences nor the clean partitions know them
    if alike and not afresh and partitions.rows(clean) <= 2 * alike[-1]["model"]["rows"]:
        return _carried_on(run, alike[-1])
    if alike and clean:
        rows = subset(run.whole, run.work, partial(partitions.within, clean))
        return Reference(f"the partitions that were already clean ({rows.rows:,} rows)", rows)
    return _whole_source(run) if others else None


def use_whole_source(run: Run) -> None:
    """Give up the fences of the other partitions."""
    run.reference = _whole_source(run)
    run.recorded["model"] = run.recorded["model"] | {"run": run.run_id, "rows": run.whole.rows}
    run.recorded.pop("baseline", None)


def _whole_source(run: Run) -> Reference:
    return Reference(f"the whole source ({run.whole.rows:,} rows)", run.whole)


def _carried_on(run: Run, entry: Entry) -> Reference:
    """Each run stores the fits that it used, so the run that made them need not be there."""
    assert run.record
    run.recorded |= {"model": entry["model"], "baseline": entry["run_id"]}
    return _stored(folder_of(run.record, entry), entry["model"]["run"])


def _named(run: Run, name: str) -> Reference:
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
    if manifest["status"] != "passed":
        run.notices.append(f"The baseline, run {manifest['run_id']}, was {manifest['status']}.")
    run.recorded["baseline"] = run.recorded["model"]["run"] = manifest["run_id"]
    return _stored(folder, manifest["run_id"])


def _stored(folder: Path, origin: str) -> Reference:
    if problems := check_folder(folder, only=("fences.parquet", "inputs/")):
        raise InputError(f"The baseline in {folder} is damaged: {problems[0]}. Put back a copy of it.")
    return Reference(f"the fences of run {origin}", folder)


def _new_measures(run: Run, folder: Path) -> list[str]:
    """Where the config names no columns, the measures that an earlier run lacked or had no values of."""
    table = run.job.table
    if table.columns is not None:
        return []
    manifest = read_manifest(folder)
    seen = {column["name"] for column in manifest["source"]["schema"]}
    seen -= {name for name, why in manifest["left_out"].items() if why == NO_VALUES}
    if seen.issuperset(run.snapshot.schema.names):
        return []
    return [name for name in make_plan(table, run.snapshot).measures if name not in {*seen, *table.derived}]


def _settle_columns(run: Run) -> None:
    """Where the config names none, assess the baseline's columns: a small batch might suggest others."""
    table, basis = run.job.table, run.reference.basis if run.reference else run.snapshot
    fixed = run.partitions.column if run.partitions else None
    if table.columns is None:
        if isinstance(basis, Path):
            manifest = read_manifest(basis)
            joint = {name for method in manifest["config"]["multivariate"] for name in method["columns"]}
            voted = {
                name for name, own in manifest["columns"].items() if len(own["methods"]) > (name in joint)
            }
            chosen = [name for name in manifest["columns"] if name in voted or name not in joint]
            new = dict.fromkeys(_new_measures(run, basis), "the baseline has no fences for it")
            run.left_out = manifest["left_out"] | new
        else:
            plan = make_plan(table, basis)
            chosen = [name for name, measure in plan.measures.items() if measure.methods]
            run.left_out = plan.left_out
        run.settled_columns = [name for name in chosen if name != fixed]
        update = {"columns": dict.fromkeys(run.settled_columns, Column())}
        run.job = replace(run.job, table=table.model_copy(update=update))
    if fixed and fixed in make_plan(run.job.table, run.snapshot).measures:
        raise InputError(f"{fixed!r} decides a row's partition, so it cannot be assessed. Leave it out.")
