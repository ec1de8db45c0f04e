"""Parse numbers as people write them: 1,200.50, 1.200,50, $(12.00), 12 kg."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.sources.parsing.cells import Cells, as_mask, text_bytes, with_bytes
from farout.sources.parsing.units import CURRENCY, SPACES, SUFFIX
from farout.stats.arrays import Bools, Ints

FLOAT_DIGITS = 15
"""A float holds any number of this many significant digits. Two more suffice to write any float."""
DECIMAL_DIGITS = 38

_EVERY_INTEGER_UP_TO = 2**53
_DASHES = "-\N{MINUS SIGN}\N{EN DASH}"
_GAPS = f"{SPACES}'\N{RIGHT SINGLE QUOTATION MARK}"
_SIGNS = rf"(?:[{_DASHES}+(][{SPACES}]*){{0,2}}"

NUMBER = (
    rf"^(?:(?P<outer>{_SIGNS})(?:(?P<currency>{CURRENCY})[{SPACES}]*(?P<inner>{_SIGNS}))?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<trail>[-)]?)(?P<unit>{SUFFIX})?(?P<close>[-)]?)"
    rf"|(?P<nil>(?:{CURRENCY})[{SPACES}]*[{_DASHES}]|[{_DASHES}][{SPACES}]*(?:{CURRENCY}))"
    r"|(?P<special>[-+]?(?i:inf|infinity)|(?i:nan)))$"
)
"""What may be a number, in the syntax that Python and Arrow share. `nil` is the accountant's zero, `$ -`."""


def _body(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{3}})+|(?:[{_GAPS}]\d{{3}})+)"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    return re.compile(rf"(?:\d*|{grouped}{indian})(?:[{decimal}]\d*)?")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}


class Spelling(NamedTuple):
    """How a number is written, given the decimal mark."""

    whole: bool
    digits: int = 0
    places: int = 0
    """Digits after the decimal mark."""
    negative: bool = False
    unit: str = ""
    plain: bool = False
    """Arrow parses it as it stands, once its decimal mark is a point."""
    decorated: bool = False
    """It holds more than digits, separators and a leading minus: `3-`, `+44`, `(1)`, `1E2`, `20 794`."""
    leading_zero: bool = False
    trailing_zero: bool = False
    """Its fraction ends in a zero."""
    exponent: bool = False
    nil: bool = False
    special: bool = False
    """NaN or infinity."""


@lru_cache(maxsize=1 << 16)
def spelling(shape: str, decimal: str) -> Spelling | None:
    """Describe a shape, or return None if it is no number when `decimal` is the decimal mark."""
    if (found := re.match(NUMBER, shape, re.ASCII)) is None:
        return None
    if found["special"]:
        return Spelling(whole=False, plain=True, special=True)
    if found["nil"]:
        return Spelling(whole=True, unit=shape.strip(_DASHES + SPACES), decorated=True, nil=True)
    signs = "".join("".join(found[part] or "" for part in ("outer", "inner", "trail", "close")).split())
    body, exponent = found["body"], found["exponent"] or ""
    if signs not in ("", "+", "()", *_DASHES) or not _BODIES[decimal].fullmatch(body):
        return None
    whole, fraction = decimal not in body and not exponent, body.partition(decimal)[2]
    bare = shape.lstrip(_DASHES) == body + exponent and not body.endswith(".")
    return Spelling(
        whole=whole,
        digits=sum(map(str.isdigit, body)),
        places=len(fraction),
        negative=signs not in ("", "+"),
        unit=" ".join(found[part].strip() for part in ("currency", "unit") if found[part]),
        plain=bool(re.fullmatch(rf"-?\d*([{decimal}]\d*)?([eE][-+]?\d+)?", shape)),
        # Programs write an exponent with its sign. Without one it may be a code.
        decorated=not bare or exponent[1:2].isdigit() or (whole and " " in body),
        leading_zero=re.match(r"0\d", body) is not None,
        trailing_zero=fraction.endswith("0"),
        exponent=bool(exponent),
    )


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell, re.ASCII) is not None and cell.lower() != "nan"


def overflows(cells: Cells) -> bool:
    """Tell whether a whole number may be past 64 bits. With 19 digits, only its value tells."""
    longest = cells.like(r"^\D*(\d\D?){19,}\D*$")
    try:
        if longest.any() and (longest := longest & ~cells.like(r"^-?\d*[.,]\d+$") & cells.like(NUMBER)).any():
            cells.only(longest).cast(pa.int64())
    except pa.ArrowInvalid:
        return True
    return False


