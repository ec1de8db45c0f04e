"""One sheet of an Excel or OpenDocument workbook, read by calamine."""

from __future__ import annotations

import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import folded
from farout.engine.snapshot import Snapshot
from farout.errors import InputError, did_you_mean
from farout.sources.extras import require
from farout.sources.formats.sheet_xml import Merge, open_document_merges, unsaved_formulas
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.cells import empty_as_null
from farout.sources.parsing.counts import STRAY_SHARE
from farout.sources.parsing.inference import Hints
from farout.sources.parsing.numbers import is_number
from farout.sources.request import DataFile, Request, batch_rows
from farout.sources.roles import names_an_identifier
from farout.sources.text.body import data_rows
from farout.sources.text.files import FileTable, read_files
from farout.sources.text.header import YEAR, Header, find_header, sample_size

MAX_UNPACKED_BYTES = 2 << 30

_EXACT_WHOLE = 2.0**53
_COVER_ROWS = 5
"""A cover has at most this many rows with a number, and the table has at least as many times more."""


def read(files: Sequence[DataFile], request: Request) -> Snapshot:
    pointed: set[str] = set()
    # Of several workbooks, one is held in memory at a time.
    tables = [_table(file, request, pointed, keep_open=len(files) == 1) for file in files]
    return read_files(tables, request, Hints(pointed=pointed), totals=True)


def _table(file: DataFile, request: Request, pointed: set[str], keep_open: bool) -> FileTable:
    """Read the sheet as text. Columns whose numbers get a decimal point are added to `pointed`."""
    mark = request.source.decimal or "."
    sheet, passed_over = _open_sheet(file, request)
    where = f"the sheet {sheet.name!r} of {file.name}"
    header = find_header(_top(sheet, sample_size(request.source.header)), request.source.header, where)
    details = {"sheet": sheet.name} | header.details | ({"other_sheets": passed_over} if passed_over else {})
    merges = _merges(file, sheet)
    held = sheet if keep_open else None
    formulas = {
        at: text for at, text in unsaved_formulas(file.path, sheet.name).items() if at[0] >= header.first_row
    }
    _refuse_formula_measures(formulas, header, sheet, request, where)
    if formulas:
        details["unsaved_formulas"] = len(formulas)

    def batches() -> Iterator[TextBatch]:
        rows = _body(held or _open_sheet(file, request)[0], header, formulas, merges, request, details)
        while chunk := list(islice(rows, batch_rows(len(header.names)))):
            columns = []
            for name, cells in zip(header.names, zip(*chunk, strict=True), strict=True):
                columns.append(_as_text(cells, mark))
                if mark == "." and name not in pointed and any(type(c) is float and c % 1 for c in cells):
                    pointed.add(name)
            yield TextBatch(pa.record_batch(columns, names=header.names))

    return FileTable(
        file, header.names, lambda: data_rows(batches(), header, details), details, header.unnamed
    )


def _refuse_formula_measures(
    formulas: dict[tuple[int, int], str], header: Header, sheet: Any, request: Request, where: str
) -> None:
    """Refuse a measure that is mostly formulas with no saved value."""
    measures = set(map(folded, request.measures or ()))
    for column, count in Counter(column for _, column in formulas).items():
        name = dict(enumerate(header.names, sheet.start[1])).get(column, "")
        if folded(name) in measures and count > max(STRAY_SHARE * sheet.height, 1):
            raise InputError(
                f"The column {name!r} of {where} holds formulas with no saved value. Open the workbook in "
                "Excel or LibreOffice and save it, which calculates them."
            )


def _body(
    sheet: Any,
    header: Header,
    formulas: dict[tuple[int, int], str],
    merged: Sequence[Merge],
    request: Request,
    details: dict[str, Any],
) -> Iterator[list[Any]]:
    """Yield the rows below the header, with the text of unsaved formulas, and merged labels filled down."""
    left, labels = sheet.start[1], set(map(folded, request.labels))
    formula_rows = {row for row, _ in formulas}
    merges = defaultdict(list)
    for top, column, bottom in merged:
        if top < bottom and 0 <= column - left < len(header.names):
            merges[top].append((column - left, bottom))
    open_merges: dict[int, tuple[int, Any]] = {}
    counts = Counter[str]()
    for number, row in islice(enumerate(_rows(sheet)), header.first_row, None):
        for place, (bottom, value) in open_merges.items():
            if number <= bottom and row[place] is None:
                row[place] = value
                counts["merged_left_empty" if value is None else "merged_cells"] += 1
        for place, bottom in merges.get(number, ()):
            name, value = header.names[place], row[place]
            is_label = (
                folded(name) in labels
                or names_an_identifier(name)
                or YEAR.fullmatch(_cell_text(value, ".") or "")
            )
            # An amount belongs to the merged rows together, and filled down it would count several times.
            open_merges[place] = bottom, value if is_label or not isinstance(value, int | float) else None
        if number in formula_rows:
            row = [formulas.get((number, column), cell) for column, cell in enumerate(row, left)]
        yield row
    details.update(counts)


