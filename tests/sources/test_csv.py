"""Delimited files as people save them give the clean file's table, or an error that names the setting."""

import csv
import gzip
import io
import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from farout.errors import InputError
from farout.sources.parsing.cells import Cells
from farout.sources.parsing.dates import DateParser
from farout.sources.parsing.numbers import NumberParser
from farout.sources.request import MAX_COLUMNS, MAX_LINE_BYTES

CLEAN = "site,x,n\nNA,1200.5,3\nZoë,-7.25,1200\nb,3400.0,5\n"
TABLE = {"site": ["NA", "Zoë", "b"], "x": [1200.5, -7.25, 3400.0], "n": [3, 1200, 5]}

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": "site;x;n\nNA;1200,5;3\nZoë;-7,25;1200\nb;3400,0;5\n",
    "thousands points": "site;x;n\nNA;1.200,5;3\nZoë;-7,25;1.200\nb;3.400;5\n",
    "thousands commas": 'site,x,n\nNA,"1,200.5",3\nZoë,-7.25,"1,200"\nb,"3,400",5\n',
    "thousands spaces": "site;x;n\nNA;1\u202f200,5;3\nZoë;\u22127,25;1 200\nb;3'400;5\n",
    "accounting": 'site,x,n\nNA,"$1,200.50",3 kg\nZoë,($7.25),1200 kg\nb,$3400,5 kg\n',
    "trailing minus": CLEAN.replace("-7.25", "7.25-"),
    "exponents": "site,x,n\nNA,1.2005E+3,+3\nZoë,-725e-2,1200\nb,34e2,5\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces around numbers": CLEAN.replace("-7.25", " -7.25 ").replace("site,x", "site ,x "),
    "padded titles": "Sales report,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "comments": "# made by, a, tool\n# today\n" + CLEAN,
    "bare title": "Sales; by site\n\n" + CLEAN,
    "group names above": ",Sales,Stock\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "line of spaces": CLEAN.replace("\nb", "\n   \nb"),
    "blank rows": CLEAN.replace("\nb", "\n\n,,\nb") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and CRLF": ("Sales\n\n" + CLEAN).replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_gives_the_clean_table(read_text, text):
    found = read_text(text)
    assert found.table.equals(pa.table(TABLE))
    assert not found.rejects


@pytest.mark.parametrize("name", ["t.csv.gz", "T.TSV.GZ", "copy [2] *.csv"])
def test_names_and_compression(read_text, tmp_path, name):
    (tmp_path / "copy 2 other.csv").write_text("wrong\n1\n")
    content = gzip.compress(CLEAN.encode()) if name.lower().endswith("gz") else CLEAN
    assert read_text(content, name).table.to_pydict() == TABLE


@pytest.mark.parametrize(("suffix", "codec"), [("bz2", "bz2"), ("zst", "zstd")])
def test_other_compressions(read, tmp_path, suffix, codec):
    with pa.output_stream(tmp_path / f"t.csv.{suffix}", codec) as file:
        file.write(CLEAN.encode())
    assert read(f"t.csv.{suffix}").table.to_pydict() == TABLE


def test_a_cut_off_archive_is_refused(read_text):
    with pytest.raises(InputError, match="Cannot decompress"):
        read_text(gzip.compress(("x\n" + "\n".join(map(str, range(50_000)))).encode())[:-900], "t.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-32", "utf-16-le"])
def test_another_encoding_names_the_setting(read_text, encoding):
    with pytest.raises(InputError, match="`encoding`"):
        read_text(CLEAN.encode(encoding))
    assert read_text(CLEAN.encode(encoding), encoding=encoding).table.to_pydict() == TABLE


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("settings", [{}, {"encoding": "cp1252"}, {"encoding": "utf-16"}], ids=str)
def test_a_byte_order_mark_settles_the_encoding(read_text, encoding, settings):
    assert read_text(f"\ufeff{CLEAN}".encode(encoding), **settings).table.to_pydict() == TABLE


def test_a_late_byte_of_another_encoding_names_the_setting(read_text):
    with pytest.raises(InputError, match="`encoding`"):
        read_text(("a,x\n" + "b,1\n" * 30_000 + "ü,2\n").encode("cp1252"))


