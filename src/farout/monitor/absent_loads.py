"""`missing_rows` for a period that has no load at all. It is known only once a later load has come."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from farout.monitor.history import ENOUGH, WINDOW
from farout.monitor.incident import Incident, level_of
from farout.monitor.judging import Judged
from farout.monitor.loads import Load, Split, period_load


def absent_loads(loads: Sequence[Judged], split: Split) -> dict[str, tuple[Load, Incident]]:
    """By the label of the load that ends a gap, the gap's first period, if that should have had rows."""
    dated, found = [each for each in loads if each.summary.load.start], {}
    for at, (before, after) in enumerate(pairwise(dated), 1):
        start, end = before.summary.load.end, after.summary.load.start
        if not (split.period and start and end and start < end and at >= ENOUGH) or after.summary.load.open:
            continue
        absent, past = (
            period_load(start, split.period),
            [e.summary.load for e in dated[max(at - WINDOW, 0) : at]],
        )
        gaps = sum(earlier.end != later.start for earlier, later in pairwise(past))
        # A shop that shuts on Sundays, or a feed of rare events, has gaps by nature.
        on_weekday = sum(each.weekday == absent.weekday >= 0 for each in past)
        if gaps > len(past) / 3 or (gaps and on_weekday < max(2, len(past) / 7)):
            continue
        expected, lowest, _ = before.ranges.get("", (before.summary.rows, 0, 0))
        # Only a feed whose volume hardly varies can be known to have no holidays.
        is_error = not gaps and len(past) >= 2 * ENOUGH and lowest > 0.75 * expected
        cause = "The load probably never came." if is_error else "It may be a holiday."
        message = (
            f"No rows arrived until {after.label}, against a usual {expected:,.0f} a {split.period}. {cause}"
        )
        found[after.label] = (
            absent,
            Incident("missing_rows", level_of(is_error), message, 0, 0, round(expected)),
        )
    return found
