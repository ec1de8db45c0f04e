"""Numbers as people write them: 1,200.50, 1.200,50, (12.00), $5, 12 kg."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.sources.text.cells import NO_NUMBER, TOO_LONG, Cells

_EVERY_INTEGER_UP_TO = 2**53
_FLOAT_DIGITS = 15
_POINTS = bytes.maketrans(b",", b".")
_MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GAPS = f"{_SPACES}'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)[{_SPACES}]"
# Any word after a space is a unit. Without one only the common units are, since 12A may be a seat.
_UNIT = (
    rf"[{_SPACES}](?:[A-Za-zµ°][A-Za-złč/²³]{{0,9}}|[%$€£¥₹₩₽₺℃])"
    r"|[%$€£¥₹₩₽₺℃]|°[CF]?|[kmc]?[gm]|lbs?|m[ls]|kWh?"
)

NUMBER = (
    rf"^(?:(?P<open>\()?(?P<sign>[{_MINUS}+])?(?:(?P<currency>{_CURRENCY})[{_SPACES}]?(?P<inner>[{_MINUS}])?)?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?(?P<trail>-)?"
    rf"(?P<unit>{_UNIT})?(?P<close>\))?|(?P<special>[-+]?(?i:inf|infinity)|(?i:nan)))$"
)
"""What may be a number, in the syntax that both Python and Arrow read."""


def _body(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    return re.compile(rf"(?:\d*|{grouped}{indian})(?:[{decimal}]\d*)?")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}


@dataclass(frozen=True)
class Spelling:
    """How a number is written, given the decimal mark."""

    whole: bool
    digits: int
    negative: bool
    unit: str
    plain: bool
    """Arrow reads it as it stands."""
    zero_led: bool
    exponent: bool = False


@lru_cache(maxsize=1 << 16)
def spelling(shape: str, decimal: str) -> Spelling | None:
    """None unless the shape is a number when `decimal` is the decimal mark."""
    found = re.match(NUMBER, shape, re.ASCII)
    if found is None or bool(found["open"]) != bool(found["close"]):
        return None
    if found["special"]:
        return Spelling(False, 0, False, "", True, False)
    body, signs = found["body"], [found[part] for part in ("open", "sign", "inner", "trail") if found[part]]
    if len(signs) > 1 or not _BODIES[decimal].fullmatch(body):
        return None
    whole = decimal not in body and not found["exponent"]
    plain = re.fullmatch(r"-?\d*(\.\d*)?([eE][-+]?\d+)?" if decimal == "." else r"-?\d+", shape) is not None
    return Spelling(
        whole=whole,
        digits=sum(map(str.isdigit, body)),
        negative=signs not in ([], ["+"]),
        unit=" ".join(found[part].strip() for part in ("currency", "unit") if found[part]),
        plain=plain,
        zero_led=whole and re.match(r"0\d", body) is not None,
        exponent=bool(found["exponent"]),
    )


def overflows(cells: Cells) -> bool:
    """Whether a whole number may be past 64 bits. Only its value tells, when it has 19 digits."""
    longest = cells.like(r"^\D*(\d\D?){19,}\D*$") & ~cells.like(r"^-?\d*[.,]\d+$")
    try:
        if longest.any():
            cells.only(longest).cast(pa.int64())
    except pa.ArrowInvalid:
        return True
    return False


@dataclass(frozen=True)
class Numbers:
    type: pa.DataType
    decimal: str = "."
    unit: str = ""

    def describe(self) -> dict[str, str]:
        return {"decimal": self.decimal} | ({"unit": self.unit} if self.unit else {})

    def convert(self, cells: Cells) -> pa.Array:
        """Null where a cell is not such a number."""
        fitting, plain, negative, long = np.zeros((4, len(cells.shapes)), bool)
        for index, found in self._fitting(cells):
            fitting[index], plain[index], negative[index] = True, found.plain, found.negative
            long[index] = found.digits > _FLOAT_DIGITS and not found.exponent
        text = cells.only(fitting)
        if (fitting & ~plain).any():
            bare = self._magnitudes(text, cells.shapes.filter(fitting).to_pylist())
            if negative.any():
                bare = pc.if_else(negative[cells.codes], pc.binary_replace_slice(bare, 0, 0, "-"), bare)
            text = pc.if_else(plain[cells.codes], text, bare) if plain.any() else bare
        values = text.cast(self.type)
        if pa.types.is_floating(self.type) and long.any():
            return _unrounded(values, text, long[cells.codes])
        return values

    def faults(self, cells: Cells, unread: np.ndarray) -> np.ndarray:
        """Why `convert` left each of these cells null."""
        rounded = np.isin(cells.codes[unread], [index for index, _ in self._fitting(cells)])
        return np.where(rounded, TOO_LONG, NO_NUMBER)

    def _fitting(self, cells: Cells) -> Iterator[tuple[int, Spelling]]:
        most_digits = 38 if pa.types.is_decimal(self.type) else 18 if overflows(cells) else 19
        for index in np.flatnonzero(cells.like(NUMBER)).tolist():
            found = spelling(cells.shapes[index].as_py(), self.decimal)
            if found is None or found.unit not in ("", self.unit):
                continue
            if pa.types.is_floating(self.type) or (found.whole and found.digits <= most_digits):
                yield index, found

    def _magnitudes(self, text: pa.Array, shapes: list[str]) -> pa.Array:
        """The numbers without sign, unit and thousands marks."""
        marks = set("".join(shapes)) - set("0123456789") - {self.decimal}
        text = pc.utf8_trim(text, "".join(marks)) if marks else text
        for mark in marks & set(f".,{_GAPS}"):
            text = pc.replace_substring(text, mark, "")
        return _pointed(text) if self.decimal == "," else text


def _pointed(text: pa.Array) -> pa.Array:
    """With points for commas. The lengths stay, so the bytes can be swapped all at once."""
    validity, offsets, data = text.buffers()
    buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(_POINTS))]
    return pa.Array.from_buffers(pa.string(), len(text), buffers, offset=text.offset)


def _unrounded(values: pa.Array, text: pa.Array, long: np.ndarray) -> pa.Array:
    """Null where a float would lose digits before the decimal mark, so that the row keeps its text."""
    floats = values.to_numpy(zero_copy_only=False)
    lost = long & (np.abs(floats) >= _EVERY_INTEGER_UP_TO)
    # Programs write a large float in full, or as its shortest digits and then zeros. Neither loses any.
    large = zip(text.filter(lost).to_pylist(), floats[lost].tolist(), strict=True)
    lost[lost] = [Decimal(written) not in (Decimal(held), Decimal(repr(held))) for written, held in large]
    return pc.if_else(lost, None, values)
