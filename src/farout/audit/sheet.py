"""Flagged cells as a CSV file for a spreadsheet, and the decisions that come back in it."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import write_csv

from farout.access import restrict
from farout.errors import InputError
from farout.reports.reasons import shown_evidence
from farout.reports.row_text import labels, shown_columns, texts
from farout.sources.parsing.cells import Cells
from farout.sources.parsing.numbers import NumberParser
from farout.stats.arrays import Ints
from farout.stats.hashing import fields_of, row_hashes
from farout.stats.types import is_numeric
from farout.store.folder import RunFolder
from farout.store.reviewed_cells import flagged_cells, on_whole_finding, reviewed_cells
from farout.store.reviews import CellDecision, Review

_LONGEST_TEXT = 10_000
MAX_ROWS = 1_000_000
"""About what a spreadsheet opens."""

_FOUND = (
    *("row", "key", "group", "column", "value", "level"),
    *("expected", "lower", "upper", "cause", "suggestion"),
)
_ASKED = ("decision", "correction", "reviewer", "reason")
# A spreadsheet takes a cell that starts with one of these for a formula, even after white space.
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def export_sheet(folder: RunFolder, reviews: Sequence[Review], target: Path, limit: int | None = None) -> int:
    """Write the undecided findings, extremes first and then by score, and return their count."""
    folder.check_outside(target)
    order, sizes = _undecided_findings(folder, reviews)
    order, sizes = order[:limit], sizes[:limit]
    if len(order) > MAX_ROWS:
        raise InputError(f"{len(order):,} flags are more than a spreadsheet holds. Give --limit.")
    chosen = np.sort(order)
    flags = folder["flagged"].take(chosen).take(np.searchsorted(chosen, order))
    cells = {"run": pa.repeat(folder.manifest["run_id"], len(order))}
    cells |= {name: _cells(column) for name, column in _flag_columns(folder, flags).items()}
    cells |= dict.fromkeys(_ASKED, pa.repeat("", len(order)))
    cells |= {"cells": pa.array(sizes), "evidence": _cells(_evidence(folder, flags))}
    rows, row_of_flag = np.unique(flags["row"].to_numpy(), return_inverse=True)
    names = shown_columns(folder.schema.names, folder.manifest)
    source = folder.source(rows, names).take(row_of_flag)
    for name, heading in zip(names, _headings(names), strict=True):
        while heading in (*cells, *_FOUND):
            heading = f"source.{heading}"
        cells[heading] = _cells(source[name])
    try:
        file = target.open("xb")
    except OSError as error:
        raise InputError(f"Cannot create {target}: {error.strerror}. Give a new file's name.") from None
    with file:
        restrict(target, folder.access)
        file.write(codecs.BOM_UTF8)
        # Arrow quotes all text, so a spreadsheet that splits on semicolons cannot start a cell inside it.
        write_csv(pa.table(cells), file)
    return len(order)


def _undecided_findings(folder: RunFolder, reviews: Sequence[Review]) -> tuple[Ints, Ints]:
    """Return the position of each finding's first undecided flag, worst first, and its count of them."""
    stored = folder["flagged"]
    flags = stored.read(
        [n for n in ("row", "column", "level", "score", "finding") if n in stored.schema.names]
    )
    undecided = np.arange(len(flags))
    if reviews and len(flags):
        undecided = undecided[~np.isin(flagged_cells(folder, flags)[0], reviewed_cells(reviews))]
    first_row = (
        pc.coalesce(flags["finding"], flags["row"]) if "finding" in flags.schema.names else flags["row"]
    )
    names = row_hashes(pa.table({"column": flags["column"], "row": first_row}))[undecided]
    _, first, sizes = np.unique(names, return_index=True, return_counts=True)
    ranking = [("level", "ascending"), ("score", "descending"), ("row", "ascending"), ("column", "ascending")]
    order = pc.sort_indices(flags.take(undecided[first]), ranking).to_numpy()
    return undecided[first][order], sizes[order]


