"""Flagged cells as a CSV file for a spreadsheet, and the decisions that come back in it."""

from __future__ import annotations

import codecs
import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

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
from farout.stats.hashing import Hashes, fields_of, row_hashes
from farout.stats.types import is_numeric
from farout.store.folder import RunFolder
from farout.store.partitions import Partitioning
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
_RANKED = pa.schema({"level": pa.string(), "score": pa.float64(), "row": pa.int64(), "column": pa.string()})
_RANKING = [(name, "descending" if name == "score" else "ascending") for name in (*_RANKED.names, "run")]


@dataclass(frozen=True)
class RunPart:
    """A run, or those of its partitions that no later run has cleaned again."""

    folder: RunFolder
    partitions: Collection[str] | None = None


def export_sheet(
    runs: Sequence[RunPart], reviews: Sequence[Review], target: Path, limit: int | None = None
) -> int:
    """Write the undecided findings, extremes first and then by score, and return their count.

    The first of the `runs` is the newest, and says which columns are hidden.
    """
    newest = runs[0].folder
    for run in runs:
        run.folder.check_outside(target)
    decided = reviewed_cells(reviews)
    found = [_undecided_findings(run, decided) for run in runs]
    findings = pa.concat_tables(
        own.append_column("run", [np.full(len(own), n)]) for n, own in enumerate(found)
    )
    findings = findings.sort_by(_RANKING)[:limit]
    if len(findings) > MAX_ROWS:
        raise InputError(f"{len(findings):,} flags are more than a spreadsheet holds. Give --limit.")
    of_run = findings["run"].to_numpy()
    parts = [
        _lines(runs[n].folder, findings.filter(of_run == n), newest.manifest) for n in sorted({0, *of_run})
    ]
    lines = _stacked(parts).take(np.argsort(np.argsort(of_run, kind="stable")))
    try:
        file = target.open("xb")
    except OSError as error:
        raise InputError(f"Cannot create {target}: {error.strerror}. Give a new file's name.") from None
    with file:
        restrict(target, newest.access)
        file.write(codecs.BOM_UTF8)
        # Arrow quotes all text, so a spreadsheet that splits on semicolons cannot start a cell inside it.
        write_csv(lines, file)
    return len(findings)


def _undecided_findings(run: RunPart, decided: Hashes) -> pa.Table:
    """Return each finding's first undecided flag, with its `position`, and its count of `cells`."""
    folder, stored = run.folder, run.folder["flagged"]
    flags = stored.read([n for n in (*_RANKED.names, "finding") if n in stored.schema.names])
    undecided = np.ones(len(flags), bool)
    if len(decided) and len(flags):
        undecided = ~np.isin(flagged_cells(folder, flags)[0], decided)
    if run.partitions is not None and len(flags):
        by = Partitioning.of(folder.manifest["scope"]["partition_by"])
        rows, row_of_flag = np.unique(flags["row"].to_numpy(), return_inverse=True)
        undecided &= by.within(folder.source(rows, by.columns), run.partitions)[row_of_flag]
    first_row = (
        pc.coalesce(flags["finding"], flags["row"]) if "finding" in flags.schema.names else flags["row"]
    )
    names = row_hashes(pa.table({"column": flags["column"], "row": first_row}))[undecided]
    _, first, sizes = np.unique(names, return_index=True, return_counts=True)
    positions = np.flatnonzero(undecided)[first]
    findings = flags.select(_RANKED.names).take(positions).cast(_RANKED)
    return findings.append_column("position", [positions]).append_column("cells", [sizes])


def _lines(folder: RunFolder, findings: pa.Table, settings: dict[str, Any]) -> pa.Table:
    """Return the sheet's lines for some of one run's findings. `settings` is the manifest to show them by."""
    order = findings["position"].to_numpy()
    chosen = np.sort(order)
    flags = folder["flagged"].take(chosen).take(np.searchsorted(chosen, order))
    cells = {"run": pa.repeat(folder.manifest["run_id"], len(order))}
    cells |= {name: _cells(column) for name, column in _flag_columns(settings, flags).items()}
    cells |= dict.fromkeys(_ASKED, pa.repeat("", len(order)))
    cells |= {"cells": findings["cells"], "evidence": _cells(_evidence(settings, flags))}
    rows, row_of_flag = np.unique(flags["row"].to_numpy(), return_inverse=True)
    names = shown_columns(folder.schema.names, settings)
    source = folder.source(rows, names).take(row_of_flag)
    for name, heading in zip(names, _headings(names), strict=True):
        while heading in (*cells, *_FOUND):
            heading = f"source.{heading}"
        cells[heading] = _cells(source[name])
    return pa.table(cells)


def _stacked(parts: Sequence[pa.Table]) -> pa.Table:
    """Join several runs' lines. A column that has changed its type between them becomes text."""
    fields = {(field.name, field.type) for part in parts for field in part.schema}
    mixed = {name for name, types in Counter(name for name, _ in fields).items() if types > 1}
    alike = [
        pa.table({n: texts(part[n]).cast(pa.string()) if n in mixed else part[n] for n in part.column_names})
        for part in parts
    ]
    return pa.concat_tables(alike, promote_options="default")


def _flag_columns(settings: dict[str, Any], flags: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return the flags' columns of `_FOUND`. The key and the group become text, such as "id=7"."""
    columns = {name: flags[name] for name in _FOUND if name in flags.schema.names}
    for name in columns.keys() & {"key", "group"}:
        fields = fields_of(columns[name])
        parts = [
            pc.binary_replace_slice(texts(fields[field]).fill_null("NULL"), 0, 0, f"{field}=")
            for field in shown_columns(fields.column_names, settings)
        ]
        columns[name] = pc.binary_join_element_wise(*parts or [labels(fields, [])], ", ")
    return columns


def _evidence(settings: dict[str, Any], flags: pa.Table) -> pa.ChunkedArray:
    stored = flags["evidence"].to_pylist() if "evidence" in flags.schema.names else [None] * len(flags)
    return pa.chunked_array([[shown_evidence(text, settings) for text in stored]], pa.string())


def read_sheet(
    open_run: Callable[[str], RunFolder],
    reviews: Sequence[Review],
    path: Path,
    reviewer: str = "",
    reason: str = "",
) -> dict[RunFolder, list[CellDecision]]:
    """Return the decisions in a sheet, by run. `reviewer` and `reason` stand in where a line has none.

    `open_run` is given each line's `run`, which may be empty, and gives the same folder for the same run.
    """
    advice = "Save it as CSV in UTF-8, with the header that --export wrote."
    verdicts = defaultdict[RunFolder, list[CellDecision]](list)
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
                try:
                    folder = open_run(line.get("run", "").strip())
                except InputError as error:
                    raise InputError(f"{where}{error}") from None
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
                column = _by_heading(tuple(folder.manifest["columns"])).get(line["column"], line["column"])
                verdict = CellDecision(row, column, decision or "correct", number, who, why, where)
                several = line.get("cells", "").strip() not in ("", "1")
                verdicts[folder] += on_whole_finding(folder, verdict, reviews) if several else [verdict]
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


@cache
def _by_heading(names: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(_headings(names), names, strict=True))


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
