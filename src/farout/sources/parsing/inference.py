"""Choose each column's parser from the counts of all its cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farout.errors import InputError
from farout.schemas.sections.source import Source
from farout.sources.parsing.cells import FOOTNOTE, Cells
from farout.sources.parsing.counts import BOOLEAN, STRAY_SHARE, CellCounts
from farout.sources.parsing.dates import DateParser
from farout.sources.parsing.decimal_mark import ambiguous, decimal_mark, evidence
from farout.sources.parsing.numbers import DECIMAL_DIGITS, NumberParser, Spelling
from farout.sources.parsing.units import is_unit

_CODES_ARE_MEANT = 3


@dataclass(frozen=True)
class TextParser:
    type = pa.string()

    def describe(self) -> dict[str, str]:
        return {}

    def convert(self, cells: Cells) -> pa.Array:
        return cells.written


@dataclass(frozen=True)
class BooleanParser(TextParser):
    type = pa.bool_()

    def convert(self, cells: Cells) -> pa.Array:
        return pc.cast(cells.only(cells.like(BOOLEAN)), self.type)


Parser = TextParser | NumberParser | DateParser


@dataclass(frozen=True)
class Hints:
    """What a file's format says about its columns."""

    types: Mapping[str, str] = field(default_factory=dict)
    pointed: Collection[str] = ()
    """Columns in which the format's native numbers have been written out with a decimal point."""
    delimiter: str = ""
    footnote: str = FOOTNOTE
    """A pattern for the marks that may follow a value."""


def choose_parsers(
    columns: Mapping[str, CellCounts], hints: Hints, source: Source, *, final: bool
) -> dict[str, Parser]:
    """Choose how to read each column. Until the counts are `final`, what is ambiguous is guessed."""
    marks = {name: evidence(counts, hints.delimiter) for name, counts in columns.items()}
    orders = {name: _date_order(counts) for name, counts in columns.items()}
    # A column that does not show its convention follows the others, if they agree.
    native = {n for n in hints.pointed if n in columns and not any("," in s for s in columns[n].numbers)}
    file_marks = {mark for name, mark in marks.items() if mark and name not in native}
    file_orders = set(filter(None, orders.values()))
    file_order = file_orders.pop() if len(file_orders) == 1 else None
    grades = {name for name, counts in columns.items() if _may_be_grades(counts)}
    signs_trail = any(s.endswith("9-") for n, c in columns.items() if n not in grades for s in c.numbers)
    parsers: dict[str, Parser] = {}
    for name, counts in columns.items():
        wanted = hints.types.get(name)
        parser: Parser | None = None
        if not wanted and ((counts.footnotes and counts.role.label) or (name in grades and not signs_trail)):
            wanted = "text"  # 2024* is another label than 2024, and the grade 3- is not -3
        if wanted in (None, "number"):
            known = "." if name in hints.pointed else source.decimal
            mark = known or decimal_mark(counts, marks[name], file_marks, hints.delimiter)
            parser = next(filter(None, (_as_numbers(counts, m, bool(wanted)) for m in mark or ".,")), None)
            if parser and final and not mark:
                raise ambiguous(name, counts)
            if isinstance(parser, NumberParser) and final and not wanted:
                _refuse_unclear_percentages(name, counts, parser)
        if parser is None and wanted in (None, "date"):
            order = source.date_order or orders[name] or file_order
            usual = "ymd" if counts.dates["ymd"] == counts.dates["dmy"] else "dmy"
            parser = _as_dates(counts, order or usual, source.first_year, bool(wanted))
            if parser and final and not order:
                _refuse_unclear_date(name, counts)
        if not wanted and 0 < counts.booleans == counts.values and not counts.withheld:
            parser = BooleanParser()
        parsers[name] = parser or TextParser()
    return parsers


def writes_back(counts: CellCounts, parser: Parser) -> bool:
    """Tell whether one ordinary format gives back the text of every cell that was parsed."""
    if isinstance(parser, TextParser):
        return True
    if counts.withheld or counts.footnotes:
        return False
    if isinstance(parser, DateParser):
        return not counts.doubtful_century
    lost_digits = counts.rounded and pa.types.is_floating(parser.type)
    return not lost_digits and _one_format(counts.spellings(parser.decimal))


def _may_be_grades(counts: CellCounts) -> bool:
    return set(counts.numbers) == {"9", "9-"} and not (counts.role.measure or counts.role.quantity)


def _nearly_all(good: int, total: int) -> bool:
    return good > 0 and (total - good <= STRAY_SHARE * total or (total - good == 1 and good > 2))


def _one_format(found: Collection[Spelling]) -> bool:
    """Tell whether bare numbers all have the same decimal places, or all as few as they need.

    Python writes a whole float as 3.0, which counts as the latter unless 3 occurs too.
    """
    if any(s.decorated or s.leading_zero for s in found):
        return False
    places = {s.places for s in found if not (s.special or s.exponent)}
    padded = {s.places for s in found if s.trailing_zero}
    return len(places) <= 1 or not padded or (padded == {1} and 0 not in places)


