"""Why a run did not assess a cell. It records only counts of those, so the cell is looked at again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from farout.audit.formula_safety import is_arithmetic
from farout.methods.batch import Batch
from farout.stats.arrays import Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import identities, positions_in
from farout.store.fits import load_model
from farout.store.folder import RunFolder


def excuse(folder: RunFolder, row: int, column: str) -> str | None:
    """For a cell that is not flagged. None if it was assessed."""
    rows, config = np.array([row]), folder.manifest["config"]
    if folder.failed_contract(rows):
        return "the row failed the contract"
    for exemption in config["exempt"]:
        covered = exemption["columns"] is None or _among(column, exemption["columns"])
        if covered and folder.evaluate(rows, f"({exemption['where']}\n)::boolean")[0].as_py():
            return f"exempt ({exemption['reason']})"
    value = as_floats(folder.source(rows, [column])[0])[0]
    if np.isnan(value):
        return "it is missing"
    for name, own in (config["columns"] or {}).items():
        if _among(column, [name]) and value in own["missing"]:
            return "it is a placeholder"
    if folder.manifest["columns"][column]["not_assessed"]:
        return next(_by_methods(folder, rows, column), None)
    return None


def _by_methods(folder: RunFolder, rows: Ints, column: str) -> Iterator[str]:
    from farout.methods.registry import METHODS, MULTIVARIATE

    table = folder.source(rows, [*folder.schema.names, *folder.manifest["config"]["derived"]])
    fits = [each for each in load_model(folder.path) if column in each.columns]
    for each in fits:
        group = np.zeros(1, np.int64)
        if each.keys.num_columns:
            group = positions_in(identities(table.select(each.keys.column_names)), identities(each.keys))
        if group[0] < 0:
            yield "the baseline has no such group"
        elif "formula" not in each.method or is_arithmetic(each.method["formula"], table.schema):
            method = (METHODS | MULTIVARIATE)[each.method["name"]].model_validate(each.method)
            batch = Batch(table, range(rows[0], rows[0] + 1), group)
            for cells in method.score(each.fit, batch).unassessed:
                if cells.column == column and len(cells.position):
                    yield cells.reason if len(fits) == 1 else f"{method.name}: {cells.reason}"


def _among(column: str, names: Iterable[str]) -> bool:
    """As the config's names match columns: despite letter case and stray spaces."""
    return any(name.casefold().split() == column.casefold().split() for name in names)
