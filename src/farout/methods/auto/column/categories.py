"""The ways in which a table's other columns sort its rows: by item, by vendor, by weekday."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.methods.auto.storage import stored
from farout.stats.arrays import Ints
from farout.stats.hashing import Hashes, row_hashes
from farout.stats.types import is_text

_CALENDAR = {"month": pc.month, "weekday": pc.day_of_week, "hour": pc.hour}
_MOST_COLUMNS = 24
_FEWEST_PAIRS = 12


@stored("category", "columns part")
@dataclass(frozen=True)
class Category:
    """One or two columns, or a calendar `part` of one."""

    columns: tuple[str, ...]
    part: str | None = None

    @property
    def label(self) -> str:
        return self.part or " and ".join(self.columns)

    def keys(self, table: pa.Table) -> Hashes:
        """A hash of each row's level. It is 0 for NULL, and where the table lacks the column."""
        if not set(self.columns) <= set(table.column_names) or (
            self.part and not _has_calendar(table.schema.field(self.columns[0]).type)
        ):
            return np.zeros(table.num_rows, np.uint64)
        if self.part:
            return row_hashes(pa.table({self.part: _CALENDAR[self.part](table[self.columns[0]])}))
        return row_hashes(table.select(self.columns))


@dataclass(frozen=True)
class Pairs:
    """Pairs of a sample's rows that are at the same level of a category."""

    category: Category
    first: Ints
    second: Ints
    coverage: float
    """The share of the table's rows that have another at their level, as far as the sample shows."""


def category_columns(schema: pa.Schema, others: Sequence[str]) -> list[str]:
    """Those of the `others` that could be categories."""
    tests = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_dictionary, is_text, _has_calendar)
    return [name for name in others if any(test(schema.field(name).type) for test in tests)][:_MOST_COLUMNS]


def paired_rows(
    sample: pa.Table, columns: Sequence[str], group_by: Sequence[str], rows: int, seed: int
) -> list[Pairs]:
    """The pairs of each category whose levels repeat in this sample of a table of `rows` rows."""
    categories = [Category((name,)) for name in (*columns, *group_by[: len(group_by) * (len(group_by) > 1)])]
    categories += [Category((group_by[0], name)) for name in columns if group_by]
    categories += [
        Category((name,), part)
        for name in columns
        if _has_calendar(kind := sample.schema.field(name).type)
        for part in _CALENDAR
        if part != "hour" or pa.types.is_timestamp(kind)
    ]
    found, keys_of = [], cache(lambda name, part: Category((name,), part).keys(sample))
    for category in categories:
        keys = np.sum([keys_of(name, category.part) for name in category.columns], axis=0)  # hashes add up
        first, second = pairs_by_key(keys, seed)
        first, second = first[keys[first] != 0], second[keys[first] != 0]
        if _FEWEST_PAIRS <= len(first) < len(keys) - 1:
            paired = np.count_nonzero(np.bincount(np.append(first, second))) / len(keys)
            found.append(Pairs(category, first, second, 1 - (1 - paired) ** (rows / len(keys))))
    return found


def pairs_by_key(keys: Ints | Hashes, seed: int) -> tuple[Ints, Ints]:
    """Pairs of rows with the same key. Shuffled, since neighbours in a file are alike for other reasons."""
    shuffled = np.random.default_rng(seed).permutation(len(keys))
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    same = keys[order[1:]] == keys[order[:-1]]
    return order[:-1][same], order[1:][same]


def _has_calendar(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))