def test_words_for_missing_count_only_among_numbers(read_text):
    found = read_text("x,country\n#N/A,NA\n1,DE\nNA,NA\nN/A,-\n-,FR\n2,\n")
    assert found["x"] == [None, 1, None, None, None, 2]
    assert found["country"] == ["NA", "DE", "NA", "-", "FR", None]
    assert not found.rejects


def test_null_values_apply_to_every_column(read_text):
    found = read_text("x,c\n-999,none\n1.5,a\n", null_values=[-999, "none"])
    assert found.table.to_pydict() == {"x": [None, 1.5], "c": [None, "a"]}


def test_nan_and_infinity(read_text):
    first, *rest = read_text("x\nNaN\n1.5\ninf\n-Infinity\n")["x"]
    assert math.isnan(first)
    assert rest == [1.5, math.inf, -math.inf]


@pytest.mark.parametrize("header", ["site,2022,2023", "site,0,1", "site,kg,KG"])
def test_names_are_kept(read_text, header):
    found = read_text(f"{header}\na,2021,2\nb,3,4\n")
    assert (found.table.column_names, found.table.num_rows) == (header.split(","), 2)


def test_missing_and_repeated_names_are_filled_in(read_text):
    assert read_text(",kg,kg,kg_2\n0,1,2,3\n").table.column_names == ["column_1", "kg", "kg_3", "kg_2"]
    assert read_text(",x\n0,5\n1,6\n").table.to_pydict() == {"column_1": [0, 1], "x": [5, 6]}


def test_a_file_without_names_asks_for_header(read_text):
    text = "a,1.5,2\nb,3,4\n"
    with pytest.raises(InputError, match="`header: false`"):
        read_text(text)
    assert read_text(text, header=False)["column_2"] == [1.5, 3]
    assert read_text(text, header=1).table.column_names == ["a", "1.5", "2"]


def test_details_above_two_columns(read_text):
    found = read_text("Report,Sales\nRows,2\n\nsite,x\na,1\nb,2\n")
    assert found.table.to_pydict() == {"site": ["a", "b"], "x": [1, 2]}
    assert found.snapshot.details["skipped_above"] == ["Report Sales", "Rows 2"]


def test_one_column(read_text):
    assert read_text("x\n1,5\n\n2,25\n")["x"] == [1.5, None, 2.25]
    assert read_text('x\n"1,200"\n950\n')["x"] == [1200, 950]


@pytest.mark.parametrize(
    ("late", "expected", "rejects"),
    [
        ("007", "007", []),
        ("2.5", 2.5, []),
        ("99999999999999999999", Decimal("99999999999999999999"), []),
        ("see note", None, [(300_001, "x is not a number", "see note")]),
    ],
)
def test_a_late_cell_counts_like_an_early_one(read_text, late, expected, rejects):
    found = read_text("x\n" + "12\n" * 300_000 + late + "\n")
    assert found.table["x"][-1].as_py() == expected
    assert found.rejects == rejects


@pytest.mark.parametrize(("numbers", "kind"), [(890, pa.string()), (900, pa.int64())])
def test_early_text_counts_like_late_text(read_text, small_batches, numbers, kind):
    assert read_text("x\n" + "soon\n" * 100 + "12\n" * numbers).table["x"].type == kind


def test_one_slip_does_not_change_the_decimal_mark(read_text):
    found = read_text("x,n\n" + "1.234,1\n" * 5 + '"3,5","2,5"\n')
    assert found["x"] == [1.234] * 5 + [None]
    assert found.rejects == [(6, "x is not a number", "3,5")]


def test_a_column_follows_the_decimal_mark_of_the_others(read_text):
    assert read_text("x;y\n1.234;1.5\n2.345;2.25\n")["x"] == [1.234, 2.345]
    assert read_text('x,y\n"1,234","1,5"\n"2,345","2,25"\n')["x"] == [1.234, 2.345]


def test_a_late_number_settles_the_decimal_mark(read_text, small_batches):
    found = read_text("a;x\n" + "a;1.200\n" * 100 + "b;3.400,50\n")
    assert found["x"] == [1200] * 100 + [3400.5]


