"""Choose each column's type from the tally of all its cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farout.errors import InputError
from farout.sources.text.cells import Cells
from farout.sources.text.dates import Dates
from farout.sources.text.decimal_mark import ambiguous, decimal_mark, evidence
from farout.sources.text.numbers import Numbers, Spelling, spelling
from farout.sources.text.tally import BOOLEANS, STRAY_SHARE, Tally

_CODES_ARE_MEANT = 3


@dataclass(frozen=True)
class Text:
    type = pa.string()

    def describe(self) -> dict[str, str]:
        return {}

    def convert(self, cells: Cells) -> pa.Array:
        return cells.written


@dataclass(frozen=True)
class Booleans(Text):
    type = pa.bool_()

    def convert(self, cells: Cells) -> pa.Array:
        return pc.cast(cells.only(cells.among(BOOLEANS)), self.type)


Reading = Text | Numbers | Dates


@dataclass(frozen=True)
class Hints:
    """What the config and the file's format say about the columns."""

    types: Mapping[str, str] = field(default_factory=dict)
    labels: Collection[str] = ()
    pointed: Collection[str] = ()
    """Columns in which the format's own numbers have been written out with a decimal point."""
    decimal: str | None = None
    date_order: str | None = None
    delimiter: str = ","


def infer(tallies: Mapping[str, Tally], hints: Hints, *, final: bool) -> dict[str, Reading]:
    """How to read each column. Until the tallies are `final`, what is ambiguous is guessed."""
    shown = {name: evidence(tally, hints.delimiter) for name, tally in tallies.items()}
    file_marks = {found for found in shown.values() if found}
    orders = {name: _order_shown(tally) for name, tally in tallies.items()}
    # A column that does not show its convention follows the others, if they agree.
    file_order = _agreed(orders.values())
    readings: dict[str, Reading] = {}
    for name, tally in tallies.items():
        wanted = hints.types.get(name)
        mark = "." if name in hints.pointed else hints.decimal
        mark = mark or decimal_mark(tally, shown[name], file_marks, hints.delimiter)
        order = hints.date_order or orders[name] or file_order
        reading: Reading | None = None
        if wanted in (None, "number"):
            options = (
                _as_numbers(tally, own, tally.label and not wanted, forced=bool(wanted))
                for own in mark or ".,"
            )
            reading = next(filter(None, options), None)
            if reading and not mark and final:
                raise ambiguous(name, tally)
            if isinstance(reading, Numbers) and final and not wanted:
                _refuse_unclear_shares(name, tally, reading)
        if reading is None and wanted in (None, "date"):
            usual = "ymd" if tally.dates["ymd"] == tally.dates["dmy"] else "dmy"
            reading = _as_dates(tally, order or usual, name in hints.labels, forced=bool(wanted))
            if reading and not order and final:
                _refuse_unclear_date(name, tally)
        if not wanted and 0 < tally.booleans == tally.values:
            reading = Booleans()
        readings[name] = reading or Text()
    return readings


def nearly_all(good: int, total: int) -> bool:
    return good > 0 and (total - good <= STRAY_SHARE * total or (total - good == 1 and good > 2))


def _spellings(tally: Tally, decimal: str) -> Counter[Spelling]:
    found: Counter[Spelling] = Counter()
    for shape, count in tally.numbers.items():
        if spelled := spelling(shape, decimal):
            found[spelled] += count
    return found


def _order_shown(tally: Tally) -> str | None:
    day, month = tally.dates["dmy"], tally.dates["mdy"]
    if day == month or not nearly_all(max(day, month), tally.values):
        return None
    return "dmy" if day > month else "mdy"


def _agreed(shown: Collection[str | None]) -> str | None:
    distinct = set(shown) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _as_numbers(tally: Tally, decimal: str, label: bool, *, forced: bool) -> Numbers | None:
    if not tally.written:
        return None if label else Numbers(pa.float64())
    found = _spellings(tally, decimal)
    units: Counter[str] = Counter()
    for spelled, count in found.items():
        units[spelled.unit] += count
    unit = max(units, key=lambda unit: (units[unit], not unit), default="")
    found = Counter({spelled: count for spelled, count in found.items() if spelled.unit in ("", unit)})
    whole, digits = all(s.whole for s in found), max((s.digits for s in found), default=0)
    if not forced:
        if not nearly_all(found.total(), tally.values) or any(s.zero_led for s in found if whole or label):
            return None
        if whole and (tally.codes >= _CODES_ARE_MEANT or digits > 38):
            return None
        if all(re.fullmatch(r"\+\d{7,}", shape) for shape in tally.numbers):  # telephone numbers
            return None
        exact = not tally.overflows if whole else digits <= 15 and not _would_merge(tally)
        if label and not (exact and found.total() == tally.values and all(s.plain for s in found)):
            return None
    if not whole or digits > 38:
        return Numbers(pa.float64(), decimal, unit)
    return Numbers(pa.decimal128(38) if tally.overflows else pa.int64(), decimal, unit)


def _would_merge(tally: Tally) -> bool:
    """Whether names that differ may be one number, as versions 1.1 and 1.10 or codes 1E2 and 100 are."""
    uneven = len({len(shape.partition(".")[2]) for shape in tally.numbers}) > 1
    return (uneven and tally.padded) or any(re.search(r"\d[eE]", shape) for shape in tally.numbers)


def _as_dates(tally: Tally, order: str, label: bool, *, forced: bool) -> Dates | None:
    counts = tally.dates
    good = counts[order]
    if not forced and not (nearly_all(good, tally.values) and (good == tally.values or not label)):
        return None
    if 0 < counts["zoned"] < good and not forced:
        return None  # the times without a zone could be in any
    if not counts["timed"]:
        return Dates(pa.date32(), order)
    return Dates(
        pa.timestamp("ns" if counts["nanoseconds"] else "us", "UTC" if counts["zoned"] else None), order
    )


def _refuse_unclear_date(name: str, tally: Tally) -> None:
    """Where dates have dots, the day comes first."""
    if (example := tally.examples.get("date")) and "." not in example[:3]:
        raise InputError(
            f"In the column {name!r}, {example!r} could have the day or the month first, and no other date "
            "in the file shows which. Set `date_order` in `source` to dmy, mdy or ymd."
        )


def _refuse_unclear_shares(name: str, tally: Tally, reading: Numbers) -> None:
    if reading.unit == "%" and any(not s.unit and not s.whole for s in _spellings(tally, reading.decimal)):
        raise InputError(
            f"The column {name!r} mixes percentages with bare fractions, and 0.07 could mean 7% or 0.07%. "
            f"Write them alike, or set `types: {{{name}: number}}` in `source` to read the digits alone."
        )
