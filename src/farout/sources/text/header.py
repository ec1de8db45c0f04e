"""Find the header among the first rows of a file or a sheet, and name the columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any

from farout.errors import InputError
from farout.sources.parsing.cells import MISSING, WITHHELD
from farout.sources.parsing.dates import DATE
from farout.sources.parsing.numbers import is_number
from farout.sources.parsing.units import is_unit
from farout.sources.request import check_width

Row = Sequence[str]
HeaderSetting = bool | int | list[int]

_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 60
_MOST_HEADER_ROWS = 4
YEAR = re.compile(r"(19|20)\d\d")
_THOUSANDS = ("1000", "1 000", "'000")
_SCALE = re.compile(
    r"(?i)(?:per ?cent|prozent|anzahl|thousands?|[mb]illions?|mill|mio|mrd|tsd)\b|[$£€] ?(?:m|bn|'?000)$"
)
"""With `_THOUSANDS`, what statistical offices write in a row of units."""
_NO_VALUE = re.compile(f"{MISSING}|{WITHHELD}", re.ASCII)


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: list[list[str]]
    """The header's rows as they are written."""
    first_row: int
    """How many rows lie above the data."""
    unnamed: list[str]
    value_columns: list[int]
    """The positions of the columns that hold mostly numbers or dates."""
    details: dict[str, Any]

    @property
    def named_width(self) -> int:
        """The number of columns up to the last one with a name."""
        return max(map(filled_width, self.rows), default=len(self.names))


def sample_size(setting: HeaderSetting) -> int:
    """Return how many rows `find_header` needs."""
    return _SAMPLE_ROWS + (max(setting) if isinstance(setting, list) else setting)


