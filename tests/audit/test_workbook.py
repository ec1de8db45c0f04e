"""`farout export` writes what a spreadsheet shows as the same values."""

from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa

X = [10.0, 11.0, -5.0, 12.0, 900.0, 10.5, 11.5, 12.5, 9.5]


def exported(project, more, **keys):
    project.write({"x": X} | {name: pa.array([value] * len(X)) for name, value in more.items()})
    project.configure(treat={"extreme": "median"}, contract={"columns": {"x": {"checks": {"ge": 0}}}}, **keys)
    project.run()
    told = project.text("export", "sales", "clean.xlsx")
    return told, openpyxl.load_workbook("clean.xlsx")


def test_changed_cells_are_marked_and_listed_and_no_file_is_overwritten(project):
    told, book = exported(project, {})
    cells = [row[0] for row in book["Table"].iter_rows(min_row=2)]
    assert [cell.value for cell in cells] == [10, 11, 12, 11, 10.5, 11.5, 12.5, 9.5]
    assert [cell.row for cell in cells if cell.fill.fill_type] == [5]
    assert list(book["Changes"].values)[1][:2] == (5, "x")
    assert list(book["Quarantine"].values)[1][0] == -5
    assert "8 rows, 1 change and 1 quarantined row" in told
    assert "will not overwrite" in project.refusal("export", "sales", "clean.xlsx")


def test_what_excel_would_alter_is_text_and_hidden_columns_stay_out(project):
    kept = {"formula": "=1+1", "code": "007", "at": datetime(2024, 3, 1, 9), "count": 7, "yes": True}
    as_text = {"id": 2**60 + 1, "old": date(1850, 1, 2), "exact": Decimal("0.12345678901234567890")}
    zoned = {"zoned": datetime(2024, 3, 1, 9, tzinfo=UTC)}
    _, book = exported(project, kept | as_text | zoned | {"email": "a@b.c"}, hidden_columns=["email"])
    names, first, *_ = book["Table"].values
    expected = {"x": 10} | kept | {name: str(value) for name, value in as_text.items()}
    assert dict(zip(names, first, strict=True)) == expected | {"zoned": "2024-03-01 09:00:00Z"}
    assert book["Table"]["B2"].data_type == "s"
    assert {"email", "_raw"}.isdisjoint(next(book["Quarantine"].values))
