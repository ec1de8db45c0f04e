"""`scale`: values that fit again once divided by a factor, in the whole load, a group or part of the rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from farout.monitor.grid import Grid, step
from farout.monitor.history import FEWEST_VALUES, Evidence, Expected, locate
from farout.monitor.incident import Incident
from farout.monitor.summary import QUANTILES, Stat
from farout.reports.words import number
from farout.stats.arrays import Bools, Floats, Ints

_UNITS = {
    2.54: "inches and centimetres",
    25.4: "inches and millimetres",
    3.28084: "metres and feet",
    1.609344: "miles and kilometres",
    1.852: "knots and km/h",
    3.6: "m/s and km/h",
    2.20462: "kilograms and pounds",
    28.3495: "ounces and grams",
    3.78541: "gallons and litres",
    60: "hours, minutes and seconds",
    3600: "hours and seconds",
    1024: "bytes and kibibytes",
    100: "cents or percent",
    1000: "thousands",
    10: "a moved decimal point",
    1e4: "basis points",
    1e6: "millions",
}
_CAUSES = _UNITS | {1 / factor: units for factor, units in _UNITS.items()}
_FACTORS = np.array(list(_CAUSES))


def check(evidence: Evidence) -> Iterator[Incident]:
    now, in_groups = evidence.now, list(_in_groups(evidence))
    for at in _moved(evidence):
        name = now.measures[at]
        factor = None if evidence.explained(name) else _factor(evidence, at) or _sign(evidence, at)
        own = [each for each in in_groups if each.column == name]
        # One large group can move its column, and a whole column moves every group.
        if factor and not (0 < len(own) <= 2 and sum(each.rows for each in own) < 0.98 * now.rows):
            in_groups = [each for each in in_groups if each not in own]
            yield _incident(name, None, now.rows, float(now.stats[at, Stat.MEDIAN]), factor)
        elif not own and not evidence.explained(name):
            yield from _in_part(evidence, at)
    yield from in_groups


def _moved(evidence: Evidence) -> list[int]:
    """The measures that are worth a closer look."""
    stats, now = evidence.stats, evidence.now
    size = stats[:, Stat.SIZE]
    moved = np.abs(size.change) > np.clip(2 * size.spread, 0.02, 0.3)
    moved |= stats.change[:, Stat.PLACES] != 0
    moved |= (stats.beyond[:, [Stat.SMALL, Stat.LARGE]] > 1).any(axis=1) | (
        stats.beyond[:, Stat.NEGATIVES] > 0
    )
    moved |= (np.abs(stats.change) > 4 * stats.spread)[:, QUANTILES].any(axis=1) & (
        now.stats[:, Stat.MIN] < 0
    )
    counted = now.stats[:, Stat.COUNT] * (1 - now.stats[:, Stat.ZEROS]) >= FEWEST_VALUES
    return list(np.flatnonzero(moved & counted & np.isfinite(size.change)))


def _factor(evidence: Evidence, at: int) -> float | None:
    now, size, width = evidence.now, evidence.stats[at, Stat.SIZE], evidence.stats[at, Stat.WIDTH]
    change, count = float(size.change), now.stats[at, Stat.COUNT] * (1 - now.stats[at, Stat.ZEROS])
    noise = width.centre / math.sqrt(count) * (not evidence.enough or count < 20)
    spread = math.hypot(size.spread, noise) + evidence.doubt
    deviations = abs(change) / spread
    same_shape = abs(width.change) < 4 * math.hypot(width.spread, noise) + 0.15 * width.centre + 0.01

    values = now.common[at][np.isfinite(now.common[at])]
    grid = Grid.of(np.array([each.common[at] for each in evidence.past]))
    # The list has the commonest values only, so a load that is merely unusual is off it too.
    if len(values) >= 3 and (grid.misses_step(values) or (size.beyond > spread and grid.misses_list(values))):
        factors = np.append(_FACTORS, step(values) / grid.step if grid.step else [])
        factors = factors[(factors > 0) & (np.abs(factors - 1) > 0.05)]
        # A Sunday in other units may look like a Monday, so each factor is matched with the past anew.
        past = np.repeat(evidence.past_stats[:, at, Stat.SIZE, None], len(factors), axis=1)
        left = np.abs(evidence.expect(size.observed - np.log(factors), past).change)
        fits = (grid.holds(values, factors) > 0.7) & (left < 5 * spread) & (left < abs(change) + 3 * spread)
        if (fits := fits & ((deviations > 2) | np.isin(factors, _FACTORS))).any():
            return float(factors[fits][np.argmin(left[fits])])
        if same_shape and deviations > 4 and abs(change) > math.log(1.5):
            return _nearest(change, spread)
    if abs(change) > math.log(30) and deviations > 4:
        return _nearest(change, spread) if same_shape or size.beyond > math.log(10) else None
    if not (same_shape and _same_signs(evidence.stats[at]) and evidence.enough) or evidence.is_early:
        return None
    if abs(change) > math.log(7) and deviations > 6 and size.beyond > math.log(3):
        return _nearest(change, spread)
    # A busy day raises several measures together, and by no particular factor.
    others = np.abs(np.delete(evidence.stats.change[:, Stat.SIZE], at))
    alone = not (others > abs(change) / 2).any()
    if abs(change) > math.log(1.5) and deviations > 8 and size.beyond > max(4 * spread, abs(change) / 2):
        factor = _nearest(change, spread)
        return factor if alone or (factor in _CAUSES and spread < 0.05) else None
    return None


def _same_signs(stats: Expected) -> Bools:
    """Whether the share of negatives is as usual. A factor keeps it, and a storm of delays does not."""
    negatives = stats[..., Stat.NEGATIVES]
    same: Bools = np.abs(negatives.change) < 0.3 + negatives.spread
    return same


def _sign(evidence: Evidence, at: int) -> float | None:
    """-1 if the quantiles are far from their past, and fit it once negated."""
    own, past = evidence.stats[at, QUANTILES], evidence.past_stats[:, at, QUANTILES]
    negated = evidence.expect(-own.observed[::-1], past)
    spread = own.spread + (0.02 + evidence.doubt / 4) * np.abs(own.centre).mean()
    misfit, left = np.abs(own.change) / spread, np.abs(negated.change) / spread
    turned = misfit.max() > 5 and (own.beyond / spread).max() > 2 and left.max() < max(3, misfit.max() / 5)
    return -1.0 if turned and evidence.stats.beyond[at, Stat.NEGATIVES] + (own.centre[0] < 0) > 0.5 else None


def _in_part(evidence: Evidence, at: int) -> Iterator[Incident]:
    """A tenth of the values or more are far larger, or far smaller, than any load's tenth was."""
    now = evidence.now
    for end, sign in ((Stat.LARGE, 1), (Stat.SMALL, -1)):
        own = evidence.stats[at, end]
        far = sign * own.change > max(math.log(30), 6 * (float(own.spread) + evidence.doubt))
        if far and own.beyond > math.log(10) and now.stats[at, Stat.COUNT] >= 4 * FEWEST_VALUES:
            name, factor = now.measures[at], _nearest(float(own.change), float(own.spread) + 0.3)
            share = float(np.clip(evidence.stats.change[at, Stat.SIZE] / math.log(factor), 0.1, 1))
            rows, observed = round(share * now.rows), math.exp(own.observed)
            if rows < FEWEST_VALUES:  # a few slips, which are cells to flag
                continue
            message = (
                f"About {rows:,} of {now.rows:,} values of {name} fit earlier loads once {_undone(factor)}. "
                f"{_cause(factor)}"
            )
            yield Incident(
                "scale", "error", message, rows, observed, math.exp(own.centre), name, factor=factor
            )
            return


