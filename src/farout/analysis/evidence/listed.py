"""The cells that the report lists: the worst flags, and the largest values that were not assessed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from farout.analysis.evidence.flags import (
    CELL,
    FLAG_NUMBERS,
    Cells,
    FlagSummary,
    TopCells,
    impact_of,
    largest,
    magnitude,
    merge_top,
)
from farout.analysis.evidence.rows import by_piece, fetch, group_labels
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.voting import REVIEW
from farout.engine.dataset import Dataset
from farout.methods.flags import CAUSES
from farout.reports.content import Cell, FlaggedCell, UnassessedCell
from farout.reports.row_text import labels, row_texts
from farout.reports.words import clipped
from farout.schemas.outputs import LEVELS
from farout.stats.arrays import Ints

_CONTEXT_COLUMNS, _CONTEXT_CELLS = 24, 12_000_000
"""Showing a row means decoding its whole piece, so on a large table only the worst flags get theirs."""


def worst_flags(cleaned: Cleaned, summary: FlagSummary) -> list[FlaggedCell]:
    cells = summary.worst
    evidence = _evidence(cleaned, cells)
    treated, context = _treatments(cleaned, cells), _other_columns(cleaned, cells["row"])
    listed = []
    for record, cell in zip(_records(cells), _cells(cleaned, cells), strict=True):
        detector = None if record["detector"] == REVIEW else cleaned.plan.detectors[record["detector"]]
        flag = {name: None if math.isnan(record[name]) else record[name] for name in FLAG_NUMBERS} | {
            "column": cell.column,
            "value": cell.value,
            "method": detector.method.name if detector else "review",
            "level": LEVELS[record["extreme"]],
            "cause": CAUSES[record["cause"]],
            "evidence": evidence.get((cell.row, record["column"])),
        }
        treatment, new = treated.get((cell.row, cell.column)) or treated.get((cell.row, None), ("", None))
        others = {name: text for name, text in context.get(cell.row, {}).items() if name != cell.column}
        size = summary.run_sizes[cell.column].get(record["finding"], 1)
        listed.append(FlaggedCell(cell, flag, size, treatment, new, others))
    return listed


def flags_by_group(data: Dataset, summary: FlagSummary, most: int) -> list[tuple[str, int]]:
    """Return the label and the number of flags of the groups with the most."""
    totals = sum((counts.sum(axis=1) for counts in summary.counts.values()), np.zeros(len(data.groups)))
    groups = [group for group in largest(totals, most).tolist() if totals[group]] if len(totals) > 1 else []
    return [
        (label, int(totals[group])) for label, group in zip(group_labels(data, groups), groups, strict=True)
    ]


def largest_unassessed(cleaned: Cleaned, most: int) -> list[UnassessedCell]:
    """Return the unassessed cells with the largest `impact` if that is set, or else the largest values."""
    data = cleaned.data
    top = defaultdict[str, TopCells](lambda: TopCells(most))
    reasons: dict[str, int] = {}
    for piece in data.snapshot.pieces:
        if not (skipped := [each for each in cleaned.findings[piece.index].unassessed if len(each.position)]):
            continue
        batch, impact = data.batch(piece, [each.column for each in skipped]), impact_of(data, piece)
        for name in batch.table.column_names:
            reason = np.full(piece.rows, -1, np.int16)
            for each in skipped:
                if each.column == name:
                    reason[each.position] = reasons.setdefault(each.reason, len(reasons))
            at, values = np.flatnonzero(reason >= 0), batch.assessable(name)
            rank = magnitude((values if impact is None else impact)[at])
            chosen = top[name].candidates(rank)
            at, cells = at[chosen], np.zeros(len(chosen), CELL)
            cells["row"], cells["column"] = at + piece.first_row, data.measures.index(name)
            cells["group"], cells["value"], cells["rank"] = batch.group[at], values[at], rank[chosen]
            cells["cause"], cells["impact"] = reason[at], np.nan if impact is None else impact[at]
            top[name].add(cells)
    cells, texts = merge_top(data, top.values(), most), list(reasons)
    return [
        UnassessedCell(c, texts[why]) for c, why in zip(_cells(cleaned, cells), cells["cause"], strict=True)
    ]


def _records(cells: Cells) -> list[dict[str, Any]]:
    return [dict(zip(CELL.names or (), cell, strict=True)) for cell in cells.tolist()]


def _cells(cleaned: Cleaned, cells: Cells) -> list[Cell]:
    data, plan = cleaned.data, cleaned.plan
    key = [name for name in plan.key if name not in plan.hidden]
    time = [plan.order_by] if plan.order_by and plan.order_by not in key else []
    keys, times = _labels(data, cells["row"], key), _labels(data, cells["row"], time)
    return [
        Cell(cell["row"], *place, data.measures[cell["column"]], cell["value"], cell["impact"])
        for cell, place in zip(
            _records(cells), zip(keys, group_labels(data, cells["group"]), times, strict=True), strict=True
        )
    ]


def _labels(data: Dataset, rows: Ints, columns: Sequence[str]) -> list[str]:
    if not (columns and len(rows)):
        return [""] * len(rows)
    batch = fetch(data, rows, columns)
    return list(
        map(clipped, labels(batch.table.take(np.searchsorted(batch.rows, rows)), columns).to_pylist())
    )


def _other_columns(cleaned: Cleaned, rows: Ints) -> dict[int, dict[str, str | None]]:
    """Return, by row, the values of the columns that have no heading in the list. `rows` come worst first."""
    data, plan = cleaned.data, cleaned.plan
    listed = {*plan.key, *plan.group_by, plan.order_by, *plan.hidden}
    if not (names := [name for name in data.snapshot.schema.names if name not in listed][:_CONTEXT_COLUMNS]):
        return {}
    pieces = data.snapshot.pieces
    piece_of_row = np.searchsorted([piece.first_row for piece in pieces], rows, "right") - 1
    in_order = np.array(list(dict.fromkeys(piece_of_row.tolist())), np.intp)
    cost = np.cumsum([pieces[index].rows * len(names) for index in in_order])
    batch = fetch(data, rows[np.isin(piece_of_row, in_order[cost <= _CONTEXT_CELLS])], names)
    return dict(zip(batch.rows.tolist(), row_texts(batch.table), strict=True))


def _evidence(cleaned: Cleaned, cells: Cells) -> dict[tuple[int, int], str | None]:
    """Return the methods' own words on these cells, by row and column."""
    evidence = {}
    for piece, position in by_piece(cleaned.data, cells["row"]):
        found = cleaned.findings[piece.index].found
        for cell in _records(cells[np.isin(cells["row"], position + piece.first_row)]):
            if (texts := found[cleaned.data.measures[cell["column"]]].flags.evidence) is not None:
                evidence[cell["row"], cell["column"]] = texts[cell["position"]]
    return evidence


def _treatments(cleaned: Cleaned, cells: Cells) -> dict[tuple[int, str | None], tuple[str, float | None]]:
    """Return the treatment and the new value, by row and column. A dropped row has None for its column."""
    treated: dict[tuple[int, str | None], tuple[str, float | None]] = {}
    for piece, position in by_piece(cleaned.data, cells["row"]):
        edits = cleaned.edits[piece.index]
        if edits.kept is not None:
            for at in position[~edits.kept[position]].tolist():
                treated[at + piece.first_row, None] = "drop", None
        for change in edits.changes:
            for index in np.flatnonzero(np.isin(change.position, position, kind="table")).tolist():
                new, row = change.new[index].as_py(), int(change.position[index]) + piece.first_row
                treated[row, change.column] = change.treatment, None if new is None else float(new)
    return treated
