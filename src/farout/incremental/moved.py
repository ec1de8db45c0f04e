"""In a table with no key, tell a partition whose rows were given another date from one that has aged out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from farout.incremental.keys import Departures, among
from farout.incremental.streams import Stream
from farout.stats.hashing import Hashes, row_hashes
from farout.store.partitions import Partitioning, in_order

Rows = dict[str, Counter[int]]
"""By partition, how often each row occurs. A row is a hash of all its values but the partition column's."""


def moved_partitions(
    by: Partitioning,
    vanished: Sequence[Stream],
    now: Sequence[Stream],
    before: Iterable[Stream],
    other: Iterable[Stream],
    first: str,
) -> Departures:
    """Return the vanished partitions whose every row was gained by others, between `before` and `now`.

    One from before `first`, the source's oldest partition, may just have aged out, and equal rows may be
    chance. So unless the rows of `now` and of one `other` partition are all but distinct, it has moved only
    if one existing partition gained its rows and no others.
    """
    found = Departures()
    if not (candidates := _found_again(by, vanished, now)):
        return found
    wanted = _rows(
        by, [each.where(lambda table: by.within(table, candidates), by.columns) for each in vanished]
    )
    old, new = _rows(by, before), _rows(by, now)
    gains = {label: rows - old.get(label, Counter()) for label, rows in new.items()}
    for label in in_order(wanted):
        rows = wanted[label]
        takers = [name for name, gain in gains.items() if not gain.keys().isdisjoint(rows)]
        if not rows <= sum((gains[name] for name in takers), Counter[int]()):
            continue
        if in_order([label, first])[0] == label and not _are_distinct(new | _rows(by, other)):
            takers = [name for name in takers if name in old and gains[name] == rows][:1]
        for name in takers:
            found.moved[label] = wanted[label].total()
            found.links.add((label, name))
            rows, gains[name] = rows - gains[name], gains[name] - rows
    return found


def _are_distinct(partitions: Rows) -> bool:
    """Return whether under one row in a thousand repeats. One partition cannot show that of the next."""
    rows = sum(each.total() for each in partitions.values())
    return len(partitions) > 1 and 1000 * (rows - len(set().union(*partitions.values())) + 1) < rows


def _found_again(by: Partitioning, vanished: Iterable[Stream], now: Iterable[Stream]) -> set[str]:
    """Return the vanished partitions whose every row has an equal now. This needs little memory."""
    present = np.sort(np.concatenate([np.empty(0, np.uint64), *(hashes for _, hashes in _hashed(by, now))]))
    seen, lacking = set[str](), set[str]()
    for labels, hashes in _hashed(by, vanished):
        seen.update(labels.dictionary.to_pylist())
        lacking.update(labels.filter(~among(hashes, present)).cast(pa.string()).unique().to_pylist())
    return seen - lacking


def _rows(by: Partitioning, streams: Iterable[Stream]) -> Rows:
    rows: Rows = defaultdict(Counter)
    for labels, hashes in _hashed(by, streams):
        for (label, row), count in Counter(zip(labels.to_pylist(), hashes.tolist(), strict=True)).items():
            rows[label][row] += count
    return rows


def _hashed(by: Partitioning, streams: Iterable[Stream]) -> Iterator[tuple[pa.DictionaryArray, Hashes]]:
    for table in (table for stream in streams for table in stream.tables()):
        yield by.labels(table), row_hashes(table.drop_columns(by.columns))
