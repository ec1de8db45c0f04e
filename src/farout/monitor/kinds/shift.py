"""`shift`: a change that no other kind explains. It is an error only where nature could hardly cause it."""

import math
from collections.abc import Iterator

import numpy as np

from farout.monitor.history import FEWEST_VALUES, Evidence
from farout.monitor.incident import Incident, level_of
from farout.monitor.summary import QUANTILES, TIME_BINS, Stat
from farout.reports.words import number
from farout.stats.arrays import Floats

UNUSUAL = 5
"""A number is unusual this many spreads from its expected value."""


def check(evidence: Evidence) -> Iterator[Incident]:
    if evidence.enough and not evidence.now.load.open:
        yield from _rounded(evidence)
        if not evidence.has_error("missing_rows", "missing_group", "stale"):
            yield from _in_time(evidence)
            yield from _in_values(evidence)
        if not evidence.has_error("duplicate_rows"):
            yield from _in_volume(evidence)


def normal_ranges(evidence: Evidence) -> dict[str, tuple[float, float, float]]:
    """The expected value and its usual bounds: for each measure's median, and under "" for rows."""
    if not evidence.enough:
        return {}
    rows, reach = math.exp(evidence.volume.centre), math.exp(_volume_reach(evidence))
    ranges = {"": (rows, rows / reach, rows * reach)}
    centres, spreads = evidence.stats.centre[:, Stat.MEDIAN].tolist(), _median_spread(evidence).tolist()
    for name, centre, spread in zip(evidence.now.measures, centres, spreads, strict=True):
        ranges[name] = centre, centre - UNUSUAL * spread, centre + UNUSUAL * spread
    return ranges


def _median_spread(evidence: Evidence) -> Floats:
    """The spread of each measure's median. A median of tied values barely moves, and then jumps."""
    centre = evidence.stats.centre
    return np.maximum(evidence.stats.spread[:, Stat.MEDIAN], (centre[:, Stat.P95] - centre[:, Stat.P05]) / 20)


def _volume_reach(evidence: Evidence) -> float:
    """How far the logarithm of the row count may usually stray."""
    return max(4 * float(evidence.volume.spread), math.log(1.25))


def _in_values(evidence: Evidence) -> Iterator[Incident]:
    now, stats = evidence.now, evidence.stats
    median = stats[:, Stat.MEDIAN]
    deviations = np.abs(median.change) / _median_spread(evidence)
    apart = (stats.observed[:, Stat.P05] > stats.highest[:, Stat.P95]) | (
        stats.observed[:, Stat.P95] < stats.lowest[:, Stat.P05]
    )
    for at in np.flatnonzero(
        (deviations > UNUSUAL) & (median.beyond > 0) & (now.stats[:, Stat.COUNT] >= FEWEST_VALUES)
    ):
        if evidence.explained(name := now.measures[at]):
            continue
        observed, expected = float(median.observed[at]), float(median.centre[at])
        is_error = apart[at] and deviations[at] > 8 and np.ptp(stats.centre[at, QUANTILES]) > 0
        cause = (
            "No earlier load has such values, so its unit or meaning has probably changed."
            if is_error
            else "No factor or other fault explains it, so it may be real."
        )
        message = f"The median of {name} is {number(observed)}, against a usual {number(expected)}. {cause}"
        yield Incident("shift", level_of(is_error), message, now.rows, observed, expected, name)


def _rounded(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    places = evidence.stats[:, Stat.PLACES]
    varied = np.isfinite(now.common).sum(axis=1) >= FEWEST_VALUES
    for at in np.flatnonzero((places.observed == 0) & (places.lowest > 0) & varied):
        past = np.array([each.common[at] for each in evidence.past])
        whole = (past % 1 == 0).sum(axis=1) / np.maximum(np.isfinite(past).sum(axis=1), 1)
        if whole.max() < 0.6 and not evidence.explained(name := now.measures[at]):
            message = (
                f"{name} has only whole numbers, where it had decimals. It was probably cast to an integer."
            )
            yield Incident("shift", "error", message, now.rows, column=name)


def _in_time(evidence: Evidence) -> Iterator[Incident]:
    """The day's pattern fits again once it is moved by some hours."""
    now = evidence.now
    past = [each.times for each in evidence.past if each.times is not None]
    if now.times is None or len(past) < len(evidence.past) or now.sampled < 30 or now.load.weekday < 0:
        return
    usual = np.mean(past, axis=0)
    if (unmatched := now.times[usual < 0.1 / TIME_BINS].sum()) < 0.2:
        return
    misfits = [np.abs(np.roll(now.times, -bins) - usual).sum() for bins in range(TIME_BINS)]
    bins = (int(np.argmin(misfits)) + TIME_BINS // 2) % TIME_BINS - TIME_BINS // 2
    hours = bins * 24 / TIME_BINS
    if (
        abs(hours) >= 2
        and min(misfits) < 0.6 * misfits[0]
        and np.roll(now.times, -bins)[usual < 0.1 / TIME_BINS].sum() < unmatched / 4
    ):
        message = (
            f"The times are about {abs(hours):g} hours {'later' if hours > 0 else 'earlier'} than usual. "
            "Their time zone has probably changed."
        )
        yield Incident("shift", "error", message, now.rows, hours, 0.0)


def _in_volume(evidence: Evidence) -> Iterator[Incident]:
    rows, volume = evidence.now.rows, evidence.volume
    expected = math.exp(volume.centre)
    if (
        volume.change > _volume_reach(evidence)
        and volume.beyond > 0
        and rows - expected > 4 * math.sqrt(expected)
    ):
        message = f"{rows:,} rows arrived, against a usual {expected:,.0f}. It may be a busy day."
        yield Incident("shift", "warning", message, rows, rows, round(expected))
