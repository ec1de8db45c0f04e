"""Two texts become one value only if they plainly mean the same number."""

from datetime import date
from decimal import Decimal

import pytest

from farout.errors import InputError


@pytest.fixture
def column(read_text):
    """Read cells, several times over, as the column `name` beside another."""

    def run(cells, name="v", times=10, **settings):
        rows = "".join(f'"{cell}",{n % 7}\n' for n, cell in enumerate(cells * times))
        found = read_text(f"{name},n\n{rows}", header=1, **settings)
        found.values = found[name][: len(cells)]
        return found

    return run


@pytest.mark.parametrize(
    "cells",
    [
        ["3-", "2", "1"],
        ["13 Pro", "13"],
        ["13 Pro", "14 Pro"],
        ["200 K", "200"],
        ["5m", "5"],
        ["20.00 DR", "20.00"],
        ["20.00 DR", "20.00 CR"],
        ["345.1", "345.10", "250.2"],
        ["038.11", "345.1"],
        ["+44 207 946 000", "+44 207 946 001"],
        ["*", "**", "***", "1"],
        ["3 Marbles 20", "4 Marbles 21"],
    ],
    ids=str,
)
def test_codes_and_words_stay_as_written(column, cells):
    found = column(cells)
    assert (found.values, found.rejects) == (cells, [])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $(12.50)", " $-   ", " $1,020.00 "], [-12.5, 0, 1020]),
        (["$ (12.50)", "($3)", "$ -", "$-4", "-$5"], [-12.5, -3, 0, -4, -5]),
        (["- £12.50", "£3.00", "£ - 1.00"], [-12.5, 3, -1]),
        (["$12.50", "3.25", "4.00"], [12.5, 3.25, 4]),
        (["(12,50 €)", "(1,25) €", "- €", "3,00- €", "4,00 €"], [-12.5, -1.25, 0, -3, 4]),
        (["1 452,776", "406,143"], [1452.776, 406.143]),
        (["USD12.50", "USD 3.00"], [12.5, 3]),
        (["(2.5%)", "(1.5)%", "3.0%"], [-2.5, -1.5, 3]),
        (["12 m", "3 m"], [12, 3]),
        (["12 mg/L", "3 mg/L"], [12, 3]),
        (["1.000000000000000010", "2.5"], [Decimal("1.000000000000000010"), Decimal("2.5")]),
    ],
    ids=str,
)
def test_numbers_in_any_format(column, cells, values):
    found = column(cells)
    assert (found.values, found.rejects) == (values, [])


def test_a_unit_on_only_some_numbers_is_reported(column):
    found = column(["12 kg", "13"])
    assert found.values == [12, 13]
    assert "only some numbers carry 'kg'" in found.told


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["2.5", "2.50"], [2.5, 2.5]), (["007.50", "012.25"], [7.5, 12.25]), (["3 crates", "4 crates"], [3, 4])],
)
def test_a_named_measure_is_read_as_numbers(column, cells, values):
    assert column(cells, measures=["V"]).values == values


def test_section_numbers_stay_apart(column):
    sections = [f"1.{n}" for n in range(1, 13)]
    assert column(sections, times=1).values == sections


def test_a_price_typed_in_two_ways_is_a_number(column):
    assert column(["2.5", "2.50"], "unit_price").values == [2.5, 2.5]


def test_a_word_that_a_measure_has_in_some_cells_is_never_dropped(column):
    found = column(["20.00 DR", *["20.00"] * 19], times=1, measures=["v"])
    assert found.rejects == [(1, "v is not a number", "20.00 DR")]


@pytest.mark.parametrize("mark", ["..", ":", "...", "---", "…", "/", "_"])
def test_marks_for_missing_cost_no_row(column, mark):
    found = column([mark, "1.5"])
    assert (found.values, found.rejects, found.snapshot.inexact) == ([None, 1.5], [], ())


