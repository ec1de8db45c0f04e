"""Recompute a run from its folder alone, and compare."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from farout import version
from farout.analysis.models import not_fitted, regress
from farout.audit.formula_safety import is_arithmetic, is_safe_to_run
from farout.cleaning.detectors import FittedDetector, borrow, fit_detectors
from farout.cleaning.plan import Plan, make_plan
from farout.cleaning.recheck import CONTRACT_REFUSALS
from farout.cleaning.reviews import with_decisions
from farout.context import Options, RunContext
from farout.engine.outputs import Outputs
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.pipeline.steps.apply import apply
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.validate import Validated, validate_rows
from farout.plain import plain
from farout.reports.words import listing
from farout.schemas.regression import Regression
from farout.schemas.sections.model import Model
from farout.schemas.table import Table
from farout.stats.arrays import Ints
from farout.stats.hashing import row_hashes
from farout.store.fits import StoredFit, load_fits
from farout.store.folder import RANGE_ROWS, RunFolder, StoredTable
from farout.store.recorded import recorded_job, recorded_source

_BY_COLUMN = ("fences", "flagged")
TOLERANCE = 1e-9
"""For statistics, whose last digits depend on the machine. Treated values must be equal."""


@dataclass
class Replay:
    compared: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was taken as recorded, or left out."""


def replay(folder: RunFolder) -> Replay:
    """Clean the run's rows again by its recorded config, contract and reviews, and compare the outputs."""
    result, manifest = Replay(), folder.manifest
    if (made_by := manifest["versions"]["farout"]) != version.VERSION:
        result.notes.append(f"The run was made by farout {made_by}, and this is {version.VERSION}.")
    job = recorded_job(folder)
    in_python = manifest["config"]["contract"] is not None and job.table.contract is None and folder.rows > 0
    names = ["fences", "flagged", "quarantine", "changes", "treated"]
    if in_python:
        result.notes.append("The contract is Python code, so the rows that failed it are taken as recorded.")
        refusals = (why for column in manifest["columns"].values() for why in column["not_changed"])
        if any(why.startswith(CONTRACT_REFUSALS) for why in refusals):
            result.notes.append("It also held back some changes, so treated values are not compared.")
            del names[3:]
    with TemporaryDirectory(prefix="farout-") as scratch:
        again, started = Path(scratch), datetime.fromisoformat(manifest["started"])
        work = Workspace(again / "scratch")
        run = RunContext(job, Options(), manifest["run_id"], started, work, Outputs(again))
        source = recorded_source(folder, work.scratch, checked=in_python)
        models = _safe_models(job.table, source, result) if "treated" in names else []
        validated = validate_rows(job, work, source, None, models)
        stored = _stored_fits(folder, validated)
        detectors = _fit(validated, stored, manifest["borrowed_fits"], result)
        cleaned = apply(run, validated, Fitted(detectors, with_decisions(validated.data, folder.reviews)))
        unknown = [*dict.fromkeys(column for each in stored if each.is_outdated for column in each.columns)]
        if unknown:
            names = _still_comparable(names, stored, unknown, validated.plan, result)
        for name in names:
            result.compared.append(f"{name}.parquet")
            result.differences += _differences(name, folder[name], StoredTable(again, name), unknown)
        if models and unknown:
            result.notes.append("The regressions rest on those flags, so they are not compared.")
        elif models:
            regressions = regress(cleaned, validated.models) if source.rows else not_fitted(models)
            _compare_models(regressions.entries, folder, result)
    return result


def _stored_fits(folder: RunFolder, validated: Validated) -> list[StoredFit]:
    """Load the run's fits. Refuse a run whose methods this release cannot match, or must not run."""
    for detector in validated.plan.detectors:
        if not is_safe_to_run(detector.method, validated.data.schema):
            raise InputError(
                f"The formula of `{detector.method.name}` may call Python code, which a replay never runs. "
                "If you trust it, `farout restore` the source and run the manifest's config on that."
            )
    stored = load_fits(folder.path)
    if len(stored) != len(validated.plan.detectors):
        raise InputError("This release reads the run's config differently. Replay with the one that made it.")
    return stored


def _fit(
    validated: Validated, stored: Sequence[StoredFit], borrowed: Sequence[int], result: Replay
) -> tuple[FittedDetector, ...]:
    """Reuse the fits that came from other rows than the run's, and make the rest again."""
    data, detectors = validated.data, validated.plan.detectors
    reused = [number for number in borrowed if not stored[number].is_outdated]
    if reused:
        result.notes.append("The fences came from rows outside this run, so they are taken as recorded.")
    fresh = iter(fit_detectors(data, [d for number, d in enumerate(detectors) if number not in reused]))
    return tuple(
        borrow(data, detector, each.fit, each.keys) if number in reused else next(fresh)
        for number, (detector, each) in enumerate(zip(detectors, stored, strict=True))
    )


