"""Recompute a run from its folder alone, and compare."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout import version
from farout.analysis.models import not_fitted, regress
from farout.audit.formula_safety import is_arithmetic
from farout.cleaning.detectors import FittedDetector, borrow, fit_detectors
from farout.cleaning.plan import make_plan
from farout.cleaning.reviews import with_decisions
from farout.context import Options, RunContext
from farout.engine.outputs import Outputs
from farout.engine.snapshot import REJECTS, Snapshot
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.pipeline.apply import apply
from farout.pipeline.fit import Fitted
from farout.pipeline.validate import Validated, validate_rows
from farout.plain import plain
from farout.schemas.config import Job
from farout.schemas.delivery import DeliveryKeys
from farout.schemas.documents import Document
from farout.schemas.loading import parse
from farout.schemas.model import Model
from farout.schemas.regression import Regression
from farout.schemas.reprocessing import ReprocessingKeys
from farout.schemas.scheduling import SchedulingKeys
from farout.schemas.table import Table
from farout.stats.hashing import row_hashes
from farout.store.fits import load_model
from farout.store.folder import STRETCH_ROWS, RunFolder, Stored, never_assessed

TOLERANCE = 1e-9
"""For statistics, whose last digits depend on the machine. Treated values must be equal."""


@dataclass
class Replay:
    compared: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was taken as recorded, or left out."""


def replay(folder: RunFolder) -> Replay:
    result, manifest = Replay(), folder.manifest
    if (made_by := manifest["versions"]["farout"]) != version.VERSION:
        result.notes.append(f"The run was made by farout {made_by}, and this is {version.VERSION}.")
    with TemporaryDirectory(prefix="farout-") as scratch:
        again, table = Path(scratch), _table(folder)
        job = Job(manifest["table"], table, folder.path / "inputs", None)
        started, work = datetime.fromisoformat(manifest["started"]), Workspace(again / "scratch")
        run = RunContext(job, Options(), manifest["run_id"], started, work, Outputs(again))
        names = ["fences", "flagged", "quarantine", "changes", "treated"]
        source = _source(folder, work)
        if manifest["config"]["contract"] is not None and job.table.contract is None and folder.rows:
            source = replace(source, rejects=_recorded_failures(folder))
            result.notes.append(
                "The contract is Python code, so the rows that failed it are taken as recorded."
            )
            if any("contract" in why for own in manifest["columns"].values() for why in own["not_changed"]):
                result.notes.append("It also held back some changes, so treated values are not compared.")
                del names[3:]
        models = _safe_models(table, source, result) if "treated" in names else []
        validated = validate_rows(job, work, source, None, models)
        _check_methods(validated)
        fitted = Fitted(_fit(validated, folder, result), with_decisions(validated.data, folder.reviews))
        cleaned = apply(run, validated, fitted)
        for name in names:
            result.compared.append(f"{name}.parquet")
            result.differences += _differences(name, folder[name], Stored(again, name))
        if models:
            regressions = regress(cleaned, validated.models) if source.rows else not_fitted(models)
            _compare_models(regressions.entries, folder, result)
    return result


def _table(folder: RunFolder) -> Table:
    """The run's config, without whatever would reach outside its folder."""
    outside = {*DeliveryKeys.model_fields, *SchedulingKeys.model_fields, *ReprocessingKeys.model_fields}
    keys = {key: value for key, value in folder.manifest["config"].items() if key not in outside}
    keys["columns"] = folder.manifest["settled_columns"] or keys["columns"]
    contract = "contract.yaml" if "inputs/contract.yaml" in folder.manifest["files"] else None
    return parse(Table, Document(keys | {"source": "<run>", "contract": contract}, str(folder.path)))


def _source(folder: RunFolder, work: Workspace) -> Snapshot:
    batches = (batch for rows in folder.stretches() for batch in folder.source(rows).to_batches())
    path = folder.path / "inputs" / "rejects.parquet"
    rejects = pq.ParquetFile(path).read() if path.exists() else None
    snapshot = Snapshot.write(folder.schema, batches, work.scratch)
    return replace(snapshot, rejects=rejects, details=folder.manifest["source"]["read"])


def _recorded_failures(folder: RunFolder) -> pa.Table:
    failed = never_assessed(folder["quarantine"].read(["_row", "_reason", "_raw"]))
    return failed.rename_columns(REJECTS.names)


def _check_methods(validated: Validated) -> None:
    for detector in validated.plan.detectors:
        if (formula := getattr(detector.method, "formula", None)) and not is_arithmetic(
            formula, validated.data.schema
        ):
            raise InputError(
                f"The formula {formula!r} may call Python code, which a replay never runs. "
                "If you trust it, `farout restore` the source and run the manifest's config on that."
            )


def _fit(validated: Validated, folder: RunFolder, result: Replay) -> tuple[FittedDetector, ...]:
    """Fits that came from other rows than the run's own are read. The rest are made again."""
    stored = load_model(folder.path)
    borrowed = folder.manifest["borrowed_fits"]
    if len(stored) != len(validated.plan.detectors):
        raise InputError("This release reads the run's config differently. Replay with the one that made it.")
    own = [d for number, d in enumerate(validated.plan.detectors) if number not in borrowed]
    fresh = iter(fit_detectors(validated.data, own))
    if borrowed:
        result.notes.append("The fences came from rows outside this run, so they are taken as recorded.")
    return tuple(
        borrow(validated.data, detector, each.fit, each.keys) if number in borrowed else next(fresh)
        for number, (detector, each) in enumerate(zip(validated.plan.detectors, stored, strict=True))
    )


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


def _differences(name: str, recorded: Stored, again: Stored) -> list[str]:
    if len(recorded) != len(again):
        return [f"{name}.parquet has {len(recorded):,} rows, and the replay {len(again):,}"]
    if missing := [column for column in recorded.schema.names if column not in again.schema.names]:
        return [f"{name}.parquet has a column {missing[0]}, and the replay does not"]
    names = [column for column in recorded.schema.names if (name, column) != ("quarantine", "_raw")]
    counts, first = dict.fromkeys(names, 0), dict[str, int]()
    for start in range(0, len(recorded), STRETCH_ROWS):
        positions = np.arange(start, min(start + STRETCH_ROWS, len(recorded)))
        a, b = recorded.take(positions, names), again.take(positions, names)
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
