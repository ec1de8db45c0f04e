"""Follow rows from one run to the next by their key: where they are now, and which have gone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout.engine.names import match_column
from farout.incremental.streams import Stream
from farout.schemas.table import Table
from farout.stats.arrays import Bools, Ints
from farout.stats.hashing import Hashes, identities
from farout.store.folder import table_files
from farout.store.history import folder_of
from farout.store.ledger import Version
from farout.store.partition_rows import value_range
from farout.store.partitions import Partitioning
from farout.store.record import Record


@dataclass(frozen=True)
class Key:
    columns: Sequence[str]

    @classmethod
    def of(cls, table: Table, schema: pa.Schema) -> Key | None:
        """Return None if the table has no key among the source's own columns."""
        names = [match_column(name, [*schema.names, *table.derived], "key") for name in table.key]
        return cls(list(dict.fromkeys(names))) if names and set(names) <= set(schema.names) else None

    def hashes(self, table: pa.Table) -> Hashes:
        """Hash each row's key, whatever its type. A key that is all NULL gives 0, and names no row."""
        if not set(self.columns) <= set(table.column_names):
            return np.zeros(table.num_rows, np.uint64)
        return identities(table.select(self.columns))


@dataclass(frozen=True)
class KeyIndex:
    """The keys of some rows, with each row's partition."""

    key: Key
    hashes: Hashes
    """Sorted."""
    codes: Ints
    labels: list[str]
    ranges: dict[tuple[str, pa.DataType], tuple[int, int]]
    """The least and greatest value of each key column that holds whole numbers."""

    @classmethod
    def of(cls, key: Key, by: Partitioning, streams: Iterable[Stream]) -> KeyIndex:
        hashes, codes = [np.empty(0, np.uint64)], [np.empty(0, np.int32)]
        numbers, ends = dict[str, int](), defaultdict[tuple[str, pa.DataType], list[int]](list)
        for table in (table for stream in streams for table in stream.tables([*key.columns, *by.columns])):
            own, coded = key.hashes(table), by.labels(table)
            renumber = [numbers.setdefault(label, len(numbers)) for label in coded.dictionary.to_pylist()]
            hashes.append(own[own != 0])
            codes.append(np.array(renumber, np.int32)[coded.indices.to_numpy()][own != 0])
            for name in set(key.columns) & set(table.column_names):
                if pa.types.is_signed_integer(table[name].type) and not table[name].null_count:
                    ends[name, table[name].type] += [
                        table[name].to_numpy().min(),
                        table[name].to_numpy().max(),
                    ]
                else:
                    ends[name, pa.null()] = []
        ranges = {
            each: (min(own), max(own)) for each, own in ends.items() if (each[0], pa.null()) not in ends
        }
        order = np.argsort(every := np.concatenate(hashes))
        return cls(key, every[order], np.concatenate(codes)[order], list(numbers), ranges)

    def has(self, table: pa.Table) -> Bools:
        return among(self.key.hashes(table), self.hashes)

    def holders(self, record: Record, versions: Iterable[Version]) -> set[str]:
        """Return the partitions whose version among these has one of the keys in its treated table."""
        by_run = defaultdict[str, list[Version]](list)
        for version in versions:
            by_run[version.run_id].append(version)
        found: set[str] = set()
        for own in by_run.values() if len(self.hashes) else ():
            by, labels = Partitioning.of(own[0].by), {version.label for version in own}
            for table in self._candidates(folder_of(record, own[0].entry), by.columns):
                if (matches := self.has(table)).any():
                    found |= labels.intersection(by.labels(table).filter(matches).to_pylist())
        return found

    def _candidates(self, folder: Path, more: Sequence[str]) -> Iterator[pa.Table]:
        """Yield the row groups whose statistics do not rule out every key."""
        for path in table_files(folder, "treated"):
            with pq.ParquetFile(path) as file:
                if set(self.key.columns) <= set(file.schema_arrow.names):
                    for group in range(file.num_row_groups):
                        if self._overlaps(file, group):
                            yield file.read_row_group(group, list(dict.fromkeys([*self.key.columns, *more])))

    def _overlaps(self, file: pq.ParquetFile, group: int) -> bool:
        for (name, _), (least, greatest) in self.ranges.items():
            ends = value_range(file, group, name)
            if (
                ends
                and pa.types.is_integer(ends.type)
                and (ends[0].as_py() > greatest or ends[1].as_py() < least)
            ):
                return False
        return True


@dataclass(frozen=True)
class Departures:
    """The rows that some partitions had, and no longer have."""

    lost: Counter[str] = field(default_factory=Counter)
    """By partition, the rows that are now in none."""
    moved: Counter[str] = field(default_factory=Counter)
    before: Counter[str] = field(default_factory=Counter)
    """By partition, all the rows that it had."""
    links: set[tuple[str, str]] = field(default_factory=set)
    """Each pair of partitions that a row has moved between."""


def departures(now: KeyIndex, by: Partitioning, before: Iterable[Stream]) -> Departures:
    """Compare partitions as they were with the rows that they have now."""
    old, found = KeyIndex.of(now.key, by, before), Departures()
    code_now = {label: code for code, label in enumerate(now.labels)}
    same_code = np.array([code_now.get(label, -1) for label in old.labels], np.int64)[old.codes]
    stayed = among(_placed(old.hashes, same_code), np.sort(_placed(now.hashes, now.codes)))
    # Where several partitions had a key, one row replaces them all, and the others are lost.
    repeated = np.diff(old.hashes, prepend=np.uint64(0)) == 0
    repeated[:-1] |= repeated[1:].copy()
    present = among(old.hashes, now.hashes)
    moved = present & ~stayed
    lost, every = ~present | (moved & repeated), np.ones(len(moved), bool)
    for counter, chosen in ((found.lost, lost), (found.moved, moved & ~repeated), (found.before, every)):
        counts = np.bincount(old.codes[chosen]).tolist()
        counter.update({label: count for label, count in zip(old.labels, counts, strict=False) if count})
    pairs = np.column_stack([old.codes[moved], now.codes[np.searchsorted(now.hashes, old.hashes[moved])]])
    found.links.update((old.labels[source], now.labels[to]) for source, to in np.unique(pairs, axis=0))
    return found


def among(hashes: Hashes, ordered: Hashes) -> Bools:
    """Return which hashes are in a sorted array."""
    if not len(ordered):
        return np.zeros(len(hashes), bool)
    found: Bools = ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes
    return found


def _placed(hashes: Hashes, codes: Ints) -> Hashes:
    """Return a hash of each key together with its partition."""
    return hashes + codes.astype(np.uint64)
