"""People's decisions on cells, as entries in the record."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from farout.access import BEHIND_A_LOGIN, restrict
from farout.engine.names import match_column
from farout.errors import InputError, did_you_mean
from farout.stats.arrays import Ints
from farout.stats.hashing import as_text, identities
from farout.store.folder import RunFolder
from farout.store.history import runs
from farout.store.partitions import labels
from farout.store.record import Entry, Record
from farout.treatments.grid import Grid

DECISIONS = ("accept", "wrong", "correct", "withdraw")
_RECENT_RUNS = 14
Review = dict[str, Any]
"""Has `column`, `value` (as text), `decision`, `correction`, `reviewer`, `reason`, `time`, and the
`run_id` and `reviewed_row` that it was made on. It names its row by `key` (text by column), or else by
`content` (a hash of the columns `over`)."""


@dataclass(frozen=True)
class CellDecision:
    """What a person says about a cell of one run."""

    row: int
    column: str
    decision: str
    correction: float | None
    reviewer: str
    reason: str
    where: str = ""
    """Where it was written, for error messages."""


def standing(record: Record, table: str) -> list[Review]:
    """The latest review of each cell, oldest first."""
    latest: dict[str, Review] = {}
    for entry in record.entries(table, "review"):
        apply_entry(latest, entry)
    return list(latest.values())


def apply_entry(in_force: dict[str, Review], entry: Entry) -> None:
    """Update the reviews in force, which are kept by cell, with a later entry of the record."""
    shared = {name: entry[name] for name in ("run_id", "time", "over")}
    for review in entry["reviews"]:
        in_force.pop(cell := _cell(review), None)
        if review["decision"] != "withdraw":
            in_force[cell] = shared | review


def record_reviews(record: Record, verdicts: Mapping[RunFolder, Sequence[CellDecision]]) -> list[Review]:
    """Record all of the verdicts on some runs' cells or, if one cannot be used, none."""
    described = {folder: describe_reviews(record, folder, own) for folder, own in verdicts.items()}
    for folder, reviews in described.items():
        append_reviews(record, folder, reviews)
    return [review for reviews in described.values() for review in reviews]


def describe_reviews(record: Record, folder: RunFolder, verdicts: Sequence[CellDecision]) -> list[Review]:
    """Check the verdicts, and give them as the record holds them."""
    manifest = folder.manifest
    rows = np.unique([folder.find(verdict.row) for verdict in verdicts])
    names, failed = row_names(folder, rows), folder.failed_contract(rows)
    partitions = _partitions(record, folder, rows)
    values = cache(lambda column: as_text(folder.source(rows, [column]))[0].to_pylist())
    # A cell that has a review keeps its name, though the table's key or columns may have changed since.
    named = {
        (review["row"], review["column"]): {k: review[k] for k in ("key", "content", "over") if k in review}
        for review in folder.reviews
    }
    withdraws = any(verdict.decision == "withdraw" for verdict in verdicts)
    in_force = set(map(_cell, standing(record, manifest["table"]))) if withdraws else set()
    described: dict[tuple[int, str], Review] = {}
    for verdict, at in zip(verdicts, np.searchsorted(rows, [v.row for v in verdicts]).tolist(), strict=True):
        try:
            column = _column(verdict, manifest)
            if (cell := (verdict.row, column)) in described:
                raise InputError(f"Row {verdict.row} has two decisions on {column!r}. Keep one.")
            review = named.get(cell, names[at]) | {"column": column, "value": values(column)[at]}
            _check(verdict, review["value"], failed.get(verdict.row))
            if verdict.correction is not None:
                _check_correction(verdict.correction, column, folder.schema)
            if verdict.decision == "withdraw" and _cell(review) not in in_force:
                raise InputError(f"Row {verdict.row} has no review of {column!r} to withdraw. Check the row.")
        except InputError as error:
            raise InputError(f"{verdict.where}{error}") from None
        fields = {name: getattr(verdict, name) for name in ("decision", "correction", "reviewer", "reason")}
        described[cell] = (
            review
            | {"reviewed_row": verdict.row}
            | fields
            | ({"partition": partitions[at]} if partitions else {})
        )
    return list(described.values())


def append_reviews(record: Record, folder: RunFolder, reviews: Sequence[Review]) -> Entry:
    """Add reviews from `describe_reviews` to the record, as one entry."""
    manifest = folder.manifest
    over = None if manifest["key"] else folder.schema.names
    if folder.access is not None:  # a review quotes a key and a value
        restrict(record.path, BEHIND_A_LOGIN)
    return record.append("review", manifest["table"], run_id=manifest["run_id"], over=over, reviews=reviews)


