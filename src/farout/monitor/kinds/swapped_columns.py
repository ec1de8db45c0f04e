"""`swapped_columns`: two columns each look as the other used to, in the whole load or in one group."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from farout.monitor.history import ENOUGH, FEWEST_VALUES, Evidence, locate
from farout.monitor.incident import Incident
from farout.monitor.summary import QUANTILES, Breakdown, Stat
from farout.stats.arrays import Floats, Ints

_SHARES = [Stat.NULLS, Stat.ZEROS, Stat.NEGATIVES]
_CAUSE = "They were probably swapped, as when a file's columns change order."


def check(evidence: Evidence) -> Iterator[Incident]:
    now, swapped = evidence.now, [*_measures(evidence), *_categories(evidence)]
    for first, second in swapped:
        for column, other in ((first, second), (second, first)):
            message = f"{column} has the values that {other} usually has, and the other way round. {_CAUSE}"
            yield Incident("swapped_columns", "error", message, now.rows, column=column)
    if not swapped and evidence.enough:
        yield from _in_groups(evidence)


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
    # Two series that slowly cross, as a river's temperature and oxygen do, are still like the last load's.
    from_last = [
        np.nansum(((each.observed - earlier[-1]) / spread) ** 2, axis=1) for each in (as_is, swapped)
    ]
    fits &= from_last[1] < from_last[0]
    taken: set[int] = set()
    for at in np.flatnonzero(fits)[np.argsort((left**2).sum(axis=1)[fits])]:
        if taken.isdisjoint(pair := (first[at], second[at])):
            taken.update(pair)
            yield now.measures[pair[0]], now.measures[pair[1]]


def _in_groups(evidence: Evidence) -> Iterator[Incident]:
    """In one group, two measures of plainly different sizes each have the other's size."""
    now = evidence.now
    for name, own in now.breakdowns.items():
        if not (own.configured and len(own.ids) > 1 and (last := evidence.past[-1].breakdowns.get(name))):
            continue
        at, found = locate(own.ids, last.ids)
        jump = own.stats[..., Stat.SIZE] - last.stats[..., Stat.SIZE].take(at, axis=0)
        jump[~(np.abs(jump) > 0.5) | (own.stats[..., Stat.COUNT] < FEWEST_VALUES)] = 0
        risen = np.unique(np.flatnonzero(jump > 0) // len(now.measures))
        if not len(groups := risen[found[risen] & (jump[risen] < 0).any(axis=1)]):
            continue
        pairs = np.array([jump[groups].argmax(axis=1), jump[groups].argmin(axis=1)]).T
        # A swap moves the two by about as much, in opposite ways. Only such groups need their past.
        up, down = np.take_along_axis(jump[groups], pairs, axis=1).T
        mirrored = (np.abs(up + down) < (up - down) / 3) & (up - down > 8 * _noise(own, groups, pairs))
        if not len(groups := groups[mirrored]):
            continue
        pairs = pairs[mirrored]
        past = evidence.groups(name, own.ids[groups])[1][:, np.arange(len(groups))[:, None], pairs]
        mine = own.stats[groups[:, None], pairs]
        as_is, swapped = (evidence.expect(each, past) for each in (mine, mine[:, ::-1]))
        size, noise = as_is[..., Stat.SIZE], as_is.centre[..., Stat.WIDTH] / np.sqrt(mine[..., Stat.COUNT])
        spread = np.maximum(size.spread, noise) + evidence.doubt
        misfit, left = np.abs(size.change) / spread, np.abs(swapped.change[..., Stat.SIZE]) / spread
        fits = ((misfit > 3) & (size.beyond > 0) & (left < 4)).all(axis=1) & (misfit.max(axis=1) > 8)
        for each in np.flatnonzero(fits & (np.isfinite(past[..., 0, Stat.SIZE]).mean(axis=0) >= 0.5)):
            label, rows = own.label(groups[each]), evidence.group_rows(name, groups[each])
            for column, other in permutations(now.measures[measure] for measure in pairs[each]):
                message = f"For {label}, {column} has the values that {other} usually has. {_CAUSE}"
                yield Incident("swapped_columns", "error", message, rows, column=column, group=label)
        if fits.any():
            return


def _noise(own: Breakdown, groups: Ints, pairs: Ints) -> Floats:
    """For each group, the standard error of the sizes of its pair of measures."""
    stats = own.stats[groups[:, None], pairs]
    noise: Floats = (stats[..., Stat.WIDTH] / np.sqrt(stats[..., Stat.COUNT])).mean(axis=1)
    return noise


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
