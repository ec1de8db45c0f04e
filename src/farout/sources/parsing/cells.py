"""Summarise a column of text by the shapes of its cells.

A shape is a cell with every digit turned into 9, except a leading zero or one that ends a fraction.
A million numbers have a handful of shapes, so every cell is examined while Python sees only those few.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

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
    r"^(?i:\*{1,5}|x{1,3}|†|‡|: ?[a-z@]{1,3}|\.[a-z]|\([a-z]{1,2}\)|\[[a-z]{1,3}\]|n\.? ?/?[dpr]\.?"
    r"|k\. ?a\.|bdl"
    r"|(?:[<>]=?|[≤≥]) ?(?:[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?(?: ?[a-zµ%/]{1,6})?|lo[dqr]|m?dl|rl))$"
)
"""Marks that also say why there is no number: suppressed, or beyond a detection limit, as in `<0.5`."""

FOOTNOTE = r"\*{1,3}|†|‡|\([pre]\)|\[(?:[pre]|note \d\d?)\]"
"""Marks after a number that plainly leave it as it is: provisional, revised, estimated, or see the note."""

MOST_MARKS = 20
_FEW_SHAPE_BYTES = 5_000


@dataclass(frozen=True)
class Cells:
    written: pa.Array
    text: pa.Array
    """`written` without the spaces around it, and without a footnote mark after a digit."""
    shapes: pa.Array
    """The distinct shapes. A null's shape is the empty string."""
    codes: Ints
    """Each cell's index in `shapes`."""
    counts: Ints
    """The number of cells of each shape."""
    footnotes: Counter[str]
    """How often each footnote mark was dropped."""
    converted: dict[object, Any] = field(default_factory=dict)
    """A cache of what has been parsed from the cells, by the parser."""

    @classmethod
    def of(cls, written: pa.Array, footnote: str = FOOTNOTE) -> Cells:
        cells = cls._of_text(written, written)
        if pc.utf8_trim_whitespace(cells.shapes) != cells.shapes:
            cells = cls._of_text(written, pc.utf8_trim_whitespace(written))
        if (marked := cells.like(rf"\d ?(?:{footnote})$")).any():
            parts = pc.extract_regex(cells.only(marked), rf"^(?P<value>.*?\d) ?(?P<mark>{footnote})$")
            value, mark = parts.flatten()
            cells = cls._of_text(written, pc.coalesce(value, cells.text))
            cells.footnotes.update(count_values(pc.utf8_ltrim_whitespace(mark)))
        return cells

    @classmethod
    def _of_text(cls, written: pa.Array, text: pa.Array) -> Cells:
        shapes, codes = _shapes(text)
        counts = np.bincount(codes, minlength=len(shapes)) if len(shapes) != 1 else np.array([len(codes)])
        return cls(written, text, shapes, codes, counts, Counter())

    @cached_property
    def listed(self) -> list[str]:
        """`shapes`, as Python strings."""
        return list(self.shapes.to_pylist())

    @cached_property
    def _shape_bytes(self) -> int:
        return int(self.shapes.get_total_buffer_size())

    def like(self, pattern: str) -> Bools:
        """Tell which shapes match a regular expression, in the syntax that Python and Arrow share."""
        # Arrow compiles the pattern on every call, which takes longer than Python does over a few shapes.
        if self._shape_bytes <= _FEW_SHAPE_BYTES:
            return np.fromiter(map(_matcher(pattern), self.listed), bool, len(self.listed))
        return as_mask(pc.match_substring_regex(self.shapes, pattern))

    def only(self, shapes: Bools) -> pa.Array:
        """Return the text of the filled cells that have one of the chosen shapes, and null in the others."""
        shapes = shapes & ~self.like("^$")
        if self.counts[~shapes].sum() == self.text.null_count:
            return self.text
        chosen = np.zeros(self.text.offset + len(self.text), bool)
        chosen[self.text.offset :] = shapes.take(self.codes)
        buffers = [pa.py_buffer(np.packbits(chosen, bitorder="little")), *self.text.buffers()[1:]]
        return pa.Array.from_buffers(pa.string(), len(self.text), buffers, offset=self.text.offset)


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    """Return a test for a pattern. It remembers its answers, since batches and columns share their shapes."""
    search = re.compile(pattern, re.ASCII).search
    return lru_cache(maxsize=1024)(lambda shape: search(shape) is not None)


def text_bytes(text: pa.Array) -> tuple[np.ndarray, Ints]:
    """Return the bytes of a column of text, and where each cell begins among them and the last one ends."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def with_bytes(text: pa.Array, data: np.ndarray) -> pa.Array:
    """Return a column of text with other bytes in place of those that `text_bytes` gives."""
    validity = text.is_valid().buffers()[1] if text.null_count else None
    buffers = [validity, pa.py_buffer(text_bytes(text)[1]), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(text), buffers, text.null_count)


def count_values(text: pa.Array) -> dict[str, int]:
    """Count the first few distinct values."""
    return {
        each["values"]: each["counts"] for each in pc.value_counts(text.drop_null())[:MOST_MARKS].to_pylist()
    }


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Bools:
    """Convert Arrow booleans to NumPy's, with False for null."""
    return np.array(flags.fill_null(False))


def empty_as_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _shapes(text: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct shapes, and each cell's index among them."""
    original, bounds = text_bytes(text)
    if original.size:
        masked = (original - np.uint8(ord("0")) < 9).view(np.uint8)
        np.maximum(original, np.multiply(masked, ord("9"), out=masked), out=masked)
        first = bounds[:-1]
        if (signed := (leading := original.take(first, mode="clip")) == ord("-")).any():
            leading = original.take(first := first + signed, mode="clip")
        masked.put(first.compress(leading == ord("0")), ord("0"), mode="clip")
        if ((original | np.uint8(2)) == ord(".")).any():  # a point or a comma
            last = bounds[1:] - 1
            masked.put(last.compress(original.take(last, mode="clip") == ord("0")), ord("0"), mode="clip")
        text, width = with_bytes(text, masked), bounds[1]
        # Times and ids mostly have one shape, which is far quicker to confirm than to find by hashing.
        if (
            len(masked) == int(width) * len(text)
            and not text.null_count
            and np.array_equal(masked[width:], masked[:-width])
            and (np.diff(bounds) == width).all()
        ):
            return pa.concat_arrays([text[:1]]), np.zeros(len(text), np.int32)
    coded = pc.dictionary_encode(text, null_encoding="encode")
    return coded.dictionary.fill_null(""), coded.indices.to_numpy()
