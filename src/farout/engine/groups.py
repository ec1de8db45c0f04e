"""Number the groups once, in key order, and give each row its place in group order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from farout.engine.keys import (
    Dictionaries,
    KeyCodes,
    Ranks,
    coded,
    folded,
    joined,
    ranks_by_piece,
    values_at,
)
from farout.engine.workspace import PerPiece, Workspace
from farout.stats.arrays import Bools, Ints

_DENSE = 1 << 22
"""Up to this many combinations of keys, a table of them all is quicker than a search for those that occur."""
_SHARE_PIECES = 64

Share = list[tuple[int, Ranks]]
"""Pieces that one worker takes in turn, with their indices."""


@dataclass(frozen=True)
class Groups:
    keys: pa.Table
    """One row per group, ascending, with NULL last."""
    sizes: Ints

    @classmethod
    def single(cls, rows: int) -> Groups:
        return cls(pa.table({}), np.array([rows]))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def coarser(self, depth: int) -> tuple[Groups, Ints]:
        """Return the groups of the first `depth` keys, and each group's number among them."""
        if depth == 0:
            return Groups.single(int(self.sizes.sum())), np.zeros(len(self), np.int64)
        keys = self.keys.select(range(depth))
        first = np.logical_or.reduce([_run_starts(coded(column)[0]) for column in keys.columns])
        starts = np.flatnonzero(first)
        return Groups(keys.take(starts), np.add.reduceat(self.sizes, starts)), np.cumsum(first) - 1


@dataclass(frozen=True)
class Membership:
    """Where each row belongs. Rows that are not valid count as group 0, and their slots come last."""

    number: PerPiece[Ints]
    slot: PerPiece[Ints]
    """The row's position when the rows are in group order."""


def number_groups(
    work: Workspace, encoded: KeyCodes, dictionaries: list[Dictionaries]
) -> tuple[Groups, Membership]:
    """Number the groups, and place each row. `dictionaries`, from `encoded.encode`, is emptied to free it."""
    keys, membership = encoded.ranked(dictionaries), Membership(PerPiece(work), PerPiece(work))
    dictionaries.clear()
    stores = [key.store for key in keys]
    while len(keys) > 1 and prod(map(len, keys)) > _DENSE:
        keys[:2] = [joined(work, keys[0], keys[1], encoded.valid)]
        stores.append(keys[0].store)
    invalid = prod(map(len, keys))  # rows that are not valid come last
    shares = _shares(work, list(enumerate(ranks_by_piece(keys))), invalid)
    counts = np.array(work.map(partial(_count, encoded.valid, invalid), shares))
    codes = np.flatnonzero(counts[:, :-1].any(axis=0))
    if not len(codes):
        codes = np.array([invalid - 1])  # with no valid row, one empty group keeps group numbers in range
    counts = counts[:, np.append(codes, invalid)]
    ends = np.cumsum(counts.T).reshape(-1, len(shares)).T
    starts = (ends - counts).astype(np.uint32 if ends[-1, -1] < 1 << 32 else np.uint64)
    work.map(
        partial(_place, encoded.valid, membership, invalid, codes), list(zip(shares, starts, strict=True))
    )
    for store in stores:
        store.clear()
    table = pa.table(values_at(keys, codes), names=list(encoded.names))
    return Groups(table, counts[:, :-1].sum(axis=0)), membership


def _shares(work: Workspace, pieces: Share, codes: int) -> list[Share]:
    """Split the pieces among the threads, or more finely for a cluster. Each share needs a table of codes."""
    wanted = work.threads * -(-len(pieces) // (_SHARE_PIECES * work.threads))
    shares = max(min(wanted, len(pieces), work.worker_bytes * work.threads // (32 * codes)), 1)
    return [pieces[len(pieces) * i // shares : len(pieces) * (i + 1) // shares] for i in range(shares)]


def _count(valid: PerPiece[Bools | None], invalid: int, share: Share) -> Ints:
    counts = np.zeros(invalid + 1, np.int64)
    for index, ranks in share:
        np.add.at(counts, folded(valid, index, ranks, invalid, last=False), 1)
    return counts


def _place(
    valid: PerPiece[Bools | None], membership: Membership, invalid: int, codes: Ints, task: tuple[Share, Ints]
) -> None:
    """Store each row's group and slot. The task has the slot of the share's first row in each group."""
    share, cursor = task[0], task[1].copy()
    number_of = np.full(invalid + 1, len(codes), np.min_scalar_type(len(codes)))
    number_of[codes] = np.arange(len(codes))
    for index, ranks in share:
        group = number_of.take(folded(valid, index, ranks, invalid, last=True), mode="wrap")
        slot = _slots(group, cursor)
        group[group == len(codes)] = 0
        membership.number.put(index, group, group.nbytes)
        membership.slot.put(index, slot, slot.nbytes)


def _slots(group: Ints, cursor: Ints) -> Ints:
    """Give each row, in turn, the next free slot of its group. `cursor` has those, and moves on."""
    # Sorting the groups with each position in their low bits is several times quicker than argsort, and
    # twice as quick again while both fit in 32 bits.
    spare = 32 - len(cursor).bit_length()
    kind: Any
    kind, bits = (np.uint32, min(spare, 18)) if spare >= 14 else (np.uint64, 18)
    slot, positions = (
        np.empty(len(group), cursor.dtype),
        np.arange(min(1 << bits, len(group)), dtype=np.uint32),
    )
    for first in range(0, len(group), 1 << bits):
        rows = slice(first, first + (1 << bits))
        packed = group[rows].astype(kind) << kind(bits)
        packed |= (at := positions[: len(packed)])
        packed.sort()
        ordered = packed >> kind(bits)
        starts = np.flatnonzero(_run_starts(ordered))
        present, sizes = ordered[starts].astype(np.intp), np.diff(starts, append=len(ordered))
        free = cursor.take(present)
        cursor[present] = free + sizes.astype(cursor.dtype)
        slots = np.repeat(free - starts.astype(cursor.dtype), sizes) + at  # unsigned, so it wraps back
        slot[rows][(packed & kind((1 << bits) - 1)).astype(np.intp)] = slots
    return slot


def _run_starts(codes: Ints) -> Bools:
    return np.concatenate([[True], codes[1:] != codes[:-1]])[: len(codes)]
