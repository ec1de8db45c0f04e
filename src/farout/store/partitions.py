"""How a table is cut into partitions, and their labels, in Arrow and in SQL."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.errors import InputError
from farout.schemas.manifest import Every
from farout.sql import literal
from farout.stats.arrays import Bools
from farout.store.ledger import WHOLE, By

NULL = "(null)"
"""The partition of the rows that have no value."""

LENGTHS = {"day": 10, "month": 7, "year": 4}
"""How much of an ISO date labels its partition."""


@dataclass(frozen=True)
class Partitioning:
    """How a table is cut. With no `column`, all its rows are in the partition `WHOLE`."""

    column: str | None = None
    every: Every | None = None

    @classmethod
    def of(cls, recorded: By) -> Partitioning:
        return cls(**(recorded or {}))

    @property
    def recorded(self) -> By:
        return asdict(self) if self.column else None

    @property
    def columns(self) -> list[str]:
        """The columns that `labels` reads."""
        return [self.column] if self.column else []

    def labels(self, table: pa.Table) -> pa.DictionaryArray:
        if self.column:
            return labels(table[self.column], self.every)
        return pa.DictionaryArray.from_arrays(np.zeros(table.num_rows, np.int32), [WHOLE])

    def within(self, table: pa.Table, wanted: Collection[str]) -> Bools:
        """Return which rows lie in the wanted partitions."""
        found = self.labels(table)
        chosen = np.array([label in wanted for label in found.dictionary.to_pylist()], bool)
        rows: Bools = chosen[found.indices.to_numpy()]
        return rows

    def count(self, tables: Iterable[pa.Table]) -> Counter[str]:
        """Count the rows of each partition."""
        counts = Counter[str]()
        for found in map(self.labels, tables):
            rows = np.bincount(found.indices.to_numpy()).tolist()
            counts.update(dict(zip(found.dictionary.to_pylist(), rows, strict=False)))
        return counts

    def sql_totals(self, column: str, table: str, *, is_text: bool, addend: str = "1") -> str:
        """Return a query for each partition's label, rows and sum of `addend`. `column` is quoted.

        The session must write dates in ISO form and keep time in UTC.
        """
        # `concat` gives a value's own text: it keeps char(n)'s padding, and tells `a` from `A` in citext.
        text = f"case when {column} is not null then concat({column}) end"
        value = text if is_text else f"cast({column} as date)" if self.every else column
        label = f"substr(concat(v), 1, {LENGTHS[self.every]})" if self.every else "concat(v)"
        label = f"case when v is null then {literal(NULL)} else {label} end"
        if not self.column:
            value, label = "cast(null as integer)", literal(WHOLE)
        by_value = f"select {value} as v, count(*) as n, sum({addend}) as s from {table} group by 1"
        return f"select {label}, sum(n), concat(sum(s)) from ({by_value}) by_value group by 1"

    def sql_filter(self, column: str, wanted: Collection[str], *, is_text: bool, zoned: bool = False) -> str:
        """Return a condition for the rows of the wanted partitions. `column` is quoted.

        `zoned` writes out that days begin in UTC, for a session that keeps time in another zone.
        """
        if not self.column:
            return "true" if wanted else "false"
        terms, known = [f"{column} is null"] * (NULL in wanted), sorted(set(wanted) - {NULL})
        if is_text and wanted:
            listed = ", ".join(map(literal, sorted(wanted)))
            terms.append(f"({column} is not null and concat({column}) in ({listed}))")
        elif self.every:
            utc = " 00:00:00+00" if zoned else ""
            for start, end in spans(known):
                before = f" and {column} < '{end}{utc}'" if end else ""
                terms.append(f"({column} >= '{start}{utc}'{before})")
        elif known:
            terms.append(f"{column} in ({', '.join(map(literal, known))})")
        return f"({' or '.join(terms or ['false'])})"


def labels(column: pa.ChunkedArray, every: Every | None) -> pa.DictionaryArray:
    """Return each row's partition: its value as text, or its day, month or year in UTC, such as 2024-03."""
    if every and pa.types.is_timestamp(column.type):
        column = pc.floor_temporal(column.cast(pa.timestamp(column.type.unit)), unit="day").cast(pa.date32())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    texts = coded.dictionary.cast(pa.string())
    texts = pc.utf8_slice_codeunits(texts, 0, LENGTHS[every]) if every else texts
    merged = texts.fill_null(NULL).dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(coded.indices), merged.dictionary)


def spans(periods: Sequence[str]) -> list[list[date | None]]:
    """Return the start and end of each unbroken span of days, months or years."""
    found: list[list[date | None]] = []
    for start, end in map(_period, periods):
        if found and found[-1][1] == start:
            found[-1][1] = end
        else:
            found.append([start, end])
    return found


def _period(label: str) -> tuple[date, date | None]:
    """Return the start of a day, month or year, and the start of the next."""
    year, month, day = [*map(int, label.split("-")), 1, 1][:3]
    start = date(year, month, day)
    if label == "9999-12-31"[: len(label)]:  # the usual stand-in for "never" has no next period
        return start, None
    if len(label) == LENGTHS["day"]:
        return start, start + timedelta(days=1)
    if len(label) == LENGTHS["month"]:
        return start, (start + timedelta(days=31)).replace(day=1)
    return start, start.replace(year=year + 1)


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=_rank)


def select(names: Sequence[str], asked: str, *, must_exist: bool = True) -> list[str]:
    """Return the partitions that VALUE or FROM..TO means. A month or a year stands for its days too."""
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

    if not (chosen := [name for name in names if name != NULL and within(name)]) and must_exist:
        extent = f"Its partitions go from {names[0]} to {names[-1]}" if names else "It has no rows"
        raise InputError(f"The source has no partition {asked}. {extent}.")
    return chosen


def _rank(name: str) -> tuple[int, int, str]:
    """Order whole numbers by size, then text, then the rows with no value."""
    return (0, int(name), "") if re.fullmatch(r"-?\d{1,20}", name) else (1 + (name == NULL), 0, name)
