"""Flagged cells as a CSV file for a spreadsheet, and the decisions that come back in it."""

from __future__ import annotations

import codecs
import csv
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import write_csv

from farout.access import restrict
from farout.engine.names import is_numeric, is_text
from farout.errors import InputError
from farout.store.folder import RunFolder
from farout.store.reviews import Verdict

MAX_ROWS = 1_000_000
"""About what a spreadsheet opens."""

_FOUND = (
    "row",
    "key",
    "group",
    "column",
    "value",
    "level",
    "expected",
    "lower",
    "upper",
    "cause",
    "suggestion",
)
_ASKED = ("decision", "correction", "reviewer", "reason")
# A spreadsheet takes a cell that starts with one of these for a formula, even after white space.
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def export_sheet(folder: RunFolder, target: Path, limit: int | None = None) -> int:
    """Write the flags, extremes first and then by score, and give their count."""
    folder.check_outside(target)
    flagged = folder["flagged"]
    if min(limit or len(flagged), len(flagged)) > MAX_ROWS:
        raise InputError(f"{len(flagged):,} flags are more than a spreadsheet holds. Give --limit.")
    ranking = flagged.read(["level", "score"])
    order = pc.sort_indices(ranking, [("level", "ascending"), ("score", "descending")]).to_numpy()[:limit]
    names = [name for name in _FOUND if name in flagged.schema.names]
    chosen = np.sort(order).astype(np.int64)
    table = flagged.take(chosen, names).take(np.searchsorted(chosen, order))
    cells = {"run": pa.repeat(folder.manifest["run_id"], len(order))}
    cells |= {name: _cells(table[name]) for name in names}
    cells |= dict.fromkeys(_ASKED, pa.repeat("", len(order)))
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


def read_sheet(folder: RunFolder, path: Path, reviewer: str = "", reason: str = "") -> list[Verdict]:
    """The lines that have a decision. `reviewer` and `reason` stand in where a line has none."""
    advice = "Save it as CSV in UTF-8, with the header that --export wrote."
    names = list(folder.manifest["columns"])
    columns = dict(zip(_cells(pa.chunked_array([names], pa.string())).to_pylist(), names, strict=True))
    verdicts = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            # Where the decimal mark is a comma, a spreadsheet saves with semicolons.
            european = ";" in file.readline()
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
                        f"{where}`row` and `correction` must be numbers with no thousands mark."
                    ) from None
                who, why = (
                    line.get("reviewer", "").strip() or reviewer,
                    line.get("reason", "").strip() or reason,
                )
                column = columns.get(line["column"], line["column"])
                verdicts.append(Verdict(row, column, decision or "correct", number, who, why, where))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. {advice}") from None
    if not verdicts:
        raise InputError(f"{path} has no decisions. Write accept, wrong or correct under `decision`.")
    return verdicts


def _number(text: str, european: bool) -> float:
    if european and re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError("a decimal point, or a thousands mark")
    return float(text.replace(",", ".") if european else text)


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as they are, and the rest as text that is no formula."""
    if is_numeric(column.type):
        return column
    if pa.types.is_struct(column.type):
        parts = [
            pc.binary_replace_slice(_text(own).fill_null("NULL"), 0, 0, f"{field.name}=")
            for field, own in zip(column.type, column.flatten(), strict=True)
        ]
        column = pc.binary_join_element_wise(*parts, ", ")
    text = _text(column)
    formula = pc.or_(
        pc.is_in(pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(text), 0, 1), pa.array(_FORMULA)),
        pc.is_in(pc.utf8_slice_codeunits(text, 0, 1), pa.array(["\t", "\r"])),
    )
    return pc.if_else(formula, pc.binary_replace_slice(text, 0, 0, "'"), text)


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(column.type) or pa.types.is_integer(column.type) or pa.types.is_date(column.type):
        return column.cast(pa.string())
    # Arrow has no text for a UUID or for bytes.
    return pa.chunked_array([[None if own is None else str(own) for own in column.to_pylist()]], pa.string())