def _date_order(counts: CellCounts) -> str | None:
    day, month = counts.dates["dmy"], counts.dates["mdy"]
    if day == month or not _nearly_all(max(day, month), counts.values):
        return None
    return "dmy" if day > month else "mdy"


def _unit(found: Counter[Spelling], counts: CellCounts, forced: bool) -> str:
    """Return the word that may be dropped from the column's numbers, or "" if there is none.

    A known unit may be left out in some cells. Any other word may change a number's meaning, as `K` and
    `DR` do, so it is dropped only where a measure has it throughout. `m` may be metres or millions.
    """
    units: Counter[str] = Counter()
    for spelled, count in found.items():
        units[spelled.unit] += count * (not spelled.special)
    bare = units.pop("", 0)
    unit = max(sorted(units), key=units.__getitem__, default="")
    known = all(map(is_unit, unit.split()))
    if (known and unit != "m") or (not bare and (known or counts.role.measure)):
        return unit
    return unit if forced and units[unit] > bare else ""


def _as_numbers(counts: CellCounts, decimal: str, forced: bool) -> NumberParser | None:
    if not counts.filled:
        return None if counts.role.label and not forced else NumberParser(pa.float64())
    found = counts.spellings(decimal)
    unit = _unit(found, counts, forced)
    found = Counter({spelled: count for spelled, count in found.items() if spelled.unit in ("", unit)})
    enough = _nearly_all(found.total(), counts.values)
    if not forced and not (enough and _are_quantities(counts, found, decimal)):
        return None
    places = max((s.places for s in found), default=0)
    fits = max((s.digits - s.places for s in found), default=0) + places <= DECIMAL_DIGITS
    if fits and all(s.whole for s in found):
        kind = pa.decimal128(DECIMAL_DIGITS) if counts.overflows else pa.int64()
    elif fits and counts.too_precise and all((s.whole or s.places) and not s.exponent for s in found):
        kind = pa.decimal128(DECIMAL_DIGITS, places)
    else:
        kind = pa.float64()
    return NumberParser(kind, decimal, unit)


def _are_quantities(counts: CellCounts, found: Counter[Spelling], decimal: str) -> bool:
    """Tell cells that are meant as numbers from codes and names that are made of digits."""
    role, whole, digits = counts.role, all(s.whole for s in found), max(s.digits for s in found)
    if role.measure:
        return True
    if role.label:  # every cell must be a number that reads as it was written
        padded = not role.quantity and any(s.trailing_zero and s.places > 1 for s in found)
        exact = not counts.overflows if whole else _one_format(found) and not (padded or counts.rounded)
        plain = all(s.plain and not (s.leading_zero or s.exponent) for s in found)
        plain &= whole or decimal == "."
        return exact and plain and found.total() == counts.values + counts.withheld
    if counts.withheld > found.total() and not role.quantity:
        return False
    if whole:
        phones = all(re.fullmatch(r"\+[\d ]{7,}", shape) for shape in counts.numbers)
        coded = counts.codes >= _CODES_ARE_MEANT or any(s.leading_zero for s in found)
        return not (phones or coded or digits > DECIMAL_DIGITS)
    return role.quantity or not (any(s.leading_zero for s in found) or counts.has_twin_codes())


def _as_dates(counts: CellCounts, order: str, first_year: int, forced: bool) -> DateParser | None:
    dates, good = counts.dates, counts.dates[order]
    if not forced:
        if not _nearly_all(good, counts.values) or (counts.role.label and good < counts.values):
            return None
        if 0 < dates["zoned"] < good:  # the times without a zone could be in any
            return None
    kind = pa.timestamp("ns" if dates["nanoseconds"] else "us", "UTC" if dates["zoned"] else None)
    return DateParser(kind if dates["timed"] else pa.date32(), order, first_year)


def _refuse_unclear_date(name: str, counts: CellCounts) -> None:
    # Where dates have dots, the day comes first.
    if (example := counts.examples.get("date")) and "." not in example[:3]:
        raise InputError(
            f"In the column {name!r}, {example!r} could have the day or the month first, and no other date "
            "in the file shows which. Set `date_order` in `source` to dmy, mdy or ymd."
        )


def _refuse_unclear_percentages(name: str, counts: CellCounts, parser: NumberParser) -> None:
    if parser.unit == "%" and any(not s.unit and s.places for s in counts.spellings(parser.decimal)):
        raise InputError(
            f"The column {name!r} mixes percentages with bare fractions, and 0.07 could mean 7% or 0.07%. "
            f"Write them alike, or set `types: {{{name}: number}}` in `source` to read the digits alone."
        )
