"""A column of text, summed up by the shapes of its cells.

A shape is a cell with every digit turned into 9, except a leading zero. A million numbers have a handful
of shapes, so every cell of a file is examined while Python sees only those few.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--"))
MISSING |= {".", "?", "\N{EN DASH}", "\N{EM DASH}"}
"""What stands for no value among numbers and dates, in lower case. In a column of text these stay."""

FAULTS = NO_NUMBER, TOO_LONG, NO_DATE = (
    "is not a number",
    "has more digits than a float holds",
    "is not a date",
)
"""Why a cell was not read. A reject's reason is its column's name and one of these."""

_FEW_SHAPES = 200


@dataclass(frozen=True)
class Cells:
    written: pa.Array
    text: pa.Array
    """`written` without the spaces around it."""
    shapes: pa.Array
    """The distinct shapes. A null's shape is the empty string."""
    codes: np.ndarray
    """Each cell's place in `shapes`."""
    readings: dict[object, pa.Array] = field(default_factory=dict)
    """The values that the tally has had to work out, by how they were read."""

    @classmethod
    def of(cls, written: pa.Array) -> Cells:
        text, coded = written, _shapes(written)
        if pc.utf8_trim_whitespace(coded.dictionary) != coded.dictionary:
            text = pc.utf8_trim_whitespace(written)
            coded = _shapes(text)
        return cls(written, text, coded.dictionary.fill_null(""), coded.indices.to_numpy())

    @cached_property
    def listed(self) -> list[str]:
        return list(self.shapes.to_pylist())

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.shapes))

    def like(self, pattern: str) -> np.ndarray:
        """Which shapes match a regular expression."""
        # Arrow compiles the pattern on every call, which takes longer than Python does over a few shapes.
        if len(self.shapes) <= _FEW_SHAPES:
            search = re.compile(pattern, re.ASCII).search
            return np.array([search(shape) is not None for shape in self.listed], bool)
        return _mask(pc.match_substring_regex(self.shapes, pattern))

    def among(self, words: Collection[str]) -> np.ndarray:
        """Which shapes are one of the lower-case words, in any letter case."""
        if len(self.shapes) <= _FEW_SHAPES:
            return np.array([shape.lower() in words for shape in self.listed], bool)
        return _mask(pc.is_in(pc.ascii_lower(self.shapes), pa.array(sorted(words), pa.string())))

    def only(self, shapes: np.ndarray) -> pa.Array:
        """The text of the cells that have one of the chosen shapes, and null in the others."""
        return self.text if shapes.all() else pc.if_else(shapes[self.codes], self.text, None)


def _mask(flags: pa.Array) -> np.ndarray:
    return np.asarray(flags.to_numpy(zero_copy_only=False))


def _shapes(text: pa.Array) -> pa.DictionaryArray:
    validity, offsets, data = text.buffers()
    if data is not None and data.size and len(text):
        original = np.frombuffer(data, np.uint8)
        masked = (original - np.uint8(ord("0")) < 9).view(np.uint8)
        np.maximum(original, np.multiply(masked, ord("9"), out=masked), out=masked)
        first = np.frombuffer(offsets, np.int32, len(text), 4 * text.offset).astype(np.intp)
        leading = original.take(first, mode="clip")
        if (signed := leading == ord("-")).any():
            leading = original.take(first := first + signed, mode="clip")
        masked.put(first.compress(leading == ord("0")), ord("0"), mode="clip")
        buffers = [validity, offsets, pa.py_buffer(masked)]
        text = pa.Array.from_buffers(pa.string(), len(text), buffers, offset=text.offset)
    return pc.dictionary_encode(text, null_encoding="encode")
