"""Number the groups once, in key order, and give each row its place in group order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.snapshot import Piece
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.stats.arrays import Bools, Ints, spans

MAX_GROUPS = 10_000_000
_DENSE = 1 << 22
GROUP, SLOT = "group", "slot"
"""Stored per piece: each row's group number, and its position when the rows are in group order."""

Dictionaries = tuple[pa.Array, ...]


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
        """The groups of the first `depth` keys, and each group's number among them."""
        if depth == 0:
            return Groups.single(int(self.sizes.sum())), np.zeros(len(self), np.int64)
        keys = self.keys.select(range(depth))
        first = np.logical_or.reduce([_run_starts(_coded(column)[0]) for column in keys.columns])
        starts = np.flatnonzero(first)
        return Groups(keys.take(starts), np.add.reduceat(self.sizes, starts)), np.cumsum(first) - 1


def code_keys(work: Workspace, piece: Piece, keys: pa.Table, valid: Bools | None) -> Dictionaries:
    """Store a piece's key columns as codes, for `number_groups`."""
    codes, dictionaries = zip(*map(_coded, keys.columns), strict=True)
    for i, (own, dictionary) in enumerate(zip(codes, dictionaries, strict=True)):
        narrow = own.astype(np.min_scalar_type(len(dictionary)))
        work.put((f"key{i}", piece.index), narrow, narrow.nbytes)
    work.put(("counted", piece.index), valid, 0 if valid is None else valid.nbytes)
    return tuple(dictionaries)


def number_groups(work: Workspace, coded: list[Dictionaries], names: Sequence[str]) -> Groups:
    """`coded` has what `code_keys` gave for each piece. It is emptied, since it may be large."""
    pieces = range(len(coded))
    values, ranks = zip(*map(_rank, zip(*coded, strict=True)), strict=True)
    coded.clear()
    digits = np.zeros((1, 0), np.int64)  # per group so far, the rank of each key so far
    while (done := digits.shape[1]) < len(names):
        # Keys are folded into one integer, as many at a time as 62 bits hold.
        shape = [len(digits), len(values[done])]
        for column in values[done + 1 :]:
            if prod(shape) * len(column) >= 1 << 62:
                break
            shape.append(len(column))
        upto = done + len(shape) - 1
        tasks = [(index, [rank[index] for rank in ranks[done:upto]]) for index in pieces]
        tallies = work.map(partial(_tally, work, done, shape), tasks)
        codes, sizes = _merge(work, tallies, prod(shape), GROUP if upto == len(names) else f"{GROUP}{upto}")
        earlier, *new = np.unravel_index(codes, shape)
        digits = np.column_stack([digits[earlier], *new])
    for name in ("counted", "order", "tally", *(f"key{i}" for i in range(len(names)))):
        work.discard(name)
    keys = [column.take(digits[:, i]) for i, column in enumerate(values)]
    return Groups(pa.table(keys, names=list(names)), sizes)


def _coded(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Codes into a dictionary whose last entry is NULL."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if pa.types.is_floating(column.type):
        column = pc.add(column.cast(pa.float64()), 0.0)  # -0.0 joins 0.0
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        column = column.cast(pa.decimal128(column.type.precision, column.type.scale))
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    array = column.chunk(0) if column.num_chunks == 1 else column.unify_dictionaries().combine_chunks()
    dictionary, indices = array.dictionary, array.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(dictionary))
    return indices.to_numpy(), pa.concat_arrays([dictionary, pa.nulls(1, dictionary.type)])


def _rank(dictionaries: Sequence[pa.Array]) -> tuple[pa.Array, list[Ints]]:
    """One key's distinct values in order, and the rank of each entry of each piece's dictionary."""
    merged = pa.chunked_array(dictionaries).dictionary_encode(null_encoding="encode")
    distinct = merged.chunk(merged.num_chunks - 1).dictionary
    _check_count(len(distinct) - 1)
    order = pc.sort_indices(distinct).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return distinct.take(order), [rank.take(chunk.indices.to_numpy()) for chunk in merged.chunks]


