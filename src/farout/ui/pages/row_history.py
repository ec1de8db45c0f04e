"""The history of one row, by its key, across a table's runs."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlencode

import numpy as np

from farout.audit.explain import explain
from farout.reports.content import Json
from farout.reports.reasons import reason
from farout.reports.row_text import row_texts, shown_columns
from farout.reports.text.rows import describe_review
from farout.reports.words import cell
from farout.store.folder import RunFolder
from farout.store.reviews import row_names
from farout.ui.lookup import Lookup, Values
from farout.ui.table import Table

_FOUND_RUNS, _SEARCHED_RUNS = 10, 400
"""A page ends once the row is found in this many runs, or this many have been searched."""


def key_columns(table: Table) -> list[str]:
    """The table's key, or nothing if any of it is hidden."""
    key: list[str] = table.manifest.get("key", [])
    return key if shown_columns(key, table.manifest) == key else []


def history_url(table: Table, row: Values) -> str | None:
    """The address of the history of the row with these values, if they include its key."""
    values = [row.get(name) for name in key_columns(table)]
    return (
        f"{table.url}/row?{urlencode({'key': values}, doseq=True)}" if values and None not in values else None
    )


def row_page(table: Table, lookup: Lookup, given: Sequence[str], skip: int) -> Json:
    """The row with the key `given`, in the table's runs after the newest `skip`."""
    names = key_columns(table)
    if not names or len(given) != len(names):
        return {"key": dict.fromkeys(names, ""), "history": None, "older": None}
    key = dict(zip(names, given, strict=True))
    runs = [run for run in table.runs if run["path"]]
    versions, reviews, found, searched = list[Json](), list[str](), 0, 0
    for run in runs[skip : skip + _SEARCHED_RUNS]:
        searched += 1
        unchecked = RunFolder(table.record.output / table.name / run["run_id"])
        if not set(names) <= {*unchecked.schema.names, *unchecked.derived}:
            continue
        if not len(rows := lookup.rows_with(unchecked, key, 2)):
            continue
        folder = table.folder(run["run_id"])
        reviews = reviews if found else _reviews(table, row_names(folder, rows[:1])[0])
        version = _version(table, folder, int(rows[0]), several=len(rows) > 1)
        if versions and all(versions[-1][part] == version[part] for part in ("source", "cells", "cautions")):
            versions[-1]["repeats"] += 1
        else:
            versions.append(run | version | {"repeats": 0})
        if (found := found + 1) == _FOUND_RUNS:
            break
    older = "?" + urlencode({"key": given, "skip": skip + searched}, doseq=True)
    return {
        "key": key,
        "history": {"versions": versions, "reviews": reviews, "searched": searched},
        "older": older if skip + searched < len(runs) else None,
    }


def _reviews(table: Table, name: Json) -> list[str]:
    return [
        f"{review['column']} {review['value']}: {describe_review(review)}"
        for review in table.reviews.values()
        if all(review.get(part) == name.get(part) for part in ("key", "content"))
    ]


def _version(table: Table, folder: RunFolder, row: int, *, several: bool) -> Json:
    explained = explain(folder, row)
    cautions = [
        several and "Several rows of this run have this key. This is the first.",
        explained["quarantined"] and f"Quarantined: {explained['quarantined']['reason']}.",
    ]
    columns = shown_columns(folder.schema.names, table.manifest)
    return {
        "row": row,
        "report": table.report_url(folder.manifest["run_id"]),
        "cautions": list(filter(None, cautions)),
        "source": row_texts(folder.source(np.array([row]), columns))[0],
        "cells": [
            _cell(table, each)
            for each in explained["cells"]
            if shown_columns([each["column"]], table.manifest)
        ],
    }


def _cell(table: Table, explained: Json) -> Json:
    flag, change = explained["flag"], explained["change"]
    notes = [explained["not_assessed"] and f"Not assessed: {explained['not_assessed']}."]
    if flag:
        flag = flag | {"column": explained["column"], "value": float(explained["value"])}
        notes.append(reason(flag, table.manifest))
    notes.append(change and f"Changed by {change['treatment']}.")
    return {
        "column": explained["column"],
        **{
            name: "NULL" if explained[name] is None else cell(float(explained[name]))
            for name in ("value", "treated")
        },
        "level": flag and flag["level"],
        "note": " ".join(filter(None, notes)) or "Not flagged.",
    }
