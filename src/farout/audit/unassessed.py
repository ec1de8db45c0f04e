"""Find why a run did not assess a row's cells. It records only counts, so the row is scored again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farout.audit.formula_safety import is_safe_to_run
from farout.cleaning.detectors import borrow
from farout.cleaning.flag import NO_SUCH_GROUP, flag_batch
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.pipeline.steps.validate import Validated, validate_rows
from farout.stats.floats import as_floats
from farout.store.fits import load_fits
from farout.store.folder import RunFolder
from farout.store.recorded import recorded_job


def reasons_not_assessed(folder: RunFolder, row: int) -> dict[str, str]:
    """Return the reason for each measure of the row that was not assessed."""
    rows, columns = np.array([row]), folder.manifest["columns"]
    if folder.failed_contract(rows):
        return dict.fromkeys(columns, "the row failed the contract")
    job = recorded_job(folder, contract=None)
    validated = validate_rows(job, Workspace(threads=1), Snapshot.of_table(folder.source(rows)), None)
    data, (piece,) = validated.data, validated.data.snapshot.pieces
    reasons = _by_methods(folder, validated, row) if any(c["not_assessed"] for c in columns.values()) else {}
    table = data.read(piece, data.measures)
    for column, measure in validated.plan.measures.items():
        if exempt := [name for name, cells in data.exempt(piece, column).items() if cells[0]]:
            reasons[column] = f"exempt ({measure.exemptions[exempt[0]]})"
        elif np.isnan(as_floats(table[column])[0]):
            reasons[column] = "it is missing"
        elif data.placeholder(table, column):
            reasons[column] = "it is a placeholder"
    return reasons


def _by_methods(folder: RunFolder, validated: Validated, row: int) -> dict[str, str]:
    data, reasons, usable = validated.data, dict[str, str](), []
    for detector, stored in zip(validated.plan.detectors, load_fits(folder.path), strict=True):
        fitted = borrow(data, detector, stored.fit, stored.keys)
        if not stored.is_outdated and is_safe_to_run(detector.method, data.schema):
            usable.append(fitted)
            continue
        assert fitted.renumber is not None
        group = fitted.renumber[0]  # such a fit cannot score, but its fences tell which groups it left out
        for column, fences in stored.fit.fences.items():
            left_out = (reason for reason, groups in fences.not_assessed.items() if groups[group])
            if reason := NO_SUCH_GROUP if group < 0 else next(left_out, None):
                reasons.setdefault(column, reason)
    batch = replace(data.batch(data.snapshot.pieces[0], data.schema.names), extent=range(row, row + 1))
    for cells in flag_batch(validated.plan, usable, batch)[1]:
        if len(cells.position):
            reasons.setdefault(cells.column, cells.reason)
    return reasons
