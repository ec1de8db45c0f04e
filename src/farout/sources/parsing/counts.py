"""Count what the cells of a column could be. The counts of batches add up."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.sources.parsing import dates, numbers
from farout.sources.parsing.cells import MISSING, MOST_MARKS, WITHHELD, Cells, count_values
from farout.sources.parsing.numbers import Spelling, spelling
from farout.stats.arrays import Bools

STRAY_SHARE = 0.1
"""A column is of a type when no more than this share of its values, or just one, are not."""
BOOLEAN = r"^(?i:true|false)$"

_CODE = r"^[A-Za-z]+[-_]?\d+[A-Za-z]*$|^\d+[-_]?[A-Za-z]+\d*$"
_DATE_TRAITS = {
    "timed": dates.TIMED,
    "zoned": dates.ZONED,
    "nanoseconds": dates.NANOSECONDS,
    "short_year": dates.SHORT_YEAR,
}
_MOST_CODES = 1000
_MOST_UNIT_SHAPES = 500
_DOUBTFUL_YEAR = r"^\d\d?[-/. ]\w+[-/. ][3-6]\d(?:$|[T, ])"


@dataclass(frozen=True)
class Role:
    """What the config, or else the column's name, says about a column."""

    label: bool = False
    """It names rows or groups: a key, a group, an id or a postcode."""
    measure: bool = False
    """The config has it assessed."""
    quantity: bool = False
    """Its name is that of a quantity, such as `price`."""
    may_be_unused: bool = True
    """It is not sure to be assessed if it holds fractions."""


