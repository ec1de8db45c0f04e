"""Summarise a column of text by the shapes of its cells.

A shape is a cell with every digit turned into 9, except a leading zero or one that ends a fraction.
A million numbers have a handful of shapes, so every cell is examined while Python sees only those few.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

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
    counts: Ints
    """The number of cells of each shape."""
    converted: dict[object, pa.Array] = field(default_factory=dict)
    """A cache of the cells' values, by the parser that gave them."""

    @classmethod
    def of(cls, written: pa.Array) -> Cells:
        text, (shapes, codes) = written, _shapes(written)
        if pc.utf8_trim_whitespace(shapes) != shapes:
            text = pc.utf8_trim_whitespace(written)
            shapes, codes = _shapes(text)
        counts = np.bincount(codes, minlength=len(shapes)) if len(shapes) != 1 else np.array([len(codes)])
        return cls(written, text, shapes, codes, counts)

    def like(self, pattern: str) -> Bools:
        """Tell which shapes match a regular expression, in the syntax that Python and Arrow share."""
        # Arrow compiles the pattern on every call, which takes longer than Python does over a few shapes.
        if len(self.shapes) <= _FEW_SHAPES:
            search = re.compile(pattern, re.ASCII).search
            return np.array([search(shape) is not None for shape in self.shapes.to_pylist()], bool)
        return as_mask(pc.match_substring_regex(self.shapes, pattern))

    def only(self, shapes: Bools) -> pa.Array:
        """Return the text of the cells that have one of the chosen shapes, and null in the others."""
        return self.text if shapes.all() else pc.if_else(shapes[self.codes], self.text, None)


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Bools:
    """Convert Arrow booleans to NumPy's, with False for null."""
    return np.array(flags.fill_null(False))


def empty_as_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _shapes(text: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct shapes, and each cell's index among them."""
    validity, offsets, data = text.buffers()
    if data is not None and data.size and len(text):
        original = np.frombuffer(data, np.uint8)
        masked = (original - np.uint8(ord("0")) < 9).view(np.uint8)
        np.maximum(original, np.multiply(masked, ord("9"), out=masked), out=masked)
        bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset).astype(np.intp)
        first = bounds[:-1]
        if (signed := (leading := original.take(first, mode="clip")) == ord("-")).any():
            leading = original.take(first := first + signed, mode="clip")
        masked.put(first.compress(leading == ord("0")), ord("0"), mode="clip")
        if ((original | np.uint8(2)) == ord(".")).any():  # a point or a comma
            last = bounds[1:] - 1
            masked.put(last.compress(original.take(last, mode="clip") == ord("0")), ord("0"), mode="clip")
        text = pa.Array.from_buffers(
            pa.string(), len(text), [validity, offsets, pa.py_buffer(masked)], offset=text.offset
        )
        # Times and ids mostly have one shape, which is far quicker to confirm than to find by hashing.
        width, cells = bounds[1] - bounds[0], masked[bounds[0] : bounds[-1]]
        if (
            width
            and not text.null_count
            and np.array_equal(cells[width:], cells[:-width])
            and (np.diff(bounds) == width).all()
        ):
            return text[:1], np.zeros(len(text), np.int32)
    coded = pc.dictionary_encode(text, null_encoding="encode")
    return coded.dictionary.fill_null(""), coded.indices.to_numpy()
