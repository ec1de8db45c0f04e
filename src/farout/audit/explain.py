"""Gather all that a run knows about one row."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from farout.audit.unassessed import reasons_not_assessed
from farout.stats.hashing import as_text, fields_of, identities
from farout.store.folder import RunFolder
from farout.store.record import Record
from farout.store.reviews import row_names, standing


def explain(folder: RunFolder, row: int, record: Record | None = None) -> dict[str, Any]:
    """Describe a row's cells: flags, fences, changes and reviews. A `record` adds later reviews."""
    manifest, rows = folder.manifest, np.array([row])
    key, group_by, measures = manifest["key"], manifest["group_by"], list(manifest["columns"])
    source = folder.source(rows, [*key, *group_by, *measures])
    values = as_text(source).to_pylist()[0]
    removed = folder["quarantine"].about(rows, ["_reason", "_raw"]).to_pylist()
    flags = _by_column(folder["flagged"].about(rows), "key", "group", "value")
    changes = _by_column(folder["changes"].about(rows))
    unassessed = reasons_not_assessed(folder, row)
    assessed = not folder.failed_contract(rows)
    fences = _fences(folder, source.select(group_by)) if assessed else []
    reviews = [review for review in folder.reviews if review["row"] == row]
    if record:
        name, seen = row_names(folder, rows)[0], {(r["column"], r["time"], r["reason"]) for r in reviews}
        for review in standing(record, manifest["table"]):
            same_row = all(review.get(part) == name.get(part) for part in ("key", "content"))
            if same_row and (review["column"], review["time"], review["reason"]) not in seen:
                reviews.append(review | {"outcome": "later"})
    told = ("decision", "correction", "reviewer", "reason", "time", "value", "outcome")
    cells = [
        {
            "column": column,
            "value": values[column],
            "treated": None if removed else changes[column]["new"] if column in changes else values[column],
            "flag": flags.get(column),
            "change": changes.get(column),
            "not_assessed": None if column in flags else unassessed.get(column),
            "not_changed": list(manifest["columns"][column]["not_changed"]),
            "policy": manifest["columns"][column]["treat"],
            "fences": [row_fields for row_fields in fences if row_fields["column"] == column],
            "reviews": [{name: r[name] for name in told} for r in reviews if r["column"] == column],
        }
        for column in measures
    ]
    return {
        "table": manifest["table"],
        "run_id": manifest["run_id"],
        "row": row,
        "key": {name: values[name] for name in key} or None,
        "group": {name: values[name] for name in group_by} or None,
        "baseline": manifest["baseline"] and manifest["baseline"]["description"],
        "quarantined": {"reason": removed[0]["_reason"], "raw": removed[0]["_raw"]} if removed else None,
        "cells": cells,
    }


def _by_column(table: pa.Table, *without: str) -> dict[str, dict[str, Any]]:
    names = [name for name in table.column_names if name not in ("row", *without)]
    return {row_fields.pop("column"): row_fields for row_fields in table.select(names).to_pylist()}


def _fences(folder: RunFolder, group: pa.Table) -> list[dict[str, Any]]:
    stored = folder["fences"]
    positions = np.arange(len(stored))
    if group.num_columns:
        positions = positions[identities(fields_of(stored.read(["group"])[0])) == identities(group)[0]]
    found: list[dict[str, Any]] = stored.take(
        positions, [name for name in stored.schema.names if name != "group"]
    ).to_pylist()
    return found