def _in_groups(evidence: Evidence) -> Iterator[Incident]:
    now, reported = evidence.now, set[str]()
    for name, own in now.breakdowns.items():
        counts = own.stats[..., Stat.COUNT] * (1 - own.stats[..., Stat.ZEROS])
        groups, measures = _jumped(evidence, name, counts)
        if not len(groups):
            continue
        past = evidence.groups(name, own.ids[groups])[1][:, np.arange(len(groups)), measures]
        stats = evidence.expect(own.stats[groups, measures], past)
        regular = np.isfinite(past[..., Stat.SIZE]).mean(axis=0) >= 0.5
        regular &= np.nansum(past[..., Stat.COUNT], axis=0) >= 2 * FEWEST_VALUES
        factors = _group_factors(
            evidence, stats, measures, counts[groups, measures], len(own.ids), own.configured
        )
        told = set(reported)
        for each in np.flatnonzero(regular & (factors != 1)):
            column, mine = now.measures[measures[each]], stats.observed[each]
            if column not in told and not evidence.explained(column):
                reported.add(column)
                typical = math.exp(mine[Stat.SIZE]) * (-1 if mine[Stat.NEGATIVES] > 0.5 else 1)
                rows = evidence.group_rows(name, groups[each])
                yield _incident(column, own.label(groups[each]), rows, typical, float(factors[each]))


