"""Turn the key columns of every piece into ranks among the whole table's distinct values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from operator import iadd

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.workspace import PerPiece, Workspace
from farout.errors import InputError
from farout.stats.arrays import Bools, Ints

MAX_GROUPS = 10_000_000

Dictionaries = tuple[pa.Array, ...]
Ranks = list[tuple[PerPiece[Ints], Ints]]
"""For each key of one piece: where its codes are stored, and what each code adds to the folded key."""


@dataclass(frozen=True)
class RankedKey:
    """One key column, or several that have been joined."""

    store: PerPiece[Ints]
    values: list[pa.Array]
    """By column, the distinct values: ascending, with NULL last."""
    ranks: list[Ints]
    """By piece, the rank of each of its codes."""

    def __len__(self) -> int:
        return len(self.values[0])


@dataclass(frozen=True)
class KeyCodes:
    """The key columns of every piece, as codes into dictionaries of that piece."""

    names: Sequence[str]
    codes: list[PerPiece[Ints]]
    valid: PerPiece[Bools | None]

    @classmethod
    def empty(cls, work: Workspace, names: Sequence[str], valid: PerPiece[Bools | None]) -> KeyCodes:
        return cls(names, [PerPiece(work) for _ in names], valid)

    def encode(self, index: int, keys: pa.Table) -> Dictionaries:
        """Store one piece's codes, and return its dictionaries."""
        return tuple(_store(c, index, column) for c, column in zip(self.codes, keys.columns, strict=True))

    def ranked(self, dictionaries: Sequence[Dictionaries]) -> list[RankedKey]:
        """Rank the values of each key column, from what `encode` returned for each piece."""
        return list(map(_ranked, self.codes, zip(*dictionaries, strict=True)))


def joined(work: Workspace, first: RankedKey, second: RankedKey, valid: PerPiece[Bools | None]) -> RankedKey:
    """Join two keys into one, which has only the pairs of values that occur."""
    store = PerPiece[Ints](work)
    pieces = list(enumerate(ranks_by_piece([first, second])))
    key = _ranked(store, work.map(partial(_join_piece, valid, store), pieces))
    pairs = key.values[0].fill_null(0).to_numpy()
    return RankedKey(store, values_at([first, second], pairs), key.ranks)


def ranks_by_piece(keys: Sequence[RankedKey]) -> list[Ranks]:
    sizes = [len(key) for key in keys]
    kind = np.uint32 if prod(sizes) < 1 << 32 else np.uint64
    weights = [kind(prod(sizes[i + 1 :])) for i in range(len(keys))]
    return [
        [(key.store, key.ranks[index] * weight) for key, weight in zip(keys, weights, strict=True)]
        for index in range(len(keys[0].ranks))
    ]


def folded(valid: PerPiece[Bools | None], index: int, ranks: Ranks, invalid: int, *, last: bool) -> Ints:
    """Return one integer per row that sorts as its keys do. The `last` call frees the codes."""
    total: Ints = reduce(
        iadd, (rank.take(store.pop(index) if last else store[index], mode="wrap") for store, rank in ranks)
    )
    if (counted := valid[index]) is not None:
        total[~counted] = invalid
    return total


def values_at(keys: Sequence[RankedKey], numbers: Ints) -> list[pa.Array]:
    """Return the key columns that some folded keys stand for."""
    digits = np.unravel_index(numbers, [len(key) for key in keys])
    return [column.take(ranks) for key, ranks in zip(keys, digits, strict=True) for column in key.values]


def coded(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Encode a column as codes into a dictionary whose last entry is NULL."""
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


def _store(store: PerPiece[Ints], index: int, column: pa.ChunkedArray) -> pa.Array:
    codes, dictionary = coded(column)
    narrow = codes.astype(np.min_scalar_type(len(dictionary)))
    store.put(index, narrow, narrow.nbytes)
    return dictionary


def _join_piece(valid: PerPiece[Bools | None], store: PerPiece[Ints], piece: tuple[int, Ranks]) -> pa.Array:
    return _store(store, piece[0], pa.chunked_array([folded(valid, *piece, 0, last=True)]))


def _ranked(store: PerPiece[Ints], dictionaries: Sequence[pa.Array]) -> RankedKey:
    if (
        len({dictionary.type for dictionary in dictionaries}) > 1
    ):  # Parquet's dictionaries of large text are not large
        dictionaries = [dictionary.cast(pa.large_string()) for dictionary in dictionaries]
    merged = pa.chunked_array(dictionaries).dictionary_encode(null_encoding="encode")
    distinct = merged.chunk(merged.num_chunks - 1).dictionary
    if len(distinct) - 1 > MAX_GROUPS:
        raise InputError(f"`group_by` gives over {MAX_GROUPS:,} groups. Group by fewer or coarser columns.")
    order = pc.sort_indices(distinct).to_numpy()
    rank = np.empty(len(order), np.uint32)
    rank[order] = np.arange(len(order))
    return RankedKey(
        store, [distinct.take(order)], [rank.take(chunk.indices.to_numpy()) for chunk in merged.chunks]
    )