def _merges(file: DataFile, sheet: Any) -> list[Merge]:
    import python_calamine

    try:
        return [Merge(top, column, bottom) for (top, column), (bottom, _) in sheet.merged_cell_ranges]
    except python_calamine.MergedCellsNotSupported:
        return open_document_merges(file.path, sheet.name)


def _open_sheet(file: DataFile, request: Request) -> tuple[Any, list[str]]:
    """Return the sheet to read, and the names of those with a few numbers that were passed over."""
    calamine = require("python_calamine", "excel", f"The workbook {file.name}")
    try:
        _check_size(file)
        with calamine.CalamineWorkbook.from_path(file.path) as book:
            if (wanted := request.source.sheet) is not None:
                return _load(book, _match_sheet(wanted, book.sheet_names, file)), []
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            return _only_table(book, names or book.sheet_names, file)
    except calamine.PasswordError:
        raise InputError(f"{file.name} is protected by a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        # calamine refuses a sheet whose values span over 100 million cells, empty or not.
        advice = (
            "Delete stray cells far from the table" if "limit" in str(error) else "Save it again as .xlsx"
        )
        raise InputError(
            f"Cannot read {file.name} as a workbook: {error}. {advice}, or save it as CSV."
        ) from None


def _load(book: Any, name: str) -> Any:
    import python_calamine

    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except python_calamine.MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _match_sheet(wanted: str, names: list[str], file: DataFile) -> str:
    # Excel allows no two names that differ only in case.
    for name in sorted(names, key=lambda name: name != wanted):
        if folded(name) == folded(wanted):
            return name
    raise InputError(f"{file.name} has no sheet {wanted!r}. {did_you_mean(wanted, names)}")


def _only_table(book: Any, names: list[str], file: DataFile) -> tuple[Any, list[str]]:
    """Find the one sheet with rows of numbers. A cover or a page of notes has hardly any."""
    chosen, most, numeric_rows = None, (-1, False), {}
    for sheet in (_load(book, name) for name in names):
        numeric_rows[sheet.name] = sum(any(map(is_number, row)) for row in _top(sheet, sample_size(True)))
        if (size := (numeric_rows[sheet.name], sheet.height > 0)) > most:
            chosen, most = sheet, size
    assert chosen
    others = {name: rows for name, rows in numeric_rows.items() if rows > 1 and name != chosen.name}
    if any(rows > _COVER_ROWS or _COVER_ROWS * rows > most[0] for rows in others.values()):
        choices = ", ".join(map(repr, names))
        raise InputError(f"{file.name} has several tables. Set `sheet` in `source` to one of {choices}.")
    return chosen, list(others)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else iter(())


def _top(sheet: Any, rows: int) -> list[list[str]]:
    return [[_cell_text(cell, ".") or "" for cell in row] for row in islice(_rows(sheet), rows)]


def _as_text(cells: Sequence[Any], mark: str) -> pa.Array:
    """Write a column as a CSV file would hold it. One of only numbers or only text is converted at once."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return empty_as_null(pa.array(cells, pa.string()))
    if kinds == {float}:
        numbers = pa.array(cells, pa.float64())
        whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less_equal(pc.abs(numbers), _EXACT_WHOLE))
        integers = pc.if_else(whole, numbers, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(integers, pc.replace_substring(numbers.cast(pa.string()), ".", mark))
    return pa.array([_cell_text(cell, mark) for cell in cells], pa.string())


def _cell_text(cell: Any, mark: str) -> str | None:
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) <= _EXACT_WHOLE
        return str(int(cell)) if whole else repr(cell).replace(".", mark)
    if isinstance(cell, timedelta):  # as Excel shows it, with hours past 24
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    if isinstance(cell, date):
        return cell.isoformat()
    # An error, such as #DIV/0!, has its text in `value`.
    return None if cell is None or cell == "" else str(getattr(cell, "value", cell))


def _check_size(file: DataFile) -> None:
    if not zipfile.is_zipfile(file.path):
        return  # the old .xls format ends at 65,536 rows by 256 columns
    with zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{file.name} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GB. Save it as CSV."
            )
