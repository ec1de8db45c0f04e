"""Decide whether 1.200 is a little over one, or twelve hundred.

A wrong answer is off by a factor of a thousand, so one mistyped cell never decides it.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from farout.errors import InputError
from farout.sources.parsing.counts import STRAY_SHARE, CellCounts, reads_two_ways
from farout.sources.parsing.numbers import spelling

_USUAL = {",": ".", ";": ","}
"""The decimal mark that goes with a delimiter."""


class Evidence(NamedTuple):
    """The decimal mark shown by those cells of a column that can be read only one way."""

    mark: str
    stray: bool
    """They are so few that they may be slips."""
    groups: bool
    """They also make it safe to take the other mark for a thousands mark."""


def evidence(counts: CellCounts, delimiter: str) -> Evidence | None:
    only: dict[str, Counter[str]] = {".": Counter(), ",": Counter()}
    unclear = 0
    for shape, count in counts.numbers.items():
        marks = [mark for mark in only if spelling(shape, mark)]
        if len(marks) == 1:
            only[marks[0]][shape] = count
        unclear += count * reads_two_ways(shape)
    mark = max(only, key=lambda mark: only[mark].total())
    count = only[mark].total()
    if count == min(shapes.total() for shapes in only.values()) or 2 * counts.numbers.total() < counts.values:
        return None
    grouped = any(re.search(rf"\d[^\d{mark}]\d{{3}}", shape) for shape in only[mark])
    if _USUAL.get(delimiter) == mark or grouped:
        return Evidence(mark, stray=False, groups=True)
    stray = count < max(2, STRAY_SHARE * unclear)
    return Evidence(mark, stray, groups=not stray and delimiter not in _USUAL)


def decimal_mark(
    counts: CellCounts, column: Evidence | None, file: Collection[Evidence], delimiter: str
) -> str | None:
    """Choose the mark by the column's evidence, or else by the file's. Return None if it is ambiguous."""
    unclear = list(filter(reads_two_ways, counts.numbers))
    if not unclear:
        return column.mark if column else "."
    reliable = [column] if column and not column.stray else [found for found in file if not found.stray]
    marks = {found.mark for found in reliable}
    if len(marks) == 1:
        mark = marks.pop()
        sure = all(mark in shape for shape in unclear) or any(found.groups for found in reliable)
        return mark if sure else None
    # Commas between fields mean a decimal point, and so does a $ or £ in front. Otherwise a comma is unclear.
    if any("," in shape for shape in unclear):
        pointed = delimiter == "," or all(shape.lstrip("-(")[0] in "$£" for shape in unclear)
        return "." if pointed and not marks and not column else None
    return None if delimiter == ";" or (not column and _grouped_by_points(counts)) else "."


def _grouped_by_points(counts: CellCounts) -> bool:
    """Tell 12 beside 1.200. Whoever pads fractions with zeros pads whole numbers too."""
    found = counts.spellings(".")
    padded = sum(count for spelled, count in found.items() if spelled.trailing_zero)
    return padded > 1 and any(spelled.whole and spelled.digits > 1 for spelled in found)


def ambiguous(name: str, counts: CellCounts) -> InputError:
    example = counts.examples[next(filter(reads_two_ways, counts.numbers))]
    return InputError(
        f"In the column {name!r}, {example!r} could hold a decimal mark or a thousands mark, and the file's "
        "other numbers do not settle which. Set `decimal` in `source` to '.' or ','."
    )
