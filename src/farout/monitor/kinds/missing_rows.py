"""`missing_rows`: part of the period has no rows, or a steady feed has lost most of them."""

import math
from collections.abc import Iterator

import numpy as np

from farout.monitor.history import Evidence, quantile
from farout.monitor.incident import Incident
from farout.monitor.summary import TIME_BINS
from farout.reports.words import count

MOST_GONE, FEWEST_ROWS = 0.4, 20
"""With little history, a load is short if it has under this share of a usual size of at least these rows."""


def check(evidence: Evidence) -> Iterator[Incident]:
    now, volume = evidence.now, evidence.volume
    ratio, expected = math.exp(volume.change), round(math.exp(volume.centre))
    if now.load.open or evidence.has_error("missing_group", "stale"):
        return
    counts = f"{count(now.rows, 'row')} arrived, against a usual {expected:,}."
    if gap := empty_hours(evidence):
        yield Incident("missing_rows", "error", f"{counts} {gap}", now.rows, now.rows, expected)
        return
    deviations, beyond = -math.log(ratio) / max(float(volume.spread), 0.02), float(volume.beyond)
    if evidence.enough:
        # A holiday takes a third off a timetable, but more off a feed that varies anyway.
        lost = (ratio < 0.6 and deviations > 9) or (ratio < 0.1 and beyond > math.log(4))
        lost |= ratio < MOST_GONE and deviations > 4.5 and beyond > math.log(1.5)
    else:
        lost = now.rows < MOST_GONE * math.exp(volume.lowest)
    is_fixed = evidence.enough and volume.spread == 0
    if lost and expected >= (FEWEST_ROWS / 2 if is_fixed else FEWEST_ROWS):
        message = f"{counts} The load was probably cut short or filtered."
        yield Incident("missing_rows", "error", message, now.rows, now.rows, expected)
    elif evidence.enough and ratio < 0.8 and deviations > 4 and expected - now.rows > 4 * math.sqrt(expected):
        message = f"{counts} Nothing else is amiss with them, so it may be a quiet day."
        yield Incident("missing_rows", "warning", message, now.rows, now.rows, expected)


def empty_hours(evidence: Evidence) -> str | None:
    """Describe the stretch of the period that has no rows though it always had many, if there is one."""
    now, load = evidence.now, evidence.now.load
    if now.times is None or not (load.start and load.end) or evidence.volume.change > math.log(0.85):
        return None
    timed = np.array([each.times is not None for each in evidence.past])
    edges = np.flatnonzero(np.diff(now.times == 0, prepend=False, append=False))
    if timed.sum() < 3 or not len(edges):
        return None
    first, last = edges[::2], edges[1::2]
    before = np.cumsum([np.append(0, each.times) for each in evidence.past if each.times is not None], axis=1)
    shares = before[:, last] - before[:, first]
    usual, least = quantile(shares), quantile(shares, 0.1)
    if (same_weekday := evidence.same_weekday[timed]).any():
        usual = np.minimum(usual, quantile(shares[same_weekday]))
    at = np.argmax(np.minimum(usual, 2 * least))
    if usual[at] < 0.3 or least[at] < 0.15 or usual[at] * math.exp(evidence.volume.centre) < 10:
        return None
    form = "%H:%M" if load.weekday >= 0 else "%Y-%m-%d %H:%M"
    start, end = (
        f"{load.start + (load.end - load.start) * int(b) / TIME_BINS:{form}}" for b in (first[at], last[at])
    )
    if last[at] == TIME_BINS:
        return f"There are none after {start}, so the feed probably stopped early."
    when = f"before {end}" if first[at] == 0 else f"from {start} to {end}"
    return f"There are none {when}, so the feed was probably down."
