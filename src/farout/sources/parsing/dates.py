"""Parse dates and times as people write them: 2024-01-31T09:00Z, 31/01/2024 09:00, Jan 31, 2024."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from farout.schemas.sections.source import FIRST_YEAR
from farout.sources.parsing.cells import Cells, text_bytes
from farout.stats.arrays import Bools, Ints

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# A short year needs slashes, a month's name or two digits throughout: 1.2.10 is a version, 12-03-04 a code.
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- /]{_MONTH}[- /]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = (
    r"(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<half>[AaPp])[Mm])?(?: ?(?:Z|UTC|(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?))?"
)

DATE = rf"^(?:{_DAY})(?:{_TIME})?$"
YEAR_FIRST = r"^\d{4}"
SHORT_YEAR = r"^(?:\d\d?[/.]\d\d?[/.]|\d\d?[- /][A-Za-z]+[- /])\d\d(?:$|[T, ])"
TIMED = ":"
ZONED = r":\d\d.*(Z|UTC|[-+]\d\d:?(\d\d)?)$"
NANOSECONDS = r"\.\d{7}"

_FIELDS = re.compile(rf"^(?P<a>\w+)[-/. ](?P<b>\w+),?[-/. ](?P<c>\d+)(?:{_TIME})?$", re.ASCII)


@dataclass(frozen=True)
class DateParser:
    type: pa.DataType
    order: str = "ymd"
    """Of day, month and year, in a date that does not show it by a long year in front or a month's name."""
    first_year: int = FIRST_YEAR
    """Two-digit years are read as this year or one of the next 99."""

    def describe(self) -> dict[str, str]:
        return {"date_order": self.order}

    def convert(self, cells: Cells) -> pa.Array:
        """Return the values, with null where a cell is not such a date."""
        if self not in cells.converted:
            cells.converted[self] = self._convert(cells)
        return cells.converted[self]

    def _convert(self, cells: Cells) -> pa.Array:
        shapes = cells.like(DATE)
        if pa.types.is_date(self.type):
            shapes = shapes & ~cells.like(TIMED)
        text = cells.only(shapes)
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so the first cells are tried alone.
            text[:100].drop_null()[:10].cast(self.type)
            return text.cast(self.type)
        if _Fields not in cells.converted:
            cells.converted[_Fields] = _Fields(cells)
        fields = cells.converted[_Fields]
        days, valid = self._days(fields)
        valid &= shapes.take(cells.codes)
        if pa.types.is_date(self.type):
            return pa.array(days.astype(np.int32), self.type, mask=~valid)
        hour, minute, second = map(fields.number, ("hour", "minute", "second"))
        morning, afternoon = (fields.has("half", letter) for letter in ("[Aa]", "[Pp]"))
        valid &= (hour < np.where(morning | afternoon, 13, 24)) & (minute < 60) & (second < 60)
        hour = hour + 12 * (afternoon & (hour < 12)) - 12 * (morning & (hour == 12))
        ahead = (60 * fields.number("hours") + fields.number("minutes")) * (1 - 2 * fields.has("east", "-"))
        seconds = days.astype(np.int64) * 86_400 + ((hour * 60 + minute - ahead) * 60 + second)
        digits = 9 if self.type.unit == "ns" else 6
        valid &= np.abs(seconds) < np.iinfo(np.int64).max // 10**digits
        return pa.array(seconds * 10**digits + fields.fraction(digits), self.type, mask=~valid)

    def reasons(self, cells: Cells, unread: Ints) -> list[str]:
        return ["is not a date"] * len(unread)

    def _days(self, fields: _Fields) -> tuple[np.ndarray, np.ndarray]:
        """Return the days since 1970, and whether the calendar has such a day."""
        a, b, c = map(fields.number, "abc")
        named_a, named_b = (fields.has(name, r"\D+") for name in "ab")
        long_a, long_c = (fields.has(name, r"\d{4}") for name in "ac")
        year_first = long_a | ((self.order == "ymd") & ~(long_c | named_a | named_b))
        month_first = named_a | ((self.order == "mdy") & ~(year_first | named_b))
        year = np.where(year_first, a, c)
        if not np.all(long_a | long_c):
            year = np.where(long_a | long_c, year, self.first_year + (year - self.first_year) % 100)
        month, day = np.where(month_first, a, b), np.where(year_first, c, np.where(month_first, b, a))
        # The calendar is asked once for each month in the range, rather than for each cell.
        months = (year - 1970) * 12 + month - 1
        span = np.arange(months.min(), months.max() + 2).astype("datetime64[M]")
        starts, places = span.astype("datetime64[D]").astype(np.int32), months - months.min()
        first, length = starts.take(places), np.diff(starts).take(places)
        return first + day - 1, (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= length)


class _Fields:
    """The fields of dates, such as the hour. A cell's shape tells where each one is among its bytes."""

    def __init__(self, cells: Cells) -> None:
        self._data, bounds = text_bytes(cells.text)
        self._starts, self._codes = bounds[:-1].astype(np.intp), cells.codes.astype(np.intp)
        self._dated = np.flatnonzero(cells.like(DATE))
        shapes = cells.shapes.take(self._dated).to_pylist()
        self._matches = [match for match in map(_FIELDS.match, shapes) if match]
        self._shapes = len(cells.shapes)
        self._numbers: dict[str, Ints] = {}

    def has(self, name: str, pattern: str) -> Bools:
        """Tell for each cell whether a field's shape matches a pattern."""
        return (
            self._each([re.fullmatch(pattern, match[name] or "") is not None for match in self._matches]) > 0
        )

    def number(self, name: str) -> Ints:
        """Return a field's digits as a number, a month's name as its number, and 0 where it is absent."""
        if name not in self._numbers:
            texts = [match[name] or "" for match in self._matches]
            months = [_MONTHS.index(text[:3].lower()) + 1 if text.isalpha() else 0 for text in texts]
            lengths = self._each([len(text) * text.isdigit() for text in texts])
            starts = self._starts + self._each([match.start(name) for match in self._matches])
            values = np.zeros(len(starts), np.int32)
            for place in range(lengths.max()):
                digit = self._data[place:].take(starts, mode="clip") - np.uint8(ord("0"))
                values = np.where(place < lengths, 10 * values + digit, values)
            self._numbers[name] = values + self._each(months)
        return self._numbers[name]

    def fraction(self, digits: int) -> Ints:
        """Return the fraction of a second, in units of so many decimal places."""
        scale = self._each([10 ** (9 - len(match["fraction"] or "")) for match in self._matches])
        return np.array(self.number("fraction") * scale // 10 ** (9 - digits))

    def _each(self, values: Sequence[int]) -> Ints:
        """Give each cell the value of its shape. One value that all dates share is left to broadcast."""
        if len(set(values)) <= 1:
            return np.array(values[:1] or [0], np.int32)
        table = np.zeros(self._shapes, np.int32)
        table[self._dated] = values
        return table.take(self._codes)
