"""Read from a workbook's XML what calamine does not report: unsaved formulas, and OpenDocument's merges."""

from __future__ import annotations

import html
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^<>]*)><(?:\w+:)?f\b[^<>]*>([^<]*)(?:</(?:\w+:)?f>)?(?:<(?:\w+:)?v>([^<]*))?"
)
_ADDRESS = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')
_ROW_END = b"row>"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """Cells that are merged, by the first one's row and column and the last one's row, from 0."""

    top: int
    column: int
    bottom: int


def open_document_merges(path: Path, sheet: str) -> list[Merge]:
    """Return the cells that are merged downwards in a sheet of an `.ods` file."""
    if not zipfile.is_zipfile(path):
        return []
    merges, row, column, wanted = [], 0, 0, False
    with zipfile.ZipFile(path) as archive:
        if "content.xml" not in archive.namelist():
            return []
        for event, element in ElementTree.iterparse(archive.open("content.xml"), ("start", "end")):
            kind = event, element.tag.removeprefix(_TABLE)
            if kind == ("start", "table"):
                row, wanted = 0, element.get(f"{_TABLE}name") == sheet
            elif kind == ("end", "table-row"):
                row, column = row + _count(element, "rows-repeated"), 0
                element.clear()
            elif kind in (("end", "table-cell"), ("end", "covered-table-cell")):
                if wanted and (rows := _count(element, "rows-spanned")) > 1:
                    merges.append(Merge(row, column, row + rows - 1))
                column += _count(element, "columns-repeated")
    return merges


def _count(element: ElementTree.Element, what: str) -> int:
    written = element.get(f"{_TABLE}number-{what}", "")
    return int(written) if written.isdecimal() else 1


def unsaved_formulas(path: Path, sheet: str) -> dict[tuple[int, int], str]:
    """Return the text of each formula that has no saved value, by row and column from 0.

    Libraries that write workbooks calculate nothing. They save no value, or save 0 for every formula and
    ask Excel to calculate on opening.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book = archive.read("xl/workbook.xml")
        empty: dict[tuple[int, int], str] = {}
        zero = empty.copy()
        all_zero = b'fullCalcOnLoad="1"' in book
        for rows in _rows(archive, _sheet_path(archive, book, sheet)):
            for attributes, formula, value in (
                _FORMULA.findall(rows) if re.search(rb"[<:]f[ >]", rows) else ()
            ):
                # A formula that gives the empty string is saved as text with no value.
                unsaved = not value and b't="str"' not in attributes
                all_zero &= unsaved or value == b"0"
                if (unsaved or all_zero) and (address := _ADDRESS.search(attributes)):
                    text = "=" + html.unescape(formula.decode(errors="replace"))
                    (empty if unsaved else zero)[int(address[2]) - 1, _column(address[1])] = text
    return empty | zero if all_zero else empty


def _sheet_path(archive: zipfile.ZipFile, book: bytes, sheet: str) -> str:
    entry = next(e for e in ElementTree.fromstring(book).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(e.get("Target", "") for e in links if e.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _rows(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yield a sheet's XML, some whole rows at a time."""
    rest = b""
    with archive.open(name) as stream:
        while data := stream.read(4 << 20):
            rows, _, rest = (rest + data).rpartition(_ROW_END)
            yield rows


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