@pytest.mark.parametrize(
    "mark", ["***", "x", "(D)", "[c]", ": c", "n.d.", "ND", "<0.5", "< 0,5", ">200", "≤1", "<LOD", "<1 mg/L"]
)
def test_withheld_values_are_missing_and_reported(column, mark):
    found = column([mark, "1.5", "2.5"])
    assert (found.values, found.rejects) == ([None, 1.5, 2.5], [])
    assert f"{mark!r} are read as missing values (10 in all)" in found.told
    assert found.snapshot.details["columns"]["v"]["withheld"] == {mark: 10}


def test_a_float_that_overflows_is_rejected(column):
    found = column(["1e999", "1e300", "inf", "1.5"], times=1)
    assert found.rejects == [(1, "v has more digits than a float holds", "1e999")]


def test_two_digit_years_name_their_century(column):
    found = column(["13/03/50", "14/03/26"], "born")
    assert found.values == [date(1950, 3, 13), date(2026, 3, 14)]
    assert "In 'born', two-digit years are read as 1940 to 2039" in found.told
    assert column(["14-Mar-26"], first_year=1920).values == [date(1926, 3, 14)]


@pytest.mark.parametrize(
    ("cells", "exact"),
    [
        (["1.10", "1.2"], False),
        (["250", "250.0"], False),
        (["30-", "2"], False),
        (["+3", "2"], False),
        (["(1)", "(2)"], False),
        (["5%", "6%"], False),
        (["12E3", "5"], False),
        (["555 123 456", "555 123 457"], False),
        (["<0.5", "1.5"], False),
        (["13/03/50"], False),
        (["0.12345678901234567", "0.5"], False),
        (["0.30000000000000004", "1e-05", "3.0", "-1.25"], True),
        (["1.10", "1.25", "NA"], True),
        (["1,200.5", "7"], True),
        (["13/03/24"], True),
    ],
    ids=str,
)
def test_whether_values_give_back_their_text(column, cells, exact):
    assert column(cells, measures=["n"]).snapshot.inexact == (() if exact else ("v",))


@pytest.mark.parametrize("cell", ["12.5*", "12.5 **", "12.5†", "12.5 [p]", "12.5 (r)", "12.5 [note 3]"])
def test_a_plain_footnote_mark_is_dropped_and_reported(column, cell):
    found = column([cell, "7.25"])
    assert (found.values, found.snapshot.inexact) == ([12.5, 7.25], ("v",))
    assert "footnote marks" in found.told


def test_other_marks_are_dropped_once_they_are_listed(column):
    cells = ["17.3 H", "QNS", *["1.5"] * 20]
    told = column(cells).told
    assert all(part in told for part in ("'H'", "`footnotes`", "'QNS'", "`null_values`"))
    found = column(cells, footnotes=["H", "L"], null_values=["QNS"])
    assert (found.values[:3], found.rejects) == ([17.3, None, 1.5], [])
    assert found.snapshot.details["columns"]["v"]["footnotes"] == {"H": 10}


def test_a_footnote_mark_is_part_of_a_label(column):
    assert column(["2024*", "2023"], labels=["v"]).values == ["2024*", "2023"]


def test_eurostats_flags_are_known_by_its_header(read_text):
    rows = "A,AT\t12.3 p\t1.5 \nA,BE\t: c\t2.5 bep\nA,BG\t4.5 \t: \n"
    found = read_text(f"freq,geo\\TIME_PERIOD\t2022 \t2023 \n{rows}", "table.tsv")
    assert (found["2022"], found["2023"]) == ([12.3, None, 4.5], [1.5, 2.5, None])
    assert read_text(f"place\ta\tb\n{rows}", "table.tsv")["a"][0] == "12.3 p"


def test_points_in_only_the_large_numbers_may_mark_thousands(column):
    with pytest.raises(InputError, match="`decimal`"):
        column(["950", "1.200", "2.475"])
    assert column(["950", "1.200", "2.475"], decimal=",").values == [950, 1200, 2475]
    assert column(["950", "1.205", "2.475"]).values == [950, 1.205, 2.475]
