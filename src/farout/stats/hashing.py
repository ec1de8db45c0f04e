"""A 64-bit hash of each row, for matching rows across runs.

Records hold these hashes, so they must never change between releases. They tell rows apart by accident only:
tampering is found by SHA-256, elsewhere.
"""

from __future__ import annotations

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
_STEP = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(table: pa.Table) -> Hashes:
    """The same for equal rows, whatever the columns' order, widths and encodings. NULL adds nothing.

    Each is a sum over cells. `mix` them before adding rows up, or two rows could swap values unnoticed.
    """
    total = np.zeros(table.num_rows, np.uint64)
    for name, column in zip(table.column_names, table.columns, strict=True):
        salt = np.uint64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little"))
        start = 0
        for chunk in column.chunks:
            total[start : start + len(chunk)] += _salted(chunk, salt)
            start += len(chunk)
    return total


def identities(table: pa.Table) -> Hashes:
    """Equal for the same key, group or row in any run."""
    return row_hashes(as_text(table))


def fields_of(struct: pa.ChunkedArray) -> pa.Table:
    """A `key` or `group` column as a table."""
    return pa.table(struct.flatten(), [field.name for field in struct.type])


def as_text(table: pa.Table) -> pa.Table:
    """Each value as text, so that 5 still matches when its column has become decimal or text."""
    return pa.table([_text(column) for column in table.columns], table.column_names)


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        column = pc.add(column, pa.scalar(0, column.type))  # -0.0 joins 0.0
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # nested values and bytes have no text
        return pa.array(row_hashes(pa.table({"": column}))).cast(pa.string())
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(text, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
    return text


def _salted(array: pa.Array, salt: np.uint64) -> Hashes:
    if array.null_count == len(array):
        return np.zeros(len(array), np.uint64)
    if isinstance(array, pa.ExtensionArray):
        return _salted(array.storage, salt)
    if isinstance(array, pa.DictionaryArray):
        indices = array.indices.cast(pa.int64()).fill_null(-1) if array.null_count else array.indices
        return np.take(np.append(_salted(array.dictionary, salt), np.uint64(0)), np.asarray(indices, np.intp))
    if array.null_count:
        hashes, valid = np.zeros(len(array), np.uint64), array.is_valid()
        hashes[valid.to_numpy(zero_copy_only=False)] = _salted(_plain(array).filter(valid), salt)
        return hashes
    return mix(_words(_plain(array)) + salt)


def _plain(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return array.cast(pa.large_binary())
    if pa.types.is_map(kind):
        return array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    return array


def _words(array: pa.Array) -> Hashes:
    """One word for each value of an array that has no NULL."""
    kind = array.type
    if pa.types.is_floating(kind):
        values = array.to_numpy().astype(np.float64, copy=False)
        words: Hashes = np.where(np.isnan(values), np.nan, values).view(np.uint64)
        return words
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        whole = array.to_numpy(zero_copy_only=False)
        floats = whole.astype(np.float64)
        large = np.abs(floats) >= 2.0**53
        words = floats.view(np.uint64)
        words[large] = mix(whole[large].astype(np.uint64))
        return words
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        words = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_numpy().astype(np.uint64)
        per_tick = {"s": 10**9, "ms": 10**6, "us": 10**3}.get(getattr(kind, "unit", "ns"), 1)
        return words * np.uint64(per_tick)
    if pa.types.is_struct(kind):
        fields = pa.table(array.flatten(), [field.name for field in kind])
        return row_hashes(fields) if kind.num_fields else np.zeros(len(array), np.uint64)
    if pa.types.is_nested(kind):
        return _sequences(_salted(array.flatten(), _STEP), pc.list_value_length(array).to_numpy())
    if pa.types.is_interval(kind):
        array = array.view(pa.binary(kind.byte_width))
    binary = (_text(pa.chunked_array([array])).chunk(0) if pa.types.is_decimal(kind) else array).cast(
        pa.large_binary()
    )
    offsets = np.frombuffer(binary.buffers()[1], np.int64, len(binary) + 1, 8 * binary.offset)
    return _bytes(np.frombuffer(binary.buffers()[2] or b"", np.uint8), offsets)


def _bytes(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Hashes:
    """Each text is taken as a sequence of 8-byte words, of which the last is cut to length."""
    lengths = np.diff(offsets)
    counts = (lengths + 7) >> 3
    padded = np.concatenate([data[offsets[0] : offsets[-1]], np.zeros(8, np.uint8)])
    unaligned = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    ends = np.cumsum(counts)
    words = unaligned[
        np.repeat(offsets[:-1] - offsets[0] - 8 * (ends - counts), counts) + 8 * np.arange(ends[-1])
    ]
    words[ends[counts > 0] - 1] <<= (-lengths[counts > 0] % 8 * 8).astype(np.uint64)
    return _sequences(mix(words), counts) + lengths.astype(np.uint64)


def _sequences(items: Hashes, lengths: NDArray[np.int64]) -> Hashes:
    ends = np.cumsum(lengths)
    place = np.arange(1, len(items) + 1) - np.repeat(ends - lengths, lengths)
    sums = np.append(np.uint64(0), np.cumsum(mix(items + place.astype(np.uint64) * _STEP)))
    hashes: Hashes = sums[ends] - sums[ends - lengths]
    return hashes


def mix(words: Hashes) -> Hashes:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    words ^= words >> np.uint64(31)
    return words


def positions_in(wanted: Hashes, among: Hashes) -> NDArray[np.int64]:
    """Where each of `wanted` is in `among`, or -1."""
    found: NDArray[np.int32] = pc.index_in(wanted, pa.array(among)).fill_null(-1).to_numpy()
    return found.astype(np.int64)
