"""Tell a partition whose rows were given another date from one that has aged out of the source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from farout.context import RunContext
from farout.engine.snapshot import Piece, Snapshot
from farout.incremental.partitioning import Partitions
from farout.stats.arrays import Ints
from farout.stats.hashing import Hashes, row_hashes
from farout.store.folder import RunFolder
from farout.store.partitions import in_order, labels

_BY_CHANCE = 0.001
_IN_BULK = 0.1
"""Where a larger share of rows repeat, they may do so together, as in daily copies of a list."""


def moved_partitions(
    run: RunContext, snapshot: Snapshot, partitions: Partitions, due: Collection[str]
) -> set[str]:
    """Those that have just vanished, and whose every row has turned up in one that is `due`."""
    moved = set(partitions.just_vanished)
    if not (moved and snapshot.rows):
        return set()
    present, rows = _hashes(run, snapshot, partitions.column), defaultdict[str, list[Hashes]](list)
    for label, hashes in _cleaned(partitions, moved):
        rows[label].append(hashes)
        if (present.take(np.searchsorted(present, hashes), mode="clip") != hashes).any():
            moved.discard(label)
    key = [name.casefold() for name in run.job.table.key]
    if not moved or (key and partitions.column.casefold() not in key):
        return moved
    return _without_a_key(run, partitions, due, present, {own: np.concatenate(rows[own]) for own in moved})


def _without_a_key(
    run: RunContext, partitions: Partitions, due: Collection[str], present: Hashes, rows: dict[str, Hashes]
) -> set[str]:
    """An equal row may have been there before, or be a new one. In doubt, what was published stays."""
    distinct = np.unique(np.concatenate(list(rows.values())))

    def counts(hashes: Hashes) -> Ints:
        own = np.searchsorted(distinct, hashes[np.isin(hashes, distinct)])
        return np.bincount(own, minlength=len(distinct))

    gained, moved = counts(present), set()
    for _, hashes in _cleaned(partitions, partitions.folders.keys() & due):
        gained -= counts(hashes)
    # Only partitions from before all those in the source can have aged out.
    first = next(iter(partitions.digests))
    oldest = {label for label in rows if in_order([label, first])[0] == label}
    repeating = 1.0
    if oldest and len(partitions.digests) > 1:  # one partition cannot show whether the next repeats it
        repeating = _share_repeating(_hashes(run, partitions.whole, partitions.column))
    for label in in_order(rows):
        needed = counts(rows[label])
        chance = repeating if repeating > _IN_BULK else repeating ** np.count_nonzero(needed)
        by_chance = label in oldest and chance > _BY_CHANCE
        if not by_chance and (gained >= needed)[needed > 0].all():
            gained -= needed
            moved.add(label)
    return moved


def _share_repeating(hashes: Hashes) -> float:
    """The chance that a row has an equal, by Laplace's rule of succession."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() + 1) / (len(hashes) + 2)


def _cleaned(partitions: Partitions, wanted: set[str]) -> Iterator[tuple[str, Hashes]]:
    """The source's rows as earlier runs found them, for as long as their partition stays `wanted`."""
    by_folder = defaultdict[Path, set[str]](set)
    for label in wanted:
        by_folder[partitions.folders[label]].add(label)
    for path, held in by_folder.items():
        folder = RunFolder(path)
        for rows in folder.stretches():
            if not (held := held & wanted):
                break
            coded = labels(folder.source(rows, [partitions.column])[0], partitions.every)
            names, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
            if (own := np.array([name in held for name in names])[codes]).any():
                hashes, codes = (
                    row_hashes(folder.source(rows[own]).drop_columns(partitions.column)),
                    codes[own],
                )
                yield from ((names[code], hashes[codes == code]) for code in np.unique(codes))


def _hashes(run: RunContext, snapshot: Snapshot, column: str) -> Hashes:
    """Of the rows without `column`, sorted."""
    return np.sort(np.concatenate(run.work.map(partial(_piece_hashes, snapshot, column), snapshot.pieces)))


def _piece_hashes(snapshot: Snapshot, column: str, piece: Piece) -> Hashes:
    return row_hashes(snapshot.read(piece).drop_columns(column))
