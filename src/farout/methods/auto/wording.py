"""Numbers and lists as they stand in a flag's evidence."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta


def number(value: float) -> str:
    """Whole numbers in full, and others to six digits."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:,.6g}"


def times(ratio: float) -> str:
    """Such as "14 times" or "1/100 of"."""
    size = number(float(f"{max(ratio, 1 / ratio):.2g}"))
    return f"{size} times" if ratio >= 1 else f"1/{size} of"


def against(value: float, expected: float, usual: str) -> str:
    """Such as "14 times the usual 2.95 for this item". `usual` has a {} for the expected value."""
    reference = usual.replace(
        "{}", number(float(f"{expected:.4g}") if abs(expected) < 1e3 else round(expected)), 1
    )
    ratio = value / expected if expected else 0
    if ratio >= 2 or 0 < ratio <= 0.2:
        return f"{times(ratio)} {reference}"
    return f"{number(abs(value - expected))} {'above' if value > expected else 'below'} {reference}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def period(start: float, end: float, dated: bool) -> str:
    return f"from {_moment(start, dated)} to {_moment(end, dated)}"


def _moment(time: float, dated: bool) -> str:
    """An `order_by` value. If it is `dated`, it counts seconds, and is shown in UTC."""
    if not dated or not -6e10 < time < 2.5e11:
        return f"{time:.15g}"
    when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)
    return f"{when.day} {when:%b %Y}" + (f" {when:%H:%M}" if time % 86400 else "")
