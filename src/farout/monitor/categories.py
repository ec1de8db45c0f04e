"""The groups that a sample's category columns make of its rows."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.dataset import Dataset
from farout.monitor.loads import is_dated
from farout.stats.arrays import Ints
from farout.stats.hashing import Hashes, as_text, row_hashes
from farout.stats.types import is_text

MOST_GROUPS, MOST_VALUES = 2000, 200
"""The most values that `group_by`, and another column, may have in a sample that is broken down by it."""


@dataclass(frozen=True)
class Category:
    columns: tuple[str, ...]
    ids: Hashes
    """Of each group, ascending."""
    labels: pa.Array
    of_rows: Ints
    of_groups: Ints | None
    """For columns of `group_by`, the group here of each of the table's groups."""

    def most_groups(self, rows: int) -> int:
        """How many groups a load's sample may have. A column with more is an id, and no category."""
        return MOST_GROUPS if self.of_groups is not None else min(MOST_VALUES, max(rows // 2, 10))


def categories(
    data: Dataset,
    table: pa.Table,
    hashes: Callable[[str], Hashes],
    unfit: Collection[str],
    keys: pa.Table,
    loads: int,
) -> list[Category]:
    """Each column of `group_by`, then all of them together, then the other text and boolean columns.

    `table` is the sample of some `loads`, and `hashes` gives a column's hashes. `keys` has the groups whose
    rows were counted exactly, which the sample may lack.
    """
    group_by = tuple(f.name for f in keys.schema if f.name not in unfit and not is_dated(f.type))
    others = [
        field.name
        for field in data.snapshot.schema
        if (is_text(field.type) or pa.types.is_boolean(field.type)) and field.name not in {*unfit, *group_by}
    ]
    configured = [(name,) for name in group_by] + [group_by] * (len(group_by) > 1)
    found = [
        _category(columns, table, hashes, keys, loads * MOST_GROUPS + len(keys)) for columns in configured
    ]
    found += [_category((name,), table, hashes, None, loads * MOST_VALUES) for name in others]
    return [each for each in found if each]


def _category(
    columns: tuple[str, ...],
    table: pa.Table,
    hashes: Callable[[str], Hashes],
    keys: pa.Table | None,
    most: int,
) -> Category | None:
    of_rows, parts = np.sum([hashes(name) for name in columns], axis=0), [table.select(columns)]
    if keys is not None:
        parts.append(keys.select(columns))
        of_rows = np.concatenate([of_rows, row_hashes(parts[1])])
    coded = pa.array(of_rows).dictionary_encode()
    if len(coded.dictionary) > most:
        return None
    ids = coded.dictionary.to_numpy()
    order = np.argsort(ids)
    codes = np.argsort(order)[coded.indices.to_numpy()]
    example = np.empty(len(ids), np.int64)
    example[codes] = np.arange(len(codes))
    sampled = example < len(table)
    rows = (example[sampled], example[~sampled] - len(table))
    labels = pa.concat_arrays([_labels(part.take(own)) for part, own in zip(parts, rows, strict=False)])
    labels = labels.take(np.argsort(np.argsort(~sampled, kind="stable")))
    return Category(
        columns, ids[order], labels, codes[: len(table)], None if keys is None else codes[len(table) :]
    )


def _labels(values: pa.Table) -> pa.Array:
    """Such as `os=iOS, store=12`."""
    texts = as_text(values)
    parts = [
        pc.binary_join_element_wise(f"{name}=", texts[name].fill_null("NULL"), "")
        for name in texts.schema.names
    ]
    return pc.binary_join_element_wise(*parts, ", ").combine_chunks()
