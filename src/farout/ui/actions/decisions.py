"""Record decisions on findings, and take them back."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from farout.errors import InputError
from farout.reports.content import Json
from farout.reports.words import cell, clipped, count
from farout.stats.arrays import Ints
from farout.stats.floats import as_floats
from farout.store.reviews import CellDecision, append_reviews, describe_reviews, withdraw_reviews
from farout.ui.queue import Filter
from farout.ui.table import Table

MAX_CELLS = 50_000
"""In one decision. A fault of more cells than this is one for a treatment or an exemption."""

_DONE = {"accept": "Accepted", "wrong": "Marked as wrong:", "correct": "Corrected", "suggestion": "Corrected"}
_DEFAULT_REASONS = {
    "accept": "Accepted in the review app.",
    "wrong": "Marked as wrong in the review app.",
    "correct": "Corrected in the review app.",
    "suggestion": "Took the suggestion in the review app.",
}


class OutOfDateError(InputError):
    """The page that asked shows something that another reviewer or a later run has changed."""


class Signed(BaseModel, str_strip_whitespace=True):
    reviewer: str = Field(min_length=1, max_length=200)
    reason: str = Field("", max_length=2000)


class Decision(Signed):
    decision: Literal["accept", "wrong", "correct", "suggestion"]
    correction: float | None = None
    findings: list[str] = Field([], max_length=1000)
    matching: Filter | None = None
    """In place of `findings`: all that pass this filter, provided that they still have this `digest`."""
    digest: str = ""


class Undo(Signed):
    entries: list[int]
    cells: list[int] = []
    """The hashes of the only cells to take back. Empty for all of the entries' cells."""


def open_finding(table: Table, finding_id: str) -> Ints:
    """The positions of a finding's undecided flags. Refuses one that is decided or replaced."""
    if (finding := table.queue.find(finding_id)) is None:
        raise OutOfDateError("A later run has changed or cleared this finding. Look at the queue again.")
    if not len(positions := table.awaiting(finding)):
        decided = table.queue.records(table.queue.positions(finding)[:1])[0]["cell"]
        reviewer = next(review["reviewer"] for review in table.reviews.values() if review["cell"] == decided)
        raise OutOfDateError(f"{reviewer} has already decided this finding. It is under Decided.")
    return positions


def decide(table: Table, request: Decision) -> Json:
    """Record the decision on every cell that it covers or, if one cannot take it, on none."""
    queue, positions = table.queue, _chosen(table, request)
    corrections, skipped = [request.correction] * len(positions), 0
    if request.decision == "suggestion":
        suggested = as_floats(queue.flags["suggestion"].take(positions))
        usable = ~np.isnan(suggested) & np.isin(queue.column[positions], _written_columns(table))
        if not usable.any():
            raise InputError(
                "None of these cells has a suggestion to take. Correct them, or mark them as wrong."
            )
        positions, corrections, skipped = positions[usable], suggested[usable].tolist(), int((~usable).sum())
    decision = "correct" if request.decision == "suggestion" else request.decision
    reason, columns = request.reason or _DEFAULT_REASONS[request.decision], queue.columns.to_pylist()
    verdicts = defaultdict[str, list[CellDecision]](list)
    for at, correction in zip(positions.tolist(), corrections, strict=True):
        verdict = CellDecision(
            int(queue.row[at]), columns[queue.column[at]], decision, correction, request.reviewer, reason
        )
        verdicts[queue.run_ids[queue.run[at]]].append(verdict)
    described = {
        run: describe_reviews(table.record, table.folder(run), some) for run, some in verdicts.items()
    }
    entries = [
        append_reviews(table.record, table.folder(run), some)["number"] for run, some in described.items()
    ]

    what = count(len(positions), "cell")
    if len(positions) == 1:
        flag = queue.records(positions)[0]
        what = f"{clipped(flag['column'], 40)} {cell(flag['value'])}"
        what += "" if corrections[0] is None else f" to {cell(corrections[0])}"
    left = f" Left {count(skipped, 'cell')} with no suggestion." if skipped else ""
    return {"entries": entries, "message": f"{_DONE[request.decision]} {what}.{left}"}


def undo(table: Table, request: Undo) -> Json:
    """Withdraw those of the entries' reviews that are still in force."""
    entries, cells = set(request.entries), set(request.cells)
    reviews = [
        r for r in table.reviews.values() if r["entry"] in entries and (not cells or r["cell"] in cells)
    ]
    if not reviews:
        raise OutOfDateError("That decision has already been undone or replaced.")
    withdraw_reviews(
        table.record, table.name, reviews, request.reviewer, request.reason or "Undone in the review app."
    )
    return {"message": f"Undid the decision on {count(len(reviews), 'cell')}."}


def _chosen(table: Table, request: Decision) -> Ints:
    queue = table.queue
    if request.matching is None:
        if not request.findings:
            raise InputError("No finding was chosen. Give `findings` or `matching`.")
        positions = np.unique(np.concatenate([open_finding(table, name) for name in request.findings]))
    else:
        findings = queue.findings(queue.matching(request.matching) & table.undecided)
        if queue.digest(findings) != request.digest:
            raise OutOfDateError(
                "The findings that match have changed since this page showed them. Look again."
            )
        positions = np.flatnonzero(np.isin(queue.finding, findings) & table.undecided)
    if not 0 < len(positions) <= MAX_CELLS:
        raise InputError(
            f"One decision covers 1 to {MAX_CELLS:,} cells, and this has {len(positions):,}. "
            "Narrow the filter, or put a treatment or an exemption in the config."
        )
    return positions


def _written_columns(table: Table) -> list[int]:
    """The queue's columns that can be corrected. A derived column is never written."""
    derived = table.manifest["config"]["derived"]
    return [number for number, name in enumerate(table.queue.columns.to_pylist()) if name not in derived]