def _still_comparable(
    names: list[str], stored: Sequence[StoredFit], unknown: list[str], plan: Plan, result: Replay
) -> list[str]:
    """Return the tables that can be compared, though a changed method flags the `unknown` columns."""
    methods = " and ".join(dict.fromkeys(each.method["name"] for each in stored if each.is_outdated))
    result.notes.append(
        f"This release's {methods} differs from the run's, so the fences and flags of {listing(unknown)} "
        "are not compared. Replay with the release that made the run to compare them."
    )
    if len(unknown) == len(plan.measures):
        names = names[2:]
    measures = [plan.measures[column] for column in unknown]
    # A treatment of missing cells may take its statistic from the unflagged ones.
    if any(t.acts for measure in measures for t in measure.treatments):
        result.notes.append(
            "Those flags decide treatments, so quarantine, changes and treated are not compared."
        )
        names = [name for name in names if name in _BY_COLUMN]
    return names


def _safe_models(table: Table, source: Snapshot, result: Replay) -> Sequence[Model]:
    """Return the table's models, or none if a formula could run code."""
    if table.models:
        schema = pa.schema([*source.schema, *make_plan(table, source, None).expressions.schema])
        if not all(is_arithmetic(model.formula, schema) for model in table.models):
            result.notes.append("A formula may call Python code, so the regressions are not run or compared.")
            return []
    return table.models


def _compare_models(entries: list[Regression], folder: RunFolder, result: Replay) -> None:
    result.compared.append("regression.json")
    recorded = json.loads((folder.path / "regression.json").read_bytes())
    if any("changes" not in entry for entry in recorded):
        result.notes.append("The run's verdicts came from an earlier test, so only its fits are compared.")
        for entry in recorded:
            del entry["verdict"], entry["reason"], entry["warnings"], entry["chow"]["p_adjusted"]
    if where := next(_unlike(recorded, plain(entries), ""), None):
        result.differences.append(f"regression.json differs at {where}")


def _positions(name: str, table: StoredTable, left_out: Sequence[str]) -> Ints:
    """Return the positions of a table's rows, without those about the columns that are `left_out`."""
    if not left_out or name not in _BY_COLUMN:
        return np.arange(len(table))
    return np.flatnonzero(~np.isin(table.read(["column"])[0].cast(pa.string()).to_numpy(), left_out))


def _differences(name: str, recorded: StoredTable, again: StoredTable, left_out: Sequence[str]) -> list[str]:
    old, new = _positions(name, recorded, left_out), _positions(name, again, left_out)
    if len(old) != len(new):
        return [f"{name}.parquet has {len(old):,} rows, and the replay {len(new):,}"]
    # A method that has changed may have had other statistics.
    missing = [column for column in recorded.schema.names if column not in again.schema.names]
    if missing and not (left_out and name == "fences"):
        return [f"{name}.parquet has a column {missing[0]}, and the replay does not"]
    names = [column for column in recorded.schema.names if column not in (*missing, "_raw")]
    counts, first = dict.fromkeys(names, 0), dict[str, int]()
    for start in range(0, len(old), RANGE_ROWS):
        positions = old[start : start + RANGE_ROWS]
        a, b = recorded.take(positions, names), again.take(new[start : start + RANGE_ROWS], names)
        for column in (column for column in names if not a[column].equals(b[column])):
            if name in ("flagged", "fences") and pa.types.is_floating(a[column].type):
                same = np.isclose(a[column].to_numpy(), b[column].to_numpy(), TOLERANCE, 0, equal_nan=True)
            else:
                same = row_hashes(a.select([column])) == row_hashes(b.select([column]))
            if not same.all():
                counts[column] += int(np.count_nonzero(~same))
                first.setdefault(column, positions[same.argmin()] + 1)
    return [
        f"{name}.parquet: {c} differs in {counts[c]:,} rows, first in its row {at}" for c, at in first.items()
    ]


def _unlike(recorded: Any, again: Any, path: str) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(again, dict):
        # Rounding ranks rows of equal influence, such as the only two of a category.
        tied = "cooks_distance" in recorded and recorded["row"] != again.get("row")
        for key in ["cooks_distance"] if tied else recorded:
            yield from _unlike(recorded[key], again.get(key), f"{path}.{key}")
    elif isinstance(recorded, list) and isinstance(again, list) and len(recorded) == len(again):
        for index, pair in enumerate(zip(recorded, again, strict=True)):
            yield from _unlike(*pair, f"{path}[{index}]")
    elif isinstance(recorded, float) and isinstance(again, float):
        # Sums over pieces of other sizes round differently, and a regression magnifies that.
        if not math.isclose(recorded, again, rel_tol=1e-6, abs_tol=1e-9):
            yield path
    elif recorded != again:
        yield path or "its top"
