"""`constant`: a measure that used to vary has one value: in the whole load, in one group, or 0 in part."""

from collections.abc import Iterator

import numpy as np

from farout.monitor.history import FEWEST_VALUES, Evidence, quantile
from farout.monitor.incident import Incident
from farout.monitor.summary import Stat
from farout.reports.words import number, percent
from farout.stats.arrays import Bools, Floats

_CAUSE = "A default was probably written in place of the values."


def check(evidence: Evidence) -> Iterator[Incident]:
    if evidence.is_early:  # the small hours may well be all zero
        return
    in_columns = list(_in_columns(evidence))
    reported = {each.column for each in in_columns}
    yield from in_columns
    yield from _in_groups(evidence, reported)
    yield from (each for each in _zero_in_part(evidence) if each.column not in reported)


def _in_columns(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    for at in np.flatnonzero((now.stats[:, Stat.TIES] > 0.98) & (now.stats[:, Stat.COUNT] >= FEWEST_VALUES)):
        past = evidence.past_stats[:, at, Stat.TIES]
        past = past[~evidence.usual_for_weekday(past > 0.98) & np.isfinite(past)]
        name, value, count = now.measures[at], now.stats[at, Stat.MEDIAN], now.stats[at, Stat.COUNT]
        seen = evidence.stats.lowest[at, Stat.MIN] <= value <= evidence.stats.highest[at, Stat.MAX]
        # One load of like rows, such as a block booking, excuses only a value that loads have had.
        if not len(past) or (seen and past.max() > 0.98):
            continue
        if _surprise(quantile(past, 0.9), count) > 1 and not evidence.explained(name):
            usual = float(evidence.stats.centre[at, Stat.MEDIAN])
            message = f"{name} is {number(value)} in all {now.rows:,} rows, where it used to vary. {_CAUSE}"
            yield Incident("constant", "error", message, now.rows, float(value), usual, name)


def _in_groups(evidence: Evidence, reported: set[str | None]) -> Iterator[Incident]:
    now = evidence.now
    for name, own in now.breakdowns.items():
        groups, measures = np.nonzero(_is_constant(own.stats) & (own.stats[..., Stat.COUNT] >= 3))
        # Most runs of one value are short, and no surprise in any group.
        ties = np.where(
            own.stats[groups, measures, Stat.ZEROS] == 1, 1e-9, evidence.stats.highest[measures, Stat.TIES]
        )
        possible = _surprise(ties, own.stats[groups, measures, Stat.COUNT] - 1) > 2
        groups, measures = groups[possible], measures[possible]
        if not len(groups) or len(own.ids) == 1:
            continue
        _, stats = evidence.groups(name, own.ids[groups])
        past, mine = stats[:, np.arange(len(groups)), measures], own.stats[groups, measures]
        past[evidence.usual_for_weekday(_is_constant(past))] = np.nan
        is_zero, count = mine[:, Stat.ZEROS] == 1, mine[:, Stat.COUNT]
        seen = np.nansum(past[..., Stat.COUNT], axis=0)
        zeros = (np.nansum(past[..., Stat.COUNT] * past[..., Stat.ZEROS], axis=0) + 1) / (seen + 2)
        others = now.stats[measures, Stat.COUNT] - count
        zeros_in_others = (now.stats[measures, Stat.ZEROS] * (others + count) - count) / others
        zeros = np.fmax.reduce([zeros, quantile(past[..., Stat.ZEROS], 0.95), zeros_in_others])
        # A group that varies less than its column, as one route's distance does, ties more often.
        narrower = evidence.stats.centre[measures, Stat.WIDTH] / quantile(past[..., Stat.WIDTH])
        ties = np.clip(evidence.stats.highest[measures, Stat.TIES] * np.maximum(narrower, 1), 0.01, 1)
        surprise = np.where(is_zero, _surprise(zeros, count), _surprise(ties, count - 1))
        was_so = np.where(
            is_zero, past[..., Stat.ZEROS] > 0.9, _is_constant(past) & (past[..., Stat.COUNT] > 2)
        )
        regular = (past[..., Stat.COUNT] > 0).mean(axis=0) >= 0.5
        enough = 2 + np.log10(np.maximum(len(own.ids) / 20, 1)) + (not own.configured) + (not evidence.enough)
        told = set(reported)
        for at in np.flatnonzero(regular & ~was_so.any(axis=0) & (surprise > enough)):
            column, label = now.measures[measures[at]], own.label(groups[at])
            if column in told or evidence.explained(column):
                continue
            reported.add(column)
            value = 0.0 if is_zero[at] else np.exp(mine[at, Stat.SIZE]) * (1 - 2 * mine[at, Stat.NEGATIVES])
            rows, value = evidence.group_rows(name, groups[at]), float(f"{value:.5g}")
            message = f"{column} is {number(value)} in all {rows:,} rows for {label}, where it used to vary."
            usual = float(evidence.stats.centre[measures[at], Stat.MEDIAN])
            yield Incident("constant", "error", f"{message} {_CAUSE}", rows, value, usual, column, label)


def _zero_in_part(evidence: Evidence) -> Iterator[Incident]:
    """Many values of a measure that was seldom 0 are 0. In a real lull the other values are small too."""
    now, zeros, size = evidence.now, evidence.stats[:, Stat.ZEROS], evidence.stats[:, Stat.SIZE]
    counts = zeros.observed * now.stats[:, Stat.COUNT]
    risen = (zeros.highest < 0.1) & (zeros.observed > 0.2 + 3 * zeros.highest) & (counts >= 2 * FEWEST_VALUES)
    as_usual = size.change > -np.maximum(3 * size.spread, 0.3)
    for at in np.flatnonzero(risen & as_usual & evidence.enough):
        if not evidence.explained(name := now.measures[at]):
            share, usual = float(zeros.observed[at]), float(zeros.centre[at])
            message = (
                f"{name} is 0 in {percent(share)} of {now.rows:,} rows, against a usual {percent(usual)}."
            )
            yield Incident(
                "constant", "error", f"{message} {_CAUSE}", round(share * now.rows), share, usual, name
            )


def _is_constant(stats: Floats) -> Bools:
    one_size = (
        (stats[..., Stat.WIDTH] == 0) & (stats[..., Stat.ZEROS] == 0) & (stats[..., Stat.NEGATIVES] % 1 == 0)
    )
    constant: Bools = one_size | (stats[..., Stat.ZEROS] == 1)
    return constant


def _surprise(share: Floats, count: Floats) -> Floats:
    """In powers of ten, how unlikely `count` of one value are. Ties cluster, so each counts for less."""
    surprise: Floats = -np.log10(share) * np.sqrt(count)
    return surprise