def withdraw_reviews(
    record: Record, table: str, reviews: Sequence[Review], reviewer: str, reason: str
) -> None:
    """Take back reviews that are in force. It needs no run folder, so theirs may have been pruned."""
    kept = ("key", "content", "over", "column", "value", "reviewed_row", "partition")
    withdrawal = {"decision": "withdraw", "correction": None, "reviewer": reviewer, "reason": reason}
    for run_id, of_run in groupby(reviews, key=lambda review: review["run_id"]):
        withdrawn = [{name: r[name] for name in kept if r.get(name) is not None} | withdrawal for r in of_run]
        record.append("review", table, run_id=run_id, over=None, reviews=withdrawn)


def row_names(folder: RunFolder, rows: Ints) -> list[dict[str, Any]]:
    """What names each of these rows in later runs."""
    if key := folder.manifest["key"]:
        return [{"key": name} for name in as_text(folder.source(rows, key)).to_pylist()]
    return [{"content": f"{name:016x}"} for name in identities(folder.source(rows)).tolist()]


def check_row_number(record: Record, latest: RunFolder, row: int) -> None:
    """Refuse a row number that a recent run flagged for another row: it may come from that run's report."""
    rows = np.array([row])
    recent = [run for run in runs(record, latest.manifest["table"], skipped=False) if run["path"]]
    for run in recent[:_RECENT_RUNS]:
        earlier = RunFolder(Path(run["path"]))
        flagged = len(earlier["flagged"].about(rows, ["row"]))
        comparable = earlier.manifest["key"] == latest.manifest["key"]
        if flagged and comparable and row_names(earlier, rows) != row_names(latest, rows):
            raise InputError(
                f"Row {row} of the latest run, {latest.path.name}, is not the row that run {run['run_id']} "
                "flagged under that number. Give the id of the run that you mean in place of the table's "
                "name, or use --key."
            )


def _cell(review: Review) -> str:
    return json.dumps([review["column"], review.get("key"), review.get("content")])


def _partitions(record: Record, folder: RunFolder, rows: Ints) -> list[str]:
    """Each row's partition as the table is cut now, which is the one to clean again."""
    runs = [e for e in record.entries(folder.manifest["table"], "run", skipped=False) if "manifest" in e]
    if not (runs and (by := runs[-1].get("partition_by")) and by["column"] in folder.schema.names):
        return []
    return list(labels(folder.source(rows, [by["column"]])[0], by["every"]).to_pylist())


def _column(verdict: CellDecision, manifest: dict[str, Any]) -> str:
    columns = list(manifest["columns"])
    try:
        return match_column(verdict.column, columns, "column")
    except InputError:
        hint = did_you_mean(verdict.column, columns)
        raise InputError(f"The run did not assess a column {verdict.column!r}. {hint}") from None


def _check(verdict: CellDecision, value: str | None, failure: str | None) -> None:
    if verdict.decision not in DECISIONS:
        raise InputError(
            f"{verdict.decision!r} is not a decision. {did_you_mean(verdict.decision, DECISIONS)}"
        )
    if not (verdict.reviewer.strip() and verdict.reason.strip()):
        raise InputError("A review needs a name and a reason. Give --reviewer and --reason.")
    if (verdict.decision == "correct") != (verdict.correction is not None):
        raise InputError("The decision `correct`, and no other, takes a correction. Give both or neither.")
    if verdict.decision == "withdraw":
        return
    if failure:
        raise InputError(f"Row {verdict.row} was never assessed ({failure}). Fix the source or the contract.")
    if value in (None, "nan"):
        raise InputError(f"Row {verdict.row} has no value there to review. Fill it in at the source.")


def _check_correction(number: float, column: str, source: pa.Schema) -> None:
    if column not in source.names:
        raise InputError(f"{column!r} is derived, so never written. Correct a column that it comes from.")
    kind = source.field(column).type
    fits = math.isfinite(number) and Grid(kind, None).holds(np.array([number])).all()
    exact = pa.types.is_floating(kind) or (
        abs(number) < 2**53 and round(number, getattr(kind, "scale", 0)) == number
    )
    if not (fits and exact):
        raise InputError(
            f"{column!r} holds {kind}, which cannot take {number!r} exactly. Give another value."
        )
