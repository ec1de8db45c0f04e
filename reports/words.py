"""Format numbers, names and lists for people."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

NOTHING = "\N{EN DASH}"
# Control characters, line separators, and the marks that reverse the direction of the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control and text-direction characters, as in \\x1b. A lone line feed becomes a space."""
    return _UNSAFE.sub(
        lambda found: found[0].encode("unicode_escape").decode(), re.sub("(?<!\r)\n", " ", text)
    )


def clipped(text: str, longest: int = 80) -> str:
    """Shorten a text by cutting out its middle, since long names often differ only at their ends."""
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def chart_label(name: str) -> str:
    return visible(clipped(name, 40))


def number(value: float | None, digits: int = 4) -> str:
    """Format a number with `digits` significant digits, or all those of its whole part."""
    if value is None or math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "infinity" if value > 0 else "-infinity"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value + 0:.{digits}g}" if value else "0"
    places = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def cell(value: float | None) -> str:
    """Format a value of the table with all the digits that it is likely to have been written with."""
    return number(value, 10)


def distinct(value: float, *others: float) -> str:
    """Format `value` with just enough digits to tell it from the `others`."""
    for digits in range(4, 16):
        text = number(value, digits)
        if all(other == value or number(other, digits) != text for other in others):
            break
    return text


def total(value: float | None) -> str:
    return f"{value:,.2f}".removesuffix(".00") if value and 1 <= abs(value) < 1e5 else number(value)


def percent(share: float | None, sign: str = "") -> str:
    if share is None or not math.isfinite(share):
        return NOTHING
    if 0 < abs(share) < 1e-5:
        return "<0.001%"
    return f"{sign if share > 0 else ''}{number(100 * share, 2 if abs(share) < 0.1 else 3)}%"


def change(before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return NOTHING
    if before == after:
        return "none"
    return percent((after - before) / abs(before), "+") if before else f"{after:+,.4g}"


def p_value(p: float | None) -> str:
    """Format a p-value with its sign, such as "= 0.03"."""
    return "< 0.0001" if p is not None and p < 1e-4 else f"= {number(p, 2)}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(items: Sequence[str], most: int = 5) -> str:
    """Join items as "a, b and c", or as "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def label(key: Mapping[str, Any] | None) -> str:
    """Join the values of a group or of a row's key."""
    parts = ("(null)" if value is None else str(value) or "(empty)" for value in (key or {}).values())
    return visible(clipped(" / ".join(parts)))


def spoken(name: str) -> str:
    return name.replace("_", " ")


def when(started: str) -> str:
    return f"{datetime.fromisoformat(started).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