@pytest.mark.parametrize(
    ("text", "setting", "value", "expected"),
    [
        ("a;x\nb;1.200\nc;7\n", "decimal", ",", 1200),
        ("a\tx\nb\t1,200\nc\t7\n", "decimal", ",", 1.2),
        ("a;x\n" + "b;1,200\n" * 5 + "c;3.5\n", "decimal", ",", 1.2),
        ('x,tags\n1.200,"3,5"\n2.400,"1,2"\n', "decimal", ".", 1.2),
        ("x,n\n03/04/24,1\n", "date_order", "dmy", date(2024, 4, 3)),
        ("x,n\n03/04/24,1\n", "date_order", "mdy", date(2024, 3, 4)),
        ("x,n\n03/04/24,1\n", "date_order", "ymd", date(2003, 4, 24)),
    ],
)
def test_what_is_ambiguous_names_its_setting(read_text, text, setting, value, expected):
    with pytest.raises(InputError, match=f"column 'x'.*`{setting}`"):
        read_text(text)
    assert read_text(text, **{setting: value})["x"][0] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["03/04/24", "25/04/24"], date(2024, 4, 3)),
        (["3/4/2024", "4/25/2024"], date(2024, 3, 4)),
        (["03.04.2024"], date(2024, 4, 3)),
        (["3-Apr-99"], date(1999, 4, 3)),
        (['"April 3, 2024"'], date(2024, 4, 3)),
        (["2024/4/3"], date(2024, 4, 3)),
        (["4/25/2024 12:05 AM"], datetime(2024, 4, 25, 0, 5)),
        (["2024-04-03", "2024-04-03 10:00"], datetime(2024, 4, 3)),
        (["2024-04-03 01:30:00.5 +0200"], datetime(2024, 4, 2, 23, 30, 0, 500_000, UTC)),
        (["2024-04-03T01:30:00.123456789"], pd.Timestamp("2024-04-03T01:30:00.123456789")),
        (["2024-04-03 10:00Z", "2024-04-03 10:00"], "2024-04-03 10:00Z"),
        (["1234-56-78", "1234-56-79"], "1234-56-78"),
        (["1.2.10", "1.3.11"], "1.2.10"),
    ],
)
def test_dates(read_text, cells, expected):
    found = read_text("day,n\n" + "".join(f"{cell},1\n" for cell in cells))
    assert (found["day"][0], found.rejects) == (expected, [])


def test_a_day_that_does_not_exist_is_rejected(read_text):
    found = read_text("day\n" + "2024-02-29\n" * 20 + "2023-02-29\n")
    assert found.rejects == [(21, "day is not a date", "2023-02-29")]


def test_ids_come_out_as_they_went_in(read_text):
    found = read_text("a,b,order_no,c\n9007199254740993,01,+49,9223372036854775807\n,,,1\n5,2,7,2\n")
    assert found.table.to_pydict() == {
        "a": [9007199254740993, None, 5],
        "b": ["01", None, "2"],
        "order_no": ["+49", None, "7"],
        "c": [2**63 - 1, 1, 2],
    }


def test_codes_and_group_names_among_numbers_cost_no_rows(read_text):
    rows = [f"{n},{n},{n}" for n in range(100, 200)] + ["C1,x,XL", "C2,5,5", "C3,5,5"]
    found = read_text("doc,customer_id,size\n" + "\n".join(rows), labels=["Size"])
    assert set(found.table.schema.types) == {pa.string()}
    assert not found.rejects


def test_types_override(read_text):
    found = read_text("x,y\n007,1\nlow,2\n", types={"X": "number", "y": "text"})
    assert found.table.to_pydict() == {"x": [7, None], "y": ["1", "2"]}
    assert found.rejects == [(2, "x is not a number", "low")]


def test_a_stray_unit_is_not_dropped(read_text):
    assert read_text("x\n1 kg\n2 kg\n3 kg\n4 lb\n").rejects == [(4, "x is not a number", "4 lb")]


def test_ragged_rows_and_totals_are_rejected_whole(read_text, monkeypatch):
    monkeypatch.setattr("farout.sources.request._BATCH_CELLS", 3000)
    body = "".join(f"{n},a,{n}\n" for n in range(1, 5001))
    found = read_text(f'id,g,x\n{body}\n7,"a,b",1,9\n8,a\n9,a,9\nTotal,,12502509\n')
    assert found["id"][:5000] == list(range(1, 5001))
    assert found.rejects == [
        (5001, "the row has 4 fields, not 3", '7,"a,b",1,9'),
        (5002, "the row has 2 fields, not 3", "8,a"),
        (5004, "a row of totals", "Total,,12502509"),
    ]


