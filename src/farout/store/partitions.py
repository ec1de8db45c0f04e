"""The names of partitions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from farout.errors import InputError
from farout.schemas.manifest import Every

NULL = "(null)"
"""The partition of the rows that have no value."""

_LENGTHS = {"day": 10, "month": 7, "year": 4}


def labels(column: pa.ChunkedArray, every: Every | None) -> pa.DictionaryArray:
    """Each row's partition: its value as text, or its day, month or year in UTC, such as 2024-03."""
    if every and pa.types.is_timestamp(column.type):
        column = pc.floor_temporal(column.cast(pa.timestamp(column.type.unit)), unit="day").cast(pa.date32())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    texts = coded.dictionary.cast(pa.string())
    texts = pc.utf8_slice_codeunits(texts, 0, _LENGTHS[every]) if every else texts
    merged = texts.fill_null(NULL).dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(coded.indices), merged.dictionary)


def period(label: str) -> tuple[datetime, datetime]:
    """The start of a day, month or year, and the start of the next."""
    year, month, day = [*map(int, label.split("-")), 1, 1][:3]
    start = datetime(year, month, day)
    if len(label) == _LENGTHS["day"]:
        return start, start + timedelta(days=1)
    if len(label) == _LENGTHS["month"]:
        return start, (start + timedelta(days=31)).replace(day=1)
    return start, start.replace(year=year + 1)


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=_rank)


def select(names: Sequence[str], asked: str) -> list[str]:
    """The partitions that VALUE or FROM..TO means. A month or a year stands for its days too."""
    if asked in names:
        return [asked]
    first, dots, last = asked.partition("..")
    last = last if dots else first

    def within(name: str) -> bool:
        dated = re.fullmatch(r"\d{4}(-\d\d){1,2}", name)
        if dated and not all(re.fullmatch(r"(\d{4}(-\d\d){0,2})?", bound) for bound in (first, last)):
            raise InputError(f"{asked!r} is not a date or a range. Write it as 2024-03-01..2024-03-31.")
        if dated:
            return name >= first[: len(name)] and name[: len(last)] <= last
        return (not first or _rank(first) <= _rank(name)) and (not last or _rank(name) <= _rank(last))

    if not (chosen := [name for name in names if name != NULL and within(name)]):
        extent = f"Its partitions go from {names[0]} to {names[-1]}" if names else "It has no rows"
        raise InputError(f"The source has no partition {asked}. {extent}.")
    return chosen


def _rank(name: str) -> tuple[int, int, str]:
    """Whole numbers by size, then text, then the rows with no value."""
    return (0, int(name), "") if re.fullmatch(r"-?\d{1,20}", name) else (1 + (name == NULL), 0, name)