def _jumped(evidence: Evidence, name: str, counts: Floats) -> tuple[Ints, Ints]:
    """The groups and measures that are unlike each of the last few loads'. Only they need their past."""
    own = evidence.now.breakdowns[name]
    width = counts.shape[1]
    cells = np.flatnonzero((counts >= 3) & (len(own.ids) > 1))
    for each in reversed(evidence.past[-3:]):
        if len(cells) and (before := each.breakdowns.get(name)):
            (at, found), (groups, measures) = locate(own.ids, before.ids), np.divmod(cells, width)
            mine = own.stats.reshape(-1, Stat.MIN).take(cells, axis=0).T
            theirs = before.stats.reshape(-1, Stat.MIN).take(at[groups] * width + measures, axis=0).T
            values = counts.take(cells)
            noise = np.maximum(mine[Stat.WIDTH], theirs[Stat.WIDTH]) / np.sqrt(values)
            least = np.where(values < FEWEST_VALUES, 2, np.clip(5 * noise, 0.4, 2))
            alike = found[groups]
            for stat, most in ((Stat.SIZE, least), (Stat.NEGATIVES, 0.8), (Stat.GRAIN, 0.5)):
                alike &= np.abs(mine[stat] - theirs[stat]) < most
            cells = cells[~alike]
    return np.divmod(cells, width)


def _group_factors(
    evidence: Evidence, stats: Expected, measures: Ints, counts: Floats, groups: int, configured: bool
) -> Floats:
    """For some groups' measures, the factor that each is off by, or 1."""
    size, width, negatives = stats[:, Stat.SIZE], stats[:, Stat.WIDTH], stats[:, Stat.NEGATIVES]
    noise = width.centre / np.sqrt(counts)
    spread = np.maximum(size.spread, noise) + evidence.doubt
    change = np.abs(size.change)
    # The more groups there are, the further one of them strays by chance.
    deviations = change / spread - math.log10(max(groups / 20, 1)) - (not configured)
    same_shape = np.abs(width.change) < 4 * np.maximum(width.spread, noise) + 0.15 * width.centre
    # A factor changes how many decimals the values have. Larger orders and longer delays do not.
    grain = stats[:, Stat.GRAIN]
    regrained = (
        (np.abs(grain.change) > np.maximum(0.6, 5 * grain.spread)) & (grain.beyond > 0.3) & (counts >= 4)
    )
    finer = grain.observed > evidence.stats.highest[measures, Stat.GRAIN] + 0.5
    converted = regrained & (change > np.where(finer, math.log(1.5), math.log(15)))
    large = (change > math.log(25)) & (deviations > 5) & (size.beyond > math.log(4))
    large &= same_shape & (counts >= FEWEST_VALUES) | (grain.beyond > 0.3)
    medium = (change > math.log(7)) & (deviations > 8) & (size.beyond > math.log(4))
    small = (change > math.log(1.5)) & (deviations > 12) & (size.beyond > 0.7 * change)
    steady = same_shape & _same_signs(stats) & (counts >= FEWEST_VALUES)
    steady &= evidence.enough and not evidence.is_early
    factors = np.ones(len(counts))
    for at in np.flatnonzero(converted | large | (steady & (medium | small))):
        factor = _nearest(float(size.change[at]), float(spread[at]))
        factors[at] = factor if converted[at] or large[at] or medium[at] or factor in _CAUSES else 1
    turned = (negatives.beyond > 0.8) & (change < 3 * spread) & (counts >= FEWEST_VALUES)
    return np.where(turned & (negatives.observed % 1 == 0), -1, factors)


def _nearest(change: float, spread: float) -> float:
    """The factor that a change of size suggests: a power of ten or a change of unit, if one is near."""
    left = np.abs(change - np.log(_FACTORS))
    # Powers of ten are much the commonest, so they win a close call.
    at = np.argmin(left - spread * np.isin(_FACTORS, (100, 1000, 0.01, 0.001)))
    return float(_FACTORS[at]) if left[at] < 2.5 * spread else float(f"{math.exp(change):.3g}")


def _incident(column: str, group: str | None, rows: int, observed: float, factor: float) -> Incident:
    message = (
        f"{column}{f' for {group}' if group else ''} is typically {number(observed)}, and fits earlier loads "
        f"once {_undone(factor)}, at {number(observed / factor)}. {_cause(factor)}"
    )
    return Incident("scale", "error", message, rows, observed, observed / factor, column, group, factor)


def _undone(factor: float) -> str:
    return f"multiplied by {number(1 / factor)}" if factor < 1 else f"divided by {number(factor)}"


def _cause(factor: float) -> str:
    if factor < 0:
        return "Its sign has probably been reversed."
    return f"Its unit has probably changed{f' ({_CAUSES[factor]})' if factor in _CAUSES else ''}."