def test_rows_that_leave_out_empty_last_fields(read_text):
    found = read_text("a,x,note\nb,1\nc,2,late\nd,3\n")
    assert (found["note"], found.rejects) == ([None, "late", None], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('a,x\nb,1\n"c,2\nd,3\n', "line 3: a quoted field"),
        ("a,x\n1,b,2\n2,c,3\n3,d,4\n", "`header`|`header: "),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)), "limit is 10,000"),
        ("a,x\n" + "b" * MAX_LINE_BYTES + ",1\n", "over 2 MB"),
        ("a,x\n" + "b,1\n" * 1000 + "b" * MAX_LINE_BYTES + ",1\n", "over 2 MB"),
    ],
    ids=["empty", "open quote", "short header", "wide", "long line", "late long line"],
)
def test_refusals(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_quote_and_escape_settings(read_text):
    assert read_text('a,x\n"5\\" nail",1\n', escape="\\")["a"] == ['5" nail']
    assert read_text('a\tx\n"open\t1\nb\t2\n', quote="")["a"] == ['"open', "b"]


@pytest.mark.parametrize("untidy", ["", "  \n"])
def test_any_text_survives_either_reader(read_text, untidy):
    words = ['a "b"', "c,d", "e\nf", "g\r\nh", " i ", "#j", "\\", "'", "k;l\tm"]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("word", "x"), *((word, 1) for word in words)])
    assert read_text(text.getvalue() + untidy)["word"] == words


def test_unparsed_text_is_quarantined_with_the_row(tmp_path):
    (tmp_path / "t.csv").write_text("g,x\n" + "".join(f"a,{n}\n" for n in range(20)) + "b,12O\n")
    farout.clean(tmp_path / "t.csv", method="iqr", output=tmp_path / "out")
    [row] = pq.read_table(next(tmp_path.glob("out/t/*/quarantine.parquet"))).to_pylist()
    assert (row["_row"], row["g"], row["x"], row["_raw"]) == (21, "b", None, "12O")


@given(st.lists(st.decimals(-(10**9), 10**9, places=3), min_size=1), st.sampled_from([".,", ",.", ", "]))
def test_numbers_read_back_as_python_wrote_them(values, marks):
    written = [f"{value:,f}".translate(str.maketrans(".,", marks)) for value in values]
    read = NumberParser(pa.float64(), marks[0]).convert(Cells.of(pa.array(["x", *written])[1:]))
    assert read.to_pylist() == list(map(float, values))


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1),
    st.sampled_from([("dmy", "%d/%m/%Y %H:%M:%S.%f"), ("mdy", "%m/%d/%Y %I:%M:%S.%f %p")]),
)
def test_times_read_back_as_python_wrote_them(values, style):
    cells = Cells.of(pa.array([value.strftime(style[1]) for value in values]))
    assert DateParser(pa.timestamp("us"), style[0]).convert(cells).to_pylist() == values


@pytest.mark.parametrize(
    "written",
    [str(2**53 + 1), f"{2**53 + 1}.00", str(-(10**21) - 1), "1" * 50, "9" * 400, f'"{2**64 + 1:,}"'],
)
def test_a_number_that_a_float_would_round_is_rejected(read_text, written):
    found = read_text(f"x,n\n1.5,1\n{written},1\n2.5,1\n3.5,1\nlow,1\n")
    assert found["x"] == [1.5, None, 2.5, 3.5, None]
    assert found.rejects == [
        (2, "x has more digits than a float holds", written.strip('"')),
        (5, "x is not a number", "low"),
    ]


@pytest.mark.parametrize(
    "written", [str(2**53), str(10**23), f"{1e23:f}", f"{1e300:.0f}", f"{1e23:.18e}", f"{0.1:.17f}"]
)
def test_a_large_float_is_read_however_it_was_written(read_text, written):
    found = read_text(f"x\n1.5\n{written}\n")
    assert (found["x"], found.rejects) == ([1.5, float(written)], [])