def _flag_columns(folder: RunFolder, flags: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return the flags' columns of `_FOUND`. The key and the group become text, such as "id=7"."""
    columns = {name: flags[name] for name in _FOUND if name in flags.schema.names}
    for name in columns.keys() & {"key", "group"}:
        fields = fields_of(columns[name])
        parts = [
            pc.binary_replace_slice(texts(fields[field]).fill_null("NULL"), 0, 0, f"{field}=")
            for field in shown_columns(fields.column_names, folder.manifest)
        ]
        columns[name] = pc.binary_join_element_wise(*parts or [labels(fields, [])], ", ")
    return columns


def _evidence(folder: RunFolder, flags: pa.Table) -> pa.ChunkedArray:
    stored = flags["evidence"].to_pylist() if "evidence" in flags.schema.names else [None] * len(flags)
    return pa.chunked_array([[shown_evidence(text, folder.manifest) for text in stored]], pa.string())


def read_sheet(
    folder: RunFolder, reviews: Sequence[Review], path: Path, reviewer: str = "", reason: str = ""
) -> list[CellDecision]:
    """Return the decisions in a sheet. `reviewer` and `reason` stand in where a line has none."""
    advice = "Save it as CSV in UTF-8, with the header that --export wrote."
    names = list(folder.manifest["columns"])
    columns = dict(zip(_headings(names), names, strict=True))
    verdicts = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            # Where the decimal mark is a comma, a spreadsheet saves with semicolons.
            european = "decision" not in next(csv.reader(file), [])
            file.seek(0)
            reader = csv.DictReader(file, restval="", delimiter=";" if european else ",")
            if missing := {"row", "column", "decision"} - set(reader.fieldnames or ()):
                raise InputError(f"{path} has no column {min(missing)!r}. {advice}")
            for line in reader:
                decision, correction = line["decision"].strip().lower(), line.get("correction", "").strip()
                if not (decision or correction):
                    continue
                where = f"{path}, line {reader.line_num}: "
                if (run := line.get("run")) and run != folder.manifest["run_id"]:
                    raise InputError(f"{where}its row is one of run {run}. Import it into that run.")
                try:
                    row, number = int(line["row"]), _number(correction, european) if correction else None
                except ValueError:
                    raise InputError(
                        f"{where}`row` and `correction` must be numbers. Leave out any thousands mark."
                    ) from None
                who, why = (
                    line.get("reviewer", "").strip() or reviewer,
                    line.get("reason", "").strip() or reason,
                )
                column = columns.get(line["column"], line["column"])
                verdict = CellDecision(row, column, decision or "correct", number, who, why, where)
                several = line.get("cells", "").strip() not in ("", "1")
                verdicts += on_whole_finding(folder, verdict, reviews) if several else [verdict]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. {advice}") from None
    if not verdicts:
        raise InputError(f"{path} has no decisions. Write accept, wrong or correct under `decision`.")
    return verdicts


def _number(text: str, european: bool) -> float:
    """Parse a correction as a cell of a source is parsed. Refuse one such as 1.200 unless the file tells."""
    cells, usual = Cells.of(pa.array([text])), "," if european else "."
    parsed = {mark: NumberParser(pa.float64(), mark).convert(cells)[0].as_py() for mark in ".,"}
    readings = set(parsed.values()) - {None} if usual not in text else {parsed[usual]} - {None}
    if len(readings) != 1:
        raise ValueError(text)
    return float(readings.pop())


def _headings(names: Sequence[str]) -> list[str]:
    headings: list[str] = _cells(pa.chunked_array([names], pa.string())).to_pylist()
    return headings


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return numbers as they are, and the rest as text that is no formula."""
    if is_numeric(column.type):
        return column
    text = pc.utf8_slice_codeunits(texts(column), 0, _LONGEST_TEXT)
    formula = pc.or_(
        pc.is_in(pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(text), 0, 1), pa.array(_FORMULA)),
        pc.is_in(pc.utf8_slice_codeunits(text, 0, 1), pa.array(["\t", "\r"])),
    )
    return pc.if_else(formula, pc.binary_replace_slice(text, 0, 0, "'"), text)
