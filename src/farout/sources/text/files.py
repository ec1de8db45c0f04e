"""Join the tables of several text files into one snapshot, and say what was not read as rows."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import folded, match_column
from farout.engine.snapshot import TOTAL, Snapshot
from farout.sources.column_union import ColumnUnion
from farout.sources.parsing.batches import BadRow, TextBatch
from farout.sources.parsing.cells import as_mask
from farout.sources.parsing.conversion import convert
from farout.sources.parsing.inference import Hints
from farout.sources.request import DataFile, Request, check_width
from farout.sources.text.totals import find_totals

_EUROSTAT = re.compile(r"\w\\(?:time|TIME_PERIOD|geo)$")
"""How the first name in Eurostat's downloads ends, as in `unit,geo\\TIME_PERIOD`."""
_EUROSTAT_FLAGS = " [bcdefimnprsuz]{1,4}"
_SKIPPED = {
    "skipped_above": "above the data",
    "skipped_below": "below the data",
}
_COUNTED = {
    "repeated_headers": "Rows that repeat the header were skipped",
    "joined_lines": "Lines that continue a quoted field, and so are no rows of their own",
    "merged_cells": "Empty cells that took the label of the merged cell which covers them",
    "merged_left_empty": "Cells that stay empty although they are merged with the cell above",
    "unsaved_formulas": "Formulas with no saved value, read as text (open the workbook in Excel and save it)",
}


@dataclass(frozen=True)
class FileTable:
    """The table in one file."""

    file: DataFile
    names: Sequence[str]
    batches: Callable[[], Iterator[TextBatch]]
    """Reads the file from its start, and may be called several times."""
    details: dict[str, Any]
    """How the file was read. It is complete once `batches` has been read to its end."""
    unnamed: Collection[str] = ()
    """Columns that had no name. They are left out if they are empty as well."""


def read_files(tables: Sequence[FileTable], request: Request, hints: Hints, *, totals: bool) -> Snapshot:
    """Read files as one table, with every column of any of them. `totals`: the format may have such rows."""
    named = {table.file.name: [name for name in table.names if name not in table.unnamed] for table in tables}
    union = ColumnUnion.of(named)
    names = list(dict.fromkeys(union.name(name) for table in tables for name in table.names))
    folders = list(dict.fromkeys(name for t in tables for name in t.file.partition if name not in names))
    check_width(len(names), tables[0].file.name)
    schema = pa.schema(dict.fromkeys(names + folders, pa.string()))
    request = replace(request, labels=[*request.labels, *folders])
    unnamed = {name for table in tables for name in table.unnamed}
    file_rows, total_rows, filled = [0] * len(tables), list[int](), list[str]()

    def batches() -> Iterator[TextBatch]:
        first = 0
        for index, table in enumerate(tables):
            file_rows[index], above = 0, dict.fromkeys(filled, pa.scalar(None, pa.string()))
            for batch in table.batches():
                rows = batch.cells.num_rows
                columns = dict(zip(map(union.name, table.names), batch.cells.columns, strict=True))
                for name in set(schema.names) - set(columns):
                    columns[name] = pa.repeat(pa.scalar(table.file.partition.get(name), pa.string()), rows)
                here = total_rows[bisect_left(total_rows, first) : bisect_left(total_rows, first + rows)]
                marked = {row - first: BadRow(TOTAL, ",".join(batch.row(row - first))) for row in here}
                for name in filled:
                    columns[name], above[name] = _fill_down(
                        columns[name], above[name], marked | batch.bad_rows
                    )
                first, file_rows[index] = first + rows, file_rows[index] + rows
                yield TextBatch(pa.record_batch(columns).select(schema.names), marked | batch.bad_rows)

    if _EUROSTAT.search(names[0]):
        hints = replace(hints, footnote=f"{hints.footnote}|{_EUROSTAT_FLAGS}")
    snapshot = convert(schema, batches, request, hints, unnamed)
    if totals and not request.source.keep_totals:
        labels = set(map(folded, request.labels))
        total_rows += find_totals(snapshot, file_rows, [name for name in names if folded(name) in labels])
    # The labels and blanks of totals must not count towards the columns' types, and their blanks tell them.
    filled += (match_column(name, names, "fill_down") for name in request.source.fill_down)
    if total_rows or filled:
        del snapshot
        snapshot = convert(schema, batches, request, hints, unnamed)
    details = dict(tables[0].details)
    # Files that were read like the first need no entry.
    if others := {table.file.name: table.details for table in tables if table.details != details}:
        details["other_files"] = others
    notices = (*_notices(tables, len(total_rows)), *union.notices, *snapshot.notices)
    notices += tuple(_labels_given_once(snapshot, request))
    return replace(snapshot, details=details | snapshot.details, notices=notices)


def _fill_down(column: pa.Array, above: pa.Scalar, skipped: Collection[int]) -> tuple[pa.Array, pa.Scalar]:
    """Give each empty cell the text above it, and return the last. The `skipped` rows take no part."""
    is_skipped = np.isin(np.arange(len(column)), list(skipped))
    labels = pc.if_else(is_skipped | as_mask(pc.utf8_is_space(column)), None, column)
    filled = pc.fill_null_forward(labels).fill_null(above)
    return pc.if_else(is_skipped, column, filled), filled[-1]


def _labels_given_once(snapshot: Snapshot, request: Request) -> Iterator[str]:
    """Point out a group whose name stands only in its first row, as in a pivot table."""
    groups = set(map(folded, request.labels)) - set(map(folded, request.key))
    for name in (name for name in snapshot.schema.names if folded(name) in groups):
        column = snapshot.read(snapshot.pieces[0], [name])[name]
        if len(column) < 2 * column.null_count and column[0].is_valid:
            yield (
                f"{name!r} is empty in most rows, and those are one group. If an empty cell means the same "
                "as the cell above, add the column to `fill_down` in `source`."
            )


def _notices(tables: Sequence[FileTable], totals: int) -> Iterator[str]:
    """Account for the lines that are not rows of the table."""
    for key, place in _SKIPPED.items():
        if lines := [(table.file.name, text) for table in tables for text in table.details.get(key, ())]:
            file, text = lines[0]
            more = f", and {len(lines) - 1:,} more" if len(lines) > 1 else ""
            advice = (
                " If the header is elsewhere, set `header` in `source`." if key == "skipped_above" else ""
            )
            yield f"Skipped {place} in {file}: {text[:60]!r}{more}.{advice}"
    if others := tables[0].details.get("other_sheets"):
        read, unread = tables[0].details["sheet"], ", ".join(map(repr, others))
        yield f"Read the sheet {read!r}, and not {unread}. To choose another, set `sheet` in `source`."
    if stacked := next((table for table in tables if isinstance(table.details.get("header"), list)), None):
        yield f"The header of {stacked.file.name} was read from rows {stacked.details['header']}."
    for key, what in _COUNTED.items():
        if count := sum(table.details.get(key, 0) for table in tables):
            yield f"{what}: {count:,}."
    if totals:
        yield f"Rows of totals, quarantined: {totals:,}. To keep them, set `keep_totals` in `source`."
