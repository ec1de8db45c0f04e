"""Match flags with reviews. Both are hashed, so that the same value in the same cell of any run is equal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import match_column
from farout.errors import InputError
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import Hashes, as_text, identities, mix, row_hashes
from farout.store.folder import RunFolder
from farout.store.reviews import CellDecision, Review


def reviewed_cells(reviews: Sequence[Review]) -> Hashes:
    """Return the hash of the cell that each review is about."""
    columns = pa.array([review["column"] for review in reviews], pa.string())
    values = np.array([review["value"] or "nan" for review in reviews], float)
    return _hashes(_reviewed_rows(reviews), columns, values)


def flagged_cells(folder: RunFolder, flags: pa.Table) -> tuple[Hashes, Floats]:
    """Return the hash and the value of each flag's cell. `flags` needs `row` and `column`.

    A review holds its value as text, so a float32 0.1 is given as the double 0.1.
    """
    rows, row_of_flag = np.unique(flags["row"].to_numpy(), return_inverse=True)
    columns = flags["column"].cast(pa.string())
    naming, measures = folder.manifest["key"] or folder.schema.names, pc.unique(columns).to_pylist()
    source, values = folder.source(rows, [*naming, *measures]), np.empty(len(flags))
    for name in measures:
        chosen = pc.equal(columns, name).to_numpy()
        texts = as_text(source.select([name]).take(row_of_flag[chosen]))[0]
        values[chosen] = as_floats(texts.cast(pa.float64()))
    return _hashes(_row_names(folder, rows, source.select(naming))[row_of_flag], columns, values), values


def on_whole_finding(
    folder: RunFolder, verdict: CellDecision, reviews: Sequence[Review]
) -> list[CellDecision]:
    """Extend a verdict on one cell to the run of cells that share its fault.

    Other cells that have one of the `reviews` keep it. A withdrawal covers only those.
    """
    stored, column = (
        folder["flagged"],
        match_column(verdict.column, list(folder.manifest["columns"]), "column"),
    )
    if "finding" not in stored.schema.names:
        return [verdict]
    of_row = stored.about(np.array([verdict.row]), ["column", "finding"]).to_pylist()
    if (first := next((flag["finding"] for flag in of_row if flag["column"] == column), None)) is None:
        return [verdict]
    if verdict.correction is not None:
        raise InputError(
            f"{verdict.where}Row {verdict.row} stands for a run of cells, which one number cannot correct. "
            "Mark it as wrong, or correct its cells one by one."
        )
    flags = stored.read(["row", "column", "finding"])
    flags = flags.filter((pc.field("finding") == first) & (pc.field("column") == column))
    decided, rows = np.isin(flagged_cells(folder, flags)[0], reviewed_cells(reviews)), flags["row"].to_numpy()
    covered = (decided == (verdict.decision == "withdraw")) | (rows == verdict.row)
    return [replace(verdict, row=row) for row in rows[covered].tolist()]


def _hashes(rows: Hashes, columns: pa.Array | pa.ChunkedArray, values: Floats) -> Hashes:
    return mix(rows + row_hashes(pa.table({"column": columns, "value": values + 0.0})))


def _row_names(folder: RunFolder, rows: Ints, naming: pa.Table) -> Hashes:
    """A reviewed row keeps the name that its review gave it, though the key may have changed since."""
    hashes, wanted = identities(naming), set(rows.tolist()) if folder.reviews else set()
    reviews = [review for review in folder.reviews if review["row"] in wanted]
    hashes[np.searchsorted(rows, [review["row"] for review in reviews])] = _reviewed_rows(reviews)
    return hashes


def _reviewed_rows(reviews: Sequence[Review]) -> Hashes:
    hashes = np.array([int(review.get("content", "0"), 16) for review in reviews], np.uint64)
    keys = [review.get("key", {}) for review in reviews]
    # A NULL adds nothing to a hash, so keys of different columns can share one table.
    if names := {name: pa.string() for key in keys for name in key}:
        hashes += identities(pa.Table.from_pylist(keys, pa.schema(names)))
    return hashes
