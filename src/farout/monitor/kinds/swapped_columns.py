"""`swapped_columns`: two columns each look as the other used to."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from farout.monitor.history import ENOUGH, FEWEST_VALUES, Evidence, locate
from farout.monitor.incident import Incident
from farout.monitor.summary import QUANTILES, Breakdown, Stat
from farout.stats.arrays import Floats

_SHARES = [Stat.NULLS, Stat.ZEROS, Stat.NEGATIVES]
_CAUSE = "They were probably swapped, as when a file's columns change order."


def check(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    for first, second in (*_measures(evidence), *_categories(evidence)):
        for column, other in ((first, second), (second, first)):
            message = f"{column} has the values that {other} usually has, and the other way round. {_CAUSE}"
            yield Incident("swapped_columns", "error", message, now.rows, column=column)


def _measures(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Compare each pair by its differences, which a storm or a season moves far less than either column."""
    now = evidence.now
    if len(now.measures) < 2 or _mix_has_changed(evidence):
        return
    mine, recent = _traits(now.stats), _traits(evidence.stats.centre)
    # Only pairs that are nearer to each other's past than to their own are worth the full test.
    difference, usual = mine[:, None] - mine, recent[:, None] - recent
    turned = np.nansum((difference - usual / 4) * usual, axis=2) < -0.05
    turned |= now.above * sum(each.above for each in evidence.past[-ENOUGH:]) < -0.25
    counted = now.stats[:, Stat.COUNT] >= FEWEST_VALUES
    first, second = np.nonzero(np.triu(turned & counted & counted[:, None]))
    if not len(first):
        return
    past = _traits(evidence.past_stats)
    above = np.array([each.above[first, second] for each in evidence.past])[..., None]
    earlier, order = _of_pair(past[:, first], past[:, second], above), now.above[first, second, None]
    noise = (
        0.02 + evidence.doubt + 0.5 / np.sqrt(np.minimum(now.stats[first, 0], now.stats[second, 0]))[:, None]
    )
    as_is = evidence.expect(_of_pair(mine[first], mine[second], order), earlier)
    swapped = evidence.expect(_of_pair(mine[second], mine[first], -order), earlier)
    spread = np.hypot(as_is.spread, noise)
    misfit, left = (np.nan_to_num(np.abs(each.change) / spread) for each in (as_is, swapped))
    gain = (np.minimum(misfit, 8) ** 2 - np.minimum(left, 8) ** 2).sum(axis=1)
    fits = (misfit.max(axis=1) > 3.5) & (gain > 40) & ((left**2).sum(axis=1) < gain)
    fits &= (np.sqrt((left**2).mean(axis=1)) < 2.5) & (left.max(axis=1) < 6)
    taken: set[int] = set()
    for at in np.flatnonzero(fits)[np.argsort((left**2).sum(axis=1)[fits])]:
        if taken.isdisjoint(pair := (first[at], second[at])):
            taken.update(pair)
            yield now.measures[pair[0]], now.measures[pair[1]]


def _mix_has_changed(evidence: Evidence) -> bool:
    """Whether a large part of the load is absent, which moves every measure."""
    last = evidence.past[-1].breakdowns
    return float(evidence.volume.change) < np.log(0.8) and any(
        last[name].rows[~locate(last[name].ids, own.ids)[1]].sum() > last[name].rows.sum() / 5
        for name, own in evidence.now.breakdowns.items()
        if own.configured and name in last
    )


def _of_pair(first: Floats, second: Floats, above: Floats) -> Floats:
    return np.concatenate([first, second, first - second, above], axis=-1)


def _traits(stats: Floats) -> Floats:
    """Numbers on comparable scales that describe each measure."""
    shape = stats[..., [Stat.SIZE, Stat.WIDTH, Stat.SMALL, Stat.LARGE, Stat.PLACES, *_SHARES]]
    return np.concatenate([shape, np.arcsinh(stats[..., QUANTILES][..., ::2])], axis=-1)


def _categories(evidence: Evidence) -> Iterator[tuple[str, str]]:
    now, last = evidence.now.breakdowns, evidence.past[-1].breakdowns
    strange = [
        name
        for name, own in now.items()
        if name in last
        and len(own.columns) == 1
        and own.rows[locate(own.ids, last[name].ids)[1]].sum() < own.rows.sum() / 2
    ]
    for first, second in combinations(strange, 2):
        if min(_known(now[first], last[second]), _known(now[second], last[first])) > 0.8:
            yield first, second


def _known(own: Breakdown, other: Breakdown) -> float:
    """The share of a column's rows whose value another column had."""
    mine, theirs = ([text[len(b.columns[0]) :] for text in b.labels.to_pylist()] for b in (own, other))
    return float(own.rows[np.isin(mine, theirs)].sum() / own.rows.sum())
