"""In a table with no key, tell a partition whose rows were given another date from one that has aged out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from farout.incremental.keys import Departures
from farout.incremental.streams import Stream
from farout.stats.hashing import row_hashes
from farout.store.partitions import Partitioning, in_order

Rows = dict[str, Counter[int]]
"""By partition, how often each row occurs. A row is a hash of all its values but the partition column's."""


def moved_partitions(
    by: Partitioning,
    vanished: Iterable[Stream],
    now: Iterable[Stream],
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
    if not (wanted := _rows(by, vanished)):
        return found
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


def _rows(by: Partitioning, streams: Iterable[Stream]) -> Rows:
    rows: Rows = defaultdict(Counter)
    for table in (table for stream in streams for table in stream.tables()):
        hashes = row_hashes(table.drop_columns(by.columns)).tolist()
        for (label, row), count in Counter(zip(by.labels(table).to_pylist(), hashes, strict=True)).items():
            rows[label][row] += count
    return rows