def _tally(work: Workspace, done: int, shape: list[int], task: tuple[int, list[Ints]]) -> tuple[Ints, Ints]:
    """Sort a piece's rows by their folded keys; return the distinct ones and their counts."""
    index, ranks = task
    codes, valid = (
        [work.take((f"key{done + i}", index)) for i in range(len(ranks))],
        work.get(("counted", index)),
    )
    kind: Any = np.uint32 if prod(shape) < 1 << 32 else np.int64
    folded = np.zeros(len(codes[0]), kind)
    if done:
        folded += work.get((f"{GROUP}{done}", index)).astype(kind) * kind(prod(shape[1:]))
    for i, rank in enumerate(ranks):
        folded += (rank.astype(kind) * kind(prod(shape[i + 2 :]))).take(codes[i], mode="wrap")
    if valid is not None:
        folded[~valid] = prod(shape)
    order, ordered = _stable_sort(folded, prod(shape))
    work.put(("order", index), order, order.nbytes)
    starts = np.flatnonzero(_run_starts(ordered))
    found, counts = ordered[starts].astype(kind), np.diff(starts, append=len(ordered)).astype(np.int32)
    return work.buffers.lasting("tally", found), work.buffers.lasting("tally", counts)


def _stable_sort(codes: Ints, largest: int) -> tuple[Ints, Ints]:
    bits = len(codes).bit_length()
    if largest.bit_length() + bits > 63:
        order = np.argsort(codes, kind="stable")
        return order.astype(np.int32), codes[order]
    # Sorting the codes with each position in their low bits is several times quicker than argsort.
    kind: Any = np.uint32 if largest.bit_length() + bits <= 32 else np.int64
    packed = codes.astype(kind, copy=False) << kind(bits)
    packed |= np.arange(len(codes), dtype=kind)
    packed.sort()
    return (packed & kind((1 << bits) - 1)).astype(np.int32), packed >> kind(bits)


def _merge(work: Workspace, tallies: list[tuple[Ints, Ints]], invalid: int, name: str) -> tuple[Ints, Ints]:
    """Join the pieces' tallies into the table's codes and sizes, and place each piece's rows."""
    dense = invalid <= _DENSE  # then a table of every code is quicker than a search
    if dense:
        present = np.zeros(invalid + 1, bool)
        for found, _ in tallies:
            present[found] = True
        codes = np.flatnonzero(present[:-1])
    else:
        codes = np.concatenate([found for found, _ in tallies])
        codes.sort()
        codes = codes[_run_starts(codes) & (codes != invalid)]
    if not len(codes):
        codes = np.array([invalid - 1])  # with no valid row, one empty group keeps group numbers in range
    _check_count(len(codes))
    slot_type = np.uint32 if sum(int(counts.sum()) for _, counts in tallies) < 1 << 32 else np.uint64
    seen = np.zeros(len(codes) + 1, np.int64)  # rows that are not valid come last
    number_of = np.searchsorted(codes, np.arange(invalid + 1)) if dense else codes
    tasks = []
    for index, (found, counts) in enumerate(tallies):
        numbers = number_of[found] if dense else np.searchsorted(codes, found)
        before = seen[numbers]
        own = (work.buffers.lasting("tally", a) for a in (numbers.astype(np.int32), before.astype(slot_type)))
        tasks.append((index, counts, *own))
        seen[numbers] = before + counts
    work.map(partial(_place, work, name, np.cumsum(seen) - seen), tasks)
    return codes.astype(np.int64), seen[:-1]


def _place(work: Workspace, name: str, offsets: Ints, task: tuple[int, Ints, Ints, Ints]) -> None:
    index, counts, numbers, before = task
    order = work.take(("order", index)).astype(np.intp)
    groups = len(offsets) - 1
    group, slot = np.empty(len(order), np.min_scalar_type(groups)), np.empty(len(order), before.dtype)
    group[order] = np.repeat((numbers % groups).astype(group.dtype), counts)
    slot[order] = spans(offsets[numbers] + before.astype(np.int64), counts).astype(slot.dtype)
    work.put((name, index), group, group.nbytes)
    work.put((SLOT, index), slot, slot.nbytes)


def _run_starts(codes: Ints) -> Bools:
    return np.concatenate([[True], codes[1:] != codes[:-1]])[: len(codes)]


def _check_count(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise InputError(f"`group_by` gives over {MAX_GROUPS:,} groups. Group by fewer or coarser columns.")
