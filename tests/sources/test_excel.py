import re
import sys
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from farout.errors import InputError
from farout.sources.formats import excel

ROWS = [["site", "x"], ["a", 1.5], ["b", 2]]
TABLE = {"site": ["a", "b"], "x": [1.5, 2]}


@pytest.fixture
def book(tmp_path):
    def save(name="book.xlsx", merges=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for place, value in rows.items() if isinstance(rows, dict) else ():
                sheet[place] = value
            for row in rows if isinstance(rows, list) else ():
                sheet.append(row)
            for cells in merges:
                sheet.merge_cells(cells)
        workbook.save(tmp_path / name)
        return name

    return save


def test_blank_cells_and_rows_lose_nothing(read, book, small_batches):
    rows = [["x", "note"], [None, "first"], *([n, None] for n in range(30)), [], [0.1 + 0.2, "last"]]
    found = read(book(data=rows))
    assert found["x"] == [None, *range(30), pytest.approx(0.3)]
    assert found["note"] == ["first", *[None] * 30, "last"]
    assert found.snapshot.details["blank_rows"] == 1


def test_types(read, book):
    rows = [
        ["id", "zip", "day", "at", "paid", "tiny", 2024],
        [123456789012345, "01234", date(2024, 4, 3), datetime(2024, 4, 3), True, 1.5e-9, "12"],
        [2, "99999", date(2024, 4, 4), datetime(2024, 4, 3, 9, 30), False, 1e22, 13],
    ]
    found = read(book(data=rows))
    assert list(found.table.to_pylist()[0].values()) == [*rows[1][:-1], 12]
    assert list(found.table.to_pylist()[1].values()) == rows[2]
    assert found.table.column_names[-1] == "2024"


def test_a_table_away_from_the_corner(read, book):
    cells = {"B2": "Sales", "C5": "site", "D5": "x", "C6": "a", "D6": 1.5, "C7": "b", "D7": 2}
    for settings in ({}, {"header": 5}):
        found = read(book(data=cells), **settings)
        assert (found.table.to_pydict(), found.snapshot.details["header"]) == (TABLE, 5)


def test_errors_and_totals_are_rejected(read, book):
    rows = [["g", "x"], *(["a", n] for n in range(5)), ["b", "#DIV/0!"], ["c", "#N/A"], ["Total", 10]]
    assert read(book(data=rows)).rejects == [
        (6, "x is not a number", "#DIV/0!"),
        (8, "a row of totals", "Total,10"),
    ]


@pytest.mark.parametrize("settings", [{}, {"decimal": ","}])
def test_decimal_commas_in_text_leave_real_numbers_alone(read, book, settings):
    found = read(book(data=[["typed", "real"], ["1.200,5", 1.234], ["3,5", 5.678]]), **settings)
    assert found.table.to_pydict() == {"typed": [1200.5, 3.5], "real": [1.234, 5.678]}


def test_merged_labels_are_filled_down_and_amounts_are_not(read, book):
    rows = [["region", "year", "budget", "x"], ["N", 2024, 500, 1], [None] * 3 + [2], [None, 2025, 7, 4]]
    found = read(book(data=rows, merges=["A2:A3", "B2:B3", "C2:C3"]))
    assert [found[name] for name in rows[0][:3]] == [["N", "N", None], [2024, 2024, 2025], [500, None, 7]]
    assert found.told.count("merged") == 2


def test_a_merged_header(read, book):
    rows = [
        ["site", "Sales", None, "Stock"],
        [None, "Q1", "Q2", "Q1", "Q2"],
        ["a", 1, 2, 3, 4],
        ["b", 5, 6, 7, 8],
    ]
    found = read(book(data=rows, merges=["A1:A2", "B1:C1", "D1:E1"]))
    assert found.table.column_names == ["site", "Sales Q1", "Sales Q2", "Stock Q1", "Stock Q2"]


def test_formulas_with_no_saved_value_are_kept_as_text(read, book):
    name = book(data=[["qty", "total"], *([n, f"=A{n}*2"] for n in range(2, 9))])
    found = read(name)
    assert found["total"][0] == "=A2*2"
    assert "Formulas with no saved value" in found.told
    with pytest.raises(InputError, match=r"'total' .* formulas with no saved value"):
        read(name, measures=["total"])


@pytest.mark.parametrize(("saved", "expected"), [((0, 0), ["=A2*2", "=A3*2"]), ((0, 6), [0, 6])])
def test_zero_for_every_formula_is_no_saved_value(read, book, tmp_path, saved, expected):
    with zipfile.ZipFile(tmp_path / book(data=[["qty", "total"], [0, "=A2*2"], [3, "=A3*2"]])) as source:
        values = iter(saved)
        with zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as copy:
            for name in source.namelist():
                copy.writestr(
                    name, re.sub(rb"<v ?/>|<v></v>", lambda _: b"<v>%d</v>" % next(values), source.read(name))
                )
    assert read("saved.xlsx")["total"] == expected


def test_the_choice_of_sheet(read, book):
    assert read(book(cover=[["Sales"], ["by site"]], empty=[], data=ROWS)).table.to_pydict() == TABLE
    name = book(old=[["y"], [1], [2]], New=ROWS)
    with pytest.raises(InputError, match=r"`sheet`.*'old', 'New'"):
        read(name)
    assert read(name, sheet="new ").table.to_pydict() == TABLE
    with pytest.raises(InputError, match="Did you mean 'New'"):
        read(name, sheet="Neww")


def test_several_workbooks(read, book):
    for name in ("a.xlsx", "b.xlsx"):
        book(name, data=ROWS)
    assert read("*.xlsx")["x"] == [1.5, 2, 1.5, 2]


def test_refusals(read, read_text, book, monkeypatch):
    with pytest.raises(InputError, match="as a workbook"):
        read_text("a,b\n", "fake.xlsx")
    with pytest.raises(InputError, match="is empty"):
        read(book(data=[]))
    with pytest.raises(InputError, match="stray cells"):
        read(book(data={"A1": "x", "XFD1048576": 1}))
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read(book(data=ROWS))
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"pip install 'farout\[excel\]'"):
        read("book.xlsx")


def test_a_cover_with_a_few_numbers_is_passed_over_and_named(read, book):
    rows = [["site", "x"], *([f"s{n}", n * n % 17] for n in range(20))]
    found = read(book(Cover=[["Version", 3], ["Cost centre", 4410]], Data=rows))
    assert found.table.num_rows == 20
    assert "not 'Cover'" in found.told


def test_merged_labels_of_an_open_document_sheet_are_filled_down(read, tmp_path):
    def cell(value, attributes=""):
        kind = f'float" office:value="{value}' if isinstance(value, int) else "string"
        content = f'office:value-type="{kind}"><text:p>{value}</text:p>'
        return f"<table:table-cell {attributes} {content}</table:table-cell>"

    margin, covered = '<table:table-cell table:number-columns-repeated="2"/>', "<table:covered-table-cell/>"
    merged = cell("North", 'table:number-rows-spanned="2"')
    rows = [cell("site") + cell("x"), merged + cell(3), covered + cell(5), cell("South") + cell(4)]
    body = "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    above = '<table:table-row table:number-rows-repeated="3"><table:table-cell/></table:table-row>'
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{above}{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read("book.ods")["site"] == ["North", "North", "South"]
