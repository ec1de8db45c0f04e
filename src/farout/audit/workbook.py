"""A run's cleaned table as an Excel workbook, with its changes and its quarantined rows."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from farout.errors import InputError
from farout.reports.row_text import shown_columns, texts
from farout.sources.extras import require
from farout.stats.types import is_numeric
from farout.store.folder import RunFolder, StoredTable

MAX_ROWS = 1_048_575
"""What a sheet holds below its header."""

_SHEETS = {"treated": "Table", "changes": "Changes", "quarantine": "Quarantine"}
_LONGEST_TEXT = 32_767
_DIGITS = 15
_FIRST_YEAR = 1901
_BATCH_ROWS = 10_000
_CHANGED = {"bg_color": "#FFF2B3"}


def export_workbook(folder: RunFolder, target: Path) -> None:
    """Write a new workbook. A value that Excel would round or misread is written as text."""
    xlsxwriter = require("xlsxwriter", "excel", "Writing a workbook")
    if target.suffix.lower() != ".xlsx":
        raise InputError(f"The table is exported as a workbook. Name the file {target.stem}.xlsx.")
    if (rows := max(len(folder[name]) for name in _SHEETS)) > MAX_ROWS:
        raise InputError(
            f"{rows:,} rows are more than a sheet holds. Use the Parquet files in {folder.path}."
        )
    with (
        folder.new_copy(target) as path,
        xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book,
    ):
        for name, title in _SHEETS.items():
            changed = _changed_cells(folder) if name == "treated" else {}
            _write_sheet(book, title, folder[name], _shown(folder, name), changed)


def _shown(folder: RunFolder, table: str) -> list[str]:
    """Return a table's columns without the hidden ones, and without `_raw`, which may hold those too."""
    names = folder[table].schema.names
    shown = names if table == "changes" else shown_columns(names, folder.manifest)
    return [name for name in shown if name != "_raw" or shown == names]


def _changed_cells(folder: RunFolder) -> dict[int, set[str]]:
    """Return the changed columns by position in the treated table."""
    changes, changed = folder["changes"].read(["row", "column"]), defaultdict(set)
    rows = changes["row"].to_numpy()
    positions = rows - 1 - np.searchsorted(folder["quarantine"].rows, rows)
    for position, column in zip(positions.tolist(), changes["column"].to_pylist(), strict=True):
        changed[position].add(column)
    return changed


def _write_sheet(
    book: Any, title: str, table: StoredTable, names: list[str], changed: Mapping[int, Collection[str]]
) -> None:
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    formats = []
    for place, name in enumerate(names):
        shown = _number_format(table.schema.field(name).type)
        formats.append([book.add_format({"num_format": shown} | fill) for fill in ({}, _CHANGED)])
        sheet.set_column(place, place, min(max(len(name), len(shown), 12) + 2, 40))
        sheet.write_string(0, place, name, bold)
    for position, row in enumerate(_rows(table, names)):
        for place, value in enumerate(row):
            style = formats[place][names[place] in changed.get(position, ())]
            if not isinstance(value, str):
                sheet.write(position + 1, place, value, style)
            elif len(value) <= _LONGEST_TEXT:
                sheet.write_string(position + 1, place, value, style)  # never a formula or a link
            else:
                raise InputError(
                    f"{names[place]!r} has text that is too long for a cell. Use the Parquet files."
                )


def _number_format(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return "yyyy-mm-dd hh:mm:ss"
    return "yyyy-mm-dd" if pa.types.is_date(kind) else "0" if pa.types.is_integer(kind) else "General"


def _rows(table: StoredTable, names: list[str]) -> Iterator[tuple[Any, ...]]:
    for first in range(0, len(table), _BATCH_ROWS):
        batch = table.take(np.arange(first, min(first + _BATCH_ROWS, len(table))), names)
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.ChunkedArray) -> list[Any]:
    kind, written = column.type, texts(column).to_pylist()
    if not (
        is_numeric(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind)
    ):
        return list(written)
    # The text of a 32-bit float has the digits that were meant.
    values = [text and float(text) for text in written] if pa.types.is_floating(kind) else column.to_pylist()
    return [value if _excel_holds(value) else text for value, text in zip(values, written, strict=True)]


def _excel_holds(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _DIGITS
    if isinstance(value, datetime) and (value.tzinfo or value.microsecond or getattr(value, "nanosecond", 0)):
        return False
    return not isinstance(value, date) or value.year >= _FIRST_YEAR