def long_fractions(cells: Cells, digits: int) -> pa.Array:
    """Return the fractions with more than so many significant digits, written with a point."""
    shapes = cells.like(rf"^-?[\d.,]{{{digits + 2},}}$") & cells.like(r"^-?\d+[.,]\d+$")
    text = _with_points(cells.only(shapes).drop_null()) if shapes.any() else cells.text[:0]
    return text.filter(pc.greater(pc.binary_length(_significant(text)), digits)) if len(text) else text


def survive_as_floats(text: pa.Array) -> bool:
    """Tell whether fractions, as `long_fractions` gives them, are each the shortest text of a float."""
    return not len(text) or _significant(text.cast(pa.float64()).cast(pa.string())).equals(_significant(text))


def _significant(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.ascii_trim(text, "-0."), ".", "")


@dataclass(frozen=True)
class NumberParser:
    type: pa.DataType
    decimal: str = "."
    unit: str = ""

    def describe(self) -> dict[str, str]:
        return {"decimal": self.decimal} | ({"unit": self.unit} if self.unit else {})

    def convert(self, cells: Cells) -> pa.Array:
        """Return the values, with null where a cell is not such a number."""
        fitting, plain, negative, nil, risky = np.zeros((5, len(cells.shapes)), bool)
        for index, found in self._fitting(cells):
            fitting[index], plain[index], negative[index] = True, found.plain, found.negative
            nil[index], risky[index] = found.nil, found.digits > FLOAT_DIGITS or found.exponent
        text = cells.only(fitting)
        if (fitting & ~plain).any():
            bare = self._magnitudes(text, cells.shapes.filter(fitting).to_pylist())
            if negative.any():
                bare = pc.if_else(negative[cells.codes], pc.binary_replace_slice(bare, 0, 0, "-"), bare)
            if nil.any():
                bare = pc.if_else(nil[cells.codes], "0", bare)
            text = pc.if_else(plain[cells.codes], text, bare) if plain.any() else bare
        if self.decimal == ",":
            text = _with_points(text)
        values = text.cast(self.type)
        if pa.types.is_floating(self.type) and risky.any():
            return _without_rounded(values, text, risky.take(cells.codes))
        return values

    def reasons(self, cells: Cells, unread: Ints) -> list[str]:
        """Say why `convert` left each of these cells null."""
        rounded = np.isin(cells.codes[unread], [index for index, _ in self._fitting(cells)])
        return list(np.where(rounded, "has more digits than a float holds", "is not a number"))

    def _fitting(self, cells: Cells) -> Iterator[tuple[int, Spelling]]:
        """Yield the shapes that this parser reads, by their index."""
        is_decimal, places = pa.types.is_decimal(self.type), getattr(self.type, "scale", 0)
        whole_digits = DECIMAL_DIGITS - places if is_decimal else 18 if overflows(cells) else 19
        is_float = pa.types.is_floating(self.type)
        for index in np.flatnonzero(cells.like(NUMBER)).tolist():
            found = spelling(cells.listed[index], self.decimal)
            if found is None or found.unit not in ("", self.unit):
                continue
            exact = (found.whole or 0 < found.places <= places) and not found.exponent
            if is_float or (exact and found.digits - found.places <= whole_digits):
                yield index, found

    def _magnitudes(self, text: pa.Array, shapes: list[str]) -> pa.Array:
        """Strip the sign, the unit and the thousands marks."""
        marks = set("".join(shapes)) - set("0123456789") - {self.decimal}
        # `inf` and `nan` are plain, and taken from the original text.
        text = pc.utf8_trim(text, "".join(marks)) if marks else text
        for mark in marks & set(f".,{_GAPS}"):
            text = pc.replace_substring(text, mark, "")
        return text


def _with_points(text: pa.Array) -> pa.Array:
    """Replace commas by points. No length changes, so the bytes are swapped all at once."""
    data, _ = text_bytes(text)
    return with_bytes(text, data + (data == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(",")))


def _without_rounded(values: pa.Array, text: pa.Array, risky: Bools) -> pa.Array:
    """Set to null the floats that overflowed, or that lost digits before the decimal mark."""
    floats = values.to_numpy(zero_copy_only=False)
    lost = risky & (np.abs(floats) >= _EVERY_INTEGER_UP_TO)
    if not lost.any():
        return values
    large = lost & np.isfinite(floats)
    lost[large] = False
    large &= ~as_mask(pc.match_substring(text, "e", ignore_case=True))
    # Programs write a large float in full, or as its shortest digits and then zeros. Neither loses any.
    pairs = zip(text.filter(large).to_pylist(), floats[large].tolist(), strict=True)
    lost[large] = [Decimal(written) not in (Decimal(held), Decimal(repr(held))) for written, held in pairs]
    return pc.if_else(lost, None, values)
