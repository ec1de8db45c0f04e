"""Summarise a column of text by the shapes of its cells.

A shape is a cell with every digit turned into 9, except a leading or a trailing zero. A million numbers
have a handful of shapes, so every cell of a file is examined while Python sees only those few.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.arrays import Bools, Ints

MISSING = (
    r"^(?i:|n/?a|n\.a\.?|#n/a|<na>|nan|nat|null|none|\\n|\(blank\)"
    "|[-.:?_/\N{EN DASH}\N{EM DASH}\N{HORIZONTAL ELLIPSIS}\N{MIDDLE DOT}]{1,5})$"
)
"""Marks that say only "no value" among numbers and dates. In a column of text they are kept."""

WITHHELD = (
    r"^(?i:\*{1,5}|x{1,3}|†|‡|: ?[a-z]{1,2}|\.[a-z]|\([a-z]{1,2}\)|\[[a-z]{1,3}\]|n\.? ?/?[dpr]\.?"
    r"|k\. ?a\.|bdl"
    r"|(?:[<>]=?|[≤≥]) ?(?:[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?(?: ?[a-zµ%/]{1,6})?|lo[dqr]|m?dl|rl))$"
)
"""Marks that also say why there is no number: suppressed, or beyond a detection limit, as in `<0.5`."""

_FEW_SHAPES = 200


@dataclass(frozen=True)
class Cells:
    written: pa.Array
    text: pa.Array
    """`written` without the spaces around it."""
    shapes: pa.Array
    """The distinct shapes. A null's shape is the empty string."""
    codes: Ints
    """Each cell's index in `shapes`."""
    converted: dict[object, pa.Array] = field(default_factory=dict)
    """A cache of the cells' values, by the parser that gave them."""

    @classmethod
    def of(cls, written: pa.Array) -> Cells:
        text, coded = written, _shapes(written)
        if pc.utf8_trim_whitespace(coded.dictionary) != coded.dictionary:
            text = pc.utf8_trim_whitespace(written)
            coded = _shapes(text)
        return cls(written, text, coded.dictionary.fill_null(""), coded.indices.to_numpy())

    @cached_property
    def shape_list(self) -> list[str]:
        return list(self.shapes.to_pylist())

    @cached_property
    def counts(self) -> Ints:
        """The number of cells of each shape."""
        return np.bincount(self.codes, minlength=len(self.shapes))

    def like(self, pattern: str) -> Bools:
        """Tell which shapes match a regular expression, in the syntax that Python and Arrow share."""
        # Arrow compiles the pattern on every call, which takes longer than Python does over a few shapes.
        if len(self.shapes) <= _FEW_SHAPES:
            search = re.compile(pattern, re.ASCII).search
            return np.array([search(shape) is not None for shape in self.shape_list], bool)
        return as_mask(pc.match_substring_regex(self.shapes, pattern))

    def only(self, shapes: Bools) -> pa.Array:
        """Return the text of the cells that have one of the chosen shapes, and null in the others."""
        return self.text if shapes.all() else pc.if_else(shapes[self.codes], self.text, None)


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Bools:
    """Convert Arrow booleans to NumPy's, with False for null."""
    return np.array(flags.fill_null(False))


def empty_as_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _shapes(text: pa.Array) -> pa.DictionaryArray:
    validity, offsets, data = text.buffers()
    if data is not None and data.size and len(text):
        original = np.frombuffer(data, np.uint8)
        masked = (original - np.uint8(ord("0")) < 9).view(np.uint8)
        np.maximum(original, np.multiply(masked, ord("9"), out=masked), out=masked)
        bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset).astype(np.intp)
        first = bounds[:-1]
        if (signed := original.take(first, mode="clip") == ord("-")).any():
            first = first + signed
        for ends in (first, bounds[1:] - 1):
            masked.put(ends.compress(original.take(ends, mode="clip") == ord("0")), ord("0"), mode="clip")
        buffers = [validity, offsets, pa.py_buffer(masked)]
        text = pa.Array.from_buffers(pa.string(), len(text), buffers, offset=text.offset)
    return pc.dictionary_encode(text, null_encoding="encode")