@dataclass
class CellCounts:
    role: Role
    filled: int = 0
    """Cells that hold anything."""
    values: int = 0
    """Cells that hold more than a mark for a missing or withheld value."""
    skipped: int = 0
    """Filled cells that were not examined, because the column is text whatever they hold."""
    withheld: int = 0
    marks: Counter[str] = field(default_factory=Counter)
    """The first few distinct marks for a withheld value."""
    footnotes: Counter[str] = field(default_factory=Counter)
    """The marks that were dropped from the ends of values."""
    booleans: int = 0
    codes: int = 0
    """Letters joined to digits, such as C536379."""
    numbers: Counter[str] = field(default_factory=Counter)
    """By shape."""
    fractions: set[str] | None = field(default_factory=set)
    """The distinct cells with a point, while they are few enough to be codes."""
    overflows: bool = False
    """Some whole number is past 64 bits."""
    too_precise: bool = False
    """Some fraction has more digits than any float is written with."""
    rounded: bool = False
    """Some fraction would change as a float. This is only looked into for a column that may be unused."""
    dates: Counter[str] = field(default_factory=Counter)
    """The valid dates under each order of day, month and year, and those with each of `_DATE_TRAITS`."""
    doubtful_century: bool = False
    """Some year is written as 30 to 69, and so is as likely to be past as to come."""
    examples: dict[str, str] = field(default_factory=dict)
    """For messages: a cell that can be read two ways, by its shape or, if it is a date, under "date"."""

    def add(self, cells: Cells, date_order: str | None) -> None:
        counts, missing, withheld = cells.counts, cells.like(MISSING), cells.like(WITHHELD)
        present = ~missing & ~withheld
        numeric = cells.like(numbers.NUMBER) & present
        if numeric.sum() > _MOST_UNIT_SHAPES:  # addresses, such as 12 Main, have a shape for each word
            worded = numeric & cells.like(r" [A-Za-z]+$")
            numeric &= ~worded | (worded.sum() <= _MOST_UNIT_SHAPES)
        self.filled += len(cells.text) - cells.text.null_count
        self.values += int(counts[present].sum())
        self.booleans += int(counts[cells.like(BOOLEAN)].sum())
        self.codes += int(counts[cells.like(_CODE) & ~numeric].sum())
        if withheld.any():
            self.withheld += int(counts[withheld].sum())
            for mark, count in count_values(cells.only(withheld)).items():
                if len(self.marks) < MOST_MARKS or mark in self.marks:
                    self.marks[mark] += count
        self.footnotes += cells.footnotes
        if numeric.any():
            self._add_numbers(cells, numeric)
        if (dated := cells.like(dates.DATE)).any():
            self._add_dates(cells, dated, date_order)

    def _add_numbers(self, cells: Cells, numeric: Bools) -> None:
        for index, count in zip(
            np.flatnonzero(numeric).tolist(), cells.counts[numeric].tolist(), strict=True
        ):
            shape = cells.listed[index]
            if shape not in self.numbers and reads_two_ways(shape):
                self.examples[shape] = cells.text[np.argmax(cells.codes == index)].as_py()
            self.numbers[shape] += count
        self.overflows |= numbers.overflows(cells)
        self.too_precise = (
            self.too_precise or len(numbers.long_fractions(cells, numbers.FLOAT_DIGITS + 2)) > 0
        )
        if self.role.may_be_unused and not self.rounded:
            self.rounded = not numbers.survive_as_floats(numbers.long_fractions(cells, numbers.FLOAT_DIGITS))
        if not (self.role.measure or self.role.quantity):
            self._add_fractions(cells)

    def _add_fractions(self, cells: Cells) -> None:
        if self.fractions is None or not (pointed := cells.like(r"^\d+\.\d+$")).any():
            return
        text = cells.only(pointed)
        for part in (text[: 2 * _MOST_CODES], text):  # a measure gives itself away in its first rows
            distinct = pc.unique(part)
            if few := len(distinct) - distinct.null_count <= _MOST_CODES:
                self.fractions.update(distinct.drop_null().to_pylist())
            if not few or len(self.fractions) > _MOST_CODES:
                self.fractions = None
                return

    def _add_dates(self, cells: Cells, dated: Bools, date_order: str | None) -> None:
        traits = {name: dated & cells.like(pattern) for name, pattern in _DATE_TRAITS.items()}
        self.dates.update({name: int(cells.counts[shapes].sum()) for name, shapes in traits.items()})
        if traits["short_year"].any() and date_order != "ymd":
            short = pc.unique(cells.only(traits["short_year"]))
            self.doubtful_century |= pc.any(pc.match_substring_regex(short, _DOUBTFUL_YEAR)).as_py()
        kind = pa.timestamp("us", "UTC" if traits["zoned"].any() else None)
        kind = kind if traits["timed"].any() else pa.date32()
        if date_order or not (dated & ~cells.like(dates.YEAR_FIRST)).any():
            valid = len(cells.text) - dates.DateParser(kind, date_order or "ymd").convert(cells).null_count
            self.dates.update(dict.fromkeys(("dmy", "mdy", "ymd"), valid))
            return
        day_first, month_first = (dates.DateParser(kind, order).convert(cells) for order in ("dmy", "mdy"))
        self.dates.update(dmy=pc.count(day_first).as_py(), mdy=pc.count(month_first).as_py())
        if len(differing := cells.text.filter(pc.not_equal(day_first, month_first))):
            self.examples.setdefault("date", differing[0].as_py())

    def spellings(self, decimal: str) -> Counter[Spelling]:
        """Count the cells that are numbers with this decimal mark, by how they are written."""
        found: Counter[Spelling] = Counter()
        for shape, count in self.numbers.items():
            if spelled := spelling(shape, decimal):
                found[spelled] += count
        return found

    def is_text(self, more: int = 0) -> bool:
        """Tell whether the column is text even if the skipped cells, and `more` others, are all values."""
        strays = self.values - max(self.numbers.total(), self.booleans, self.dates["dmy"], self.dates["mdy"])
        return 2 * strays > self.values and strays > max(STRAY_SHARE * (self.values + self.skipped + more), 1)

    def has_twin_codes(self) -> bool:
        """Tell whether pairs such as 345.1 and 345.10 are common, or occur among cells that repeat."""
        distinct = self.fractions or ()
        nonzero = [text.rstrip("0") for text in distinct if not text.rstrip("0").endswith(".")]
        twins = len(nonzero) - len(set(nonzero))
        return twins > 0 and (20 * twins >= len(distinct) or 2 * len(distinct) <= self.values)


@lru_cache(maxsize=1 << 16)
def reads_two_ways(shape: str) -> bool:
    """Tell a shape such as that of 1.200, which is a little over one, or twelve hundred."""
    point, comma = spelling(shape, "."), spelling(shape, ",")
    return point is not None and comma is not None and point.whole != comma.whole