def find_header(rows: Sequence[Row], setting: HeaderSetting, where: str) -> Header:
    """Find the header, or take the rows that `setting` names. `where` names the file in messages."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise empty(where)
    check_width(max(map(len, rows)), where)
    values = _value_columns(rows)
    if setting is False:
        names = [f"column_{place + 1}" for place in range(usual_length(rows))]
        return Header(names, [], 0, names, values, {"header": False})
    if setting is True:
        chosen, first_row = _locate(rows, values, where)
    else:
        chosen = sorted({number - 1 for number in (setting if isinstance(setting, list) else [setting])})
        first_row = chosen[-1] + 1
        if first_row > len(rows) or not all(any(rows[at]) for at in chosen):
            raise InputError(f"`header` is {setting}, but that row of {where} is empty. Count rows from 1.")
    width, body = max(len(rows[at]) for at in chosen), [row for row in rows[first_row:] if any(row)]
    if body and (usual := _usual_width(body)) > width:
        raise InputError(
            f"The header of {where} (row {chosen[-1] + 1}) has {width} fields, but most rows have {usual}. "
            "Name every column, or set `header` or `delimiter` in `source`."
        )
    width = max(width, usual_length(body) if body else 0)
    written = [[*rows[at], *[""] * (width - len(rows[at]))] for at in chosen]
    given = _joined_names(written)
    names = distinct_names(given)
    details: dict[str, Any] = {"header": [at + 1 for at in chosen] if len(chosen) > 1 else chosen[0] + 1}
    if skipped := [row_text(row) for at, row in enumerate(rows[:first_row]) if any(row) and at not in chosen]:
        details["skipped_above"] = skipped
    if renamed := {name: old for name, old in zip(names, given, strict=True) if old and old != name}:
        details["repeated_names"] = renamed
    unnamed = [name for name, old in zip(names, given, strict=True) if not old]
    return Header(names, written, first_row, unnamed, values, details)


def empty(where: str) -> InputError:
    return InputError(f"{where} is empty: it has not even a header. Check the export.")


def distinct_names(given: Sequence[str]) -> list[str]:
    """Number the names that repeat or are empty: `kg` twice gives `kg` and `kg_2`. `kg` and `KG` differ."""
    names: list[str] = []
    taken, copies = set(given), Counter[str]()
    for place, old in enumerate(given, 1):
        name = stem = old or f"column_{place}"
        while name in taken and (name != old or copies[stem]):
            copies[stem] = max(copies[stem], 1) + 1
            name = f"{stem}_{copies[stem]}"
        copies[old] = max(copies[old], 1)
        taken.add(name)
        names.append(name)
    return names


def row_text(row: Row) -> str:
    return " ".join(filter(None, row))[:200]


def filled_width(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def usual_length(rows: Sequence[Row]) -> int:
    return Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]


def is_value(cell: str) -> bool:
    return is_number(cell) or re.match(DATE, cell, re.ASCII) is not None


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(filled_width, rows))
    return max(widths, key=lambda width: (widths[width], -width))


def _cells(row: Row, places: Sequence[int]) -> list[str]:
    """Return a row's filled cells at some positions."""
    return [row[place] for place in places if place < len(row) and row[place]]


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """Judge by the last rows that hold any value, which are surely below the titles."""
    data = list(islice((row for row in reversed(rows) if any(map(is_value, row))), 40))
    balance = Counter[int]()
    for row in data[: (len(data) + 1) // 2]:
        for place, cell in enumerate(row):
            balance[place] += 1 if is_value(cell) else 0 if _NO_VALUE.match(cell) else -1
    return sorted(place for place, surplus in balance.items() if surplus > 0)


def _could_be_names(row: Row) -> bool:
    """Tell whether a row has text, and no number or date other than years."""
    return any(row) and not any(is_value(cell) and not YEAR.fullmatch(cell) for cell in row)


def _is_text(row: Row) -> bool:
    """Tell whether a row has text, and no number, date or mark for a missing one."""
    return any(row) and not any(is_value(cell) or re.match(MISSING, cell) for cell in row if cell)


def _locate(rows: Sequence[Row], values: list[int], where: str) -> tuple[list[int], int]:
    """Return the positions of the header's rows, and that of the first row of data."""
    at = _first_names(rows, values)
    if _holds_data(rows[at], rows[at + 1 :]):
        raise InputError(
            f"Row {at + 1} of {where} holds numbers where the columns' names should be. In `source`, set "
            f"`header: false` if there are no names, or `header: {at + 1}` if these are the names."
        )
    end = at + 1
    while end < len(rows) and (_heads_values(rows, end, values) or _holds_units(rows[end], values)):
        end += 1
    # A data logger writes a line about itself, the names, their units, and sometimes more.
    units = next((i for i in range(at + 1, end) if _holds_units(rows[i], values)), None)
    if units is not None and end - units <= 2:
        return _with_upper_rows(rows, [units - 1]), end
    chosen = [at]
    while (below := chosen[-1] + 1) < min(len(rows), at + _MOST_HEADER_ROWS):
        if not _completes(rows, chosen, below, values):
            break
        chosen.append(below)
    if len(chosen) == 1 and 3 <= end - at <= _MOST_HEADER_ROWS and len(values) > 1:
        raise InputError(
            f"Rows {at + 1} to {end} of {where} could each name the columns. "
            "Set `header` in `source` to the number of the right one."
        )
    return _with_upper_rows(rows, chosen), chosen[-1] + 1


def _first_names(rows: Sequence[Row], values: list[int]) -> int:
    """Return the position of the first row that lies below all titles and comments."""
    # `# id,x` above numbers is a header. Above a row of names, such lines are comments.
    below = next((i for i, row in enumerate(rows) if any(row) and not row[0].startswith("#")), 0)
    if below and (_could_be_names(rows[below]) or not any(map(is_value, rows[below]))):
        rows = [*([] for _ in range(below)), *rows[below:]]
    fills = [sum(map(bool, row)) for row in rows]
    typical = int(median([fill for fill in fills[len(fills) // 2 :] if fill] or [max(fills)]))
    # A title fills a cell or two. A header fills most, except that an index column may go unnamed.
    at = next(i for i, fill in enumerate(fills) if 2 * fill > typical or list(map(bool, rows[i])) == [0, 1])
    for later in range(at + 1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        if fills[later] > 2 and 2 * sum(map(is_value, _cells(rows[later], values))) > len(values):
            break  # the data has begun
        if not _heads_values(rows, later, values) or rows[later] == rows[at]:
            continue
        # Names below details such as `Account,12345`, which are narrower or end with a blank row.
        incomplete = not _is_text(rows[at]) or fills[at] < len(rows[later]) - (not rows[at][0])
        fuller = fills[later] > max(fills[:later]) and incomplete
        apart = not fills[later - 1] and fills[later] >= max(fills[:later])
        if fuller or (apart and any(map(is_value, rows[later + 1]))):
            at = later
    return at


def _holds_data(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether every column of numbers is headed by a number. Years, and 0, 1, 2, are usual names."""
    heads = []
    for place, cell in enumerate(row):
        cells = [other[place] for other in below[:20] if place < len(other) and other[place]]
        if not re.match(MISSING, cell) and 2 * sum(map(is_number, cells)) > len(cells):
            heads.append(cell)
    if not heads or not all(map(is_number, heads)):
        return False
    years = all(map(YEAR.fullmatch, heads)) and (len(set(heads)) > 1 or len(heads) == 1 or not row[0])
    return not years and not (len(heads) > 1 and heads == [str(place) for place in range(len(heads))])


def _heads_values(rows: Sequence[Row], at: int, values: list[int]) -> bool:
    """Tell whether a row has text above most columns of values, and no cell that its column has again."""
    row = rows[at]
    if not _is_text(row) or 2 * len(_cells(row, values)) <= len(values):
        return False
    others = [other for other in rows[at + 1 :] if other != row and any(map(is_value, _cells(other, values)))]
    return not any(
        cell and cell == again for other in others for cell, again in zip(row, other, strict=False)
    )


def _holds_units(row: Row, values: list[int]) -> bool:
    """Tell whether a row has no value, and mostly units above the columns of values."""
    is_labelled = bool(_cells(row, range(min(values, default=0))))
    cells = _cells(row, values) if _is_text([c for c in row if is_labelled or c not in _THOUSANDS]) else []
    units = sum(bool(is_unit(c) or _SCALE.match(c) or c[0] + c[-1] in ("()", "[]")) for c in cells)
    return units > 0 and len(cells) < 2 * (units + sum(cell in _THOUSANDS for cell in cells))


def _completes(rows: Sequence[Row], chosen: list[int], at: int, values: list[int]) -> bool:
    """Tell whether a row names columns that the header's rows so far leave without a name of their own."""
    row, names = rows[at], _joined_names([rows[i] for i in chosen])
    repeats = Counter(names)
    wanting = [place for place, name in enumerate(names) if not name or repeats[name] > 1]
    if not _could_be_names(row):
        return False
    if len(chosen) > 1 and len(_cells(row, wanting)) == sum(map(bool, row)) and not _cells(row, values):
        return True  # pandas writes the index's name on a row of its own
    # Years are names only where the row lacks the label that rows of data have.
    named = _heads_values(rows, at, values) or (not row[0] and len(_cells(row, values)) > 1)
    return named and bool(_cells(row, wanting))


def _with_upper_rows(rows: Sequence[Row], chosen: list[int]) -> list[int]:
    """Add the rows just above a header, as far as they name columns that it leaves blank or repeats."""
    best = chosen
    for top in range(chosen[0] - 1, max(chosen[-1] - _MOST_HEADER_ROWS, -1), -1):
        is_title = not any(rows[top][1:])
        if is_title or not _could_be_names(rows[top]):
            break
        trial = [*range(top, chosen[0]), *chosen]
        width = max(len(rows[at]) for at in chosen)
        before, after = ({*_joined_names([rows[at][:width] for at in own])} - {""} for own in (best, trial))
        if len(after) > len(before) and len(rows[top]) <= width:
            best = trial
    return best


def _joined_names(rows: Sequence[Row]) -> list[str]:
    """Name each column by its lowest cell, with the cells above it where that name would repeat.

    A blank cell of an upper row continues the one to its left, as a merged cell does.
    """
    paths: list[list[str]] = []
    spanning = [""] * len(rows)
    for place in range(max(map(len, rows))):
        cells = [row[place] if place < len(row) else "" for row in rows]
        if any(cells):
            first = next(level for level, cell in enumerate(cells) if cell)
            cells = spanning = [*spanning[:first], *cells[first:]]
        paths.append(list(dict.fromkeys(filter(None, cells))))
    lowest = Counter(path[-1] for path in paths if path)
    return [" ".join(path if path and lowest[path[-1]] > 1 else path[-1:]) for path in paths]
