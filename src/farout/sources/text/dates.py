"""Parse dates and times as people write them: 2024-01-31T09:00Z, 31/01/2024 09:00, Jan 31, 2024."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.schemas.sections.source import FIRST_YEAR
from farout.sources.text.cells import Cells
from farout.stats.arrays import Ints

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

_FIELDS = rf"^(?P<a>\w+)[-/. ](?P<b>\w+),?[-/. ](?P<c>\d+)(?:{_TIME})?$"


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
            # A cast that fails is slow, so a few cells are tried first.
            text.drop_null()[:10].cast(self.type)
            return text.cast(self.type)
        coded = pc.dictionary_encode(text)
        return self._parse(coded.dictionary).take(coded.indices)

    def reasons(self, cells: Cells, unread: Ints) -> list[str]:
        return ["is not a date"] * len(unread)

    def _parse(self, text: pa.Array) -> pa.Array:
        fields = pc.extract_regex(text, _FIELDS)
        days, valid = self._days(fields)
        if pa.types.is_date(self.type):
            return pa.array(days.astype(np.int32), self.type, mask=~valid)
        hour, minute, second = (_integers(fields.field(name)) for name in ("hour", "minute", "second"))
        half = pc.ascii_lower(fields.field("half")).to_numpy(zero_copy_only=False)
        valid &= (hour < np.where(half == "", 24, 13)) & (minute < 60) & (second < 60)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        ahead = 60 * _integers(fields.field("hours")) + _integers(fields.field("minutes"))
        ahead[pc.equal(fields.field("east"), "-").to_numpy(zero_copy_only=False)] *= -1
        seconds = ((days * 24 + hour) * 60 + minute - ahead) * 60 + second
        digits = 9 if self.type.unit == "ns" else 6
        valid &= np.abs(seconds) < np.iinfo(np.int64).max // 10**digits
        fraction = _integers(pc.utf8_rpad(fields.field("fraction"), 9, "0")) // 10 ** (9 - digits)
        return pa.array(seconds * 10**digits + fraction, self.type, mask=~valid)

    def _days(self, fields: pa.StructArray) -> tuple[np.ndarray, np.ndarray]:
        """Return the days since 1970, and whether the calendar has such a day."""
        parts = [fields.field(name) for name in "abc"]
        a, b, c = map(_integers, parts)
        named_a, named_b = (~pc.utf8_is_digit(part).to_numpy(zero_copy_only=False) for part in parts[:2])
        long_a, long_c = (pc.binary_length(parts[index]).to_numpy() == 4 for index in (0, 2))
        long_a &= ~named_a
        year_first = long_a | ((self.order == "ymd") & ~(long_c | named_a | named_b))
        month_first = named_a | ((self.order == "mdy") & ~(year_first | named_b))
        year = np.where(year_first, a, c)
        year = np.where(long_a | long_c, year, self.first_year + (year - self.first_year) % 100)
        month, day = np.where(month_first, a, b), np.select([year_first, month_first], [c, b], a)
        start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        first, following = ((start + step).astype("datetime64[D]").astype(np.int64) for step in _MONTH_STEPS)
        valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        return first + day - 1, valid


_MONTH_STEPS = np.arange(2).astype("timedelta64[M]")


def _integers(text: pa.Array) -> np.ndarray:
    """Convert digits to their number, a month's name to its number, and nothing to 0."""
    digits = pc.utf8_is_digit(text)
    values = pc.if_else(digits, text, None).cast(pa.int64())
    if values.null_count:
        month = pc.index_in(pc.ascii_lower(pc.utf8_slice_codeunits(text, 0, 3)), pa.array(("", *_MONTHS)))
        values = pc.coalesce(values, month.cast(pa.int64()), 0)
    return np.array(values)
