"""A column judged by its groups alone: a scale, and a centre and a spread for each group."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from farout.methods.auto import density, groups, mistakes
from farout.methods.auto.calibration import FIRST_RATE
from farout.methods.auto.habits import Habits
from farout.methods.auto.model import Column, Model
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices

_FEWEST_TO_CHOOSE = 20
_TIED_SPREAD = 0.1
"""The spread, relative to its value, that is granted to a group whose middle values are all the same."""
_ALIKE = 0.02
"""Groups that explain less than this share of the variance are one population."""
_LARGE_GROUP = 200
_MANY_GROUPS = 10_000
"""With more, the scale is chosen from the sampled groups alone."""


def first_guess(habits: Habits, stats: Mapping[str, Floats], values: Floats, group: Ints) -> Column:
    values = np.abs(values) if habits.returns else values
    known = ~np.isnan(values) & ~np.isin(values, habits.apart)
    values, group = values[known], group[known]
    count = len(stats["n"])
    pooled = stats if count == 1 else groups.describe({"": []}, "", Slices.of(values))
    own = _with_pooling(stats, pooled, values, group) if count > 1 else stats
    knee = _scale(habits, own, values, group)
    centre, spread = _centre_and_spread(pooled, habits.log_knee, habits.step)
    return Column(
        habits=habits,
        assessed=(stats["usable"] >= groups.FEWEST) & (stats["size"].max(initial=0) >= groups.FEWEST),
        common=groups.Listed(stats["common_group"], stats["common_value"]),
        reversals=groups.Listed(stats["reversed_group"], stats["reversed_value"]),
        models=[
            _with_best_spread(Model(knee, *_centre_and_spread(own, knee, habits.step)), own, values, group)
        ],
        table=Model(habits.log_knee, np.repeat(centre, count), np.repeat(spread, count)),
        rates=FIRST_RATE * mistakes.SHARES,
        placeholders=np.array([] if habits.filler is None else [habits.filler]),
        rarity=1 / (len(values) + 1),
    )


def _with_pooling(
    stats: Mapping[str, Floats], pooled: Mapping[str, Floats], values: Floats, group: Ints
) -> Mapping[str, Floats]:
    """The table's statistics in place of the small groups', if an analysis of ranks finds them all alike."""
    order = values.argsort()
    ordered, group = values[order], group[order]
    edges = np.flatnonzero(np.diff(ordered, prepend=np.nan, append=np.nan))
    rank = np.repeat(edges[:-1] + edges[1:], np.diff(edges)) / max(len(values), 1) - 1
    size = np.bincount(group)
    pairs = (size * (size - 1)).sum() / 2
    if pairs < _ALIKE**-2 or not rank.any():
        return stats
    # In the middle or not, as well as high or low: groups can differ in spread alone.
    for score in (rank, np.abs(rank) - np.abs(rank).mean()):
        weights = 1 / np.maximum(size - 1, 1)
        products = ((np.bincount(group, score) ** 2 - np.bincount(group, score**2)) * weights).sum()
        if products > _ALIKE * score.var() * size[size > 1].sum():
            return stats
    ordinary = (stats["middle"] >= ordered[len(ordered) // 500]) & (
        stats["middle"] <= ordered[-1 - len(ordered) // 500]
    )
    alike = (stats["size"] < _LARGE_GROUP) & ordinary
    return {name: np.where(alike, pooled[name], stats[name]) for name in groups.SHAPE}


def _with_best_spread(model: Model, stats: Mapping[str, Floats], values: Floats, group: Ints) -> Model:
    """One spread for all small groups, if that fits better: a second hump makes their own ones erratic."""
    small = (stats["size"] < _LARGE_GROUP) & (stats["high"] > stats["low"])
    if small.sum() < _FEWEST_TO_CHOOSE:
        return model
    shared = np.where(small, np.quantile(model.spread[small], 0.25), model.spread)
    residual = np.arcsinh(values / model.knee) - model.offset[group]
    group, residual = group[residual != 0], residual[residual != 0]

    def likelihood(spread: Floats) -> float:
        z = residual / spread[group]
        right = density.likelihood(z, density.estimate(z, density.Evidence.none(len(z))))
        return float(np.log(right / spread[group] + 1e-3 / (np.abs(residual) + shared[group])).sum())

    return replace(model, spread=max(model.spread, shared, key=likelihood))


def _scale(habits: Habits, stats: Mapping[str, Floats], values: Floats, group: Ints) -> float:
    """The knee at which the column is most nearly normal within its groups."""
    if len(values) < _FEWEST_TO_CHOOSE:
        wide = (stats["high"] > 5 * stats["low"]).any() and not habits.signed
        return habits.typical if wide else habits.linear_knee
    thin = slice(None, None, 1 + len(values) // 3000)
    values, group = values[thin], group[thin]
    if len(stats["size"]) > _MANY_GROUPS:
        met, group = np.unique(group, return_inverse=True)
        stats = {name: stats[name][met] for name in groups.SHAPE}

    def likelihood(knee: float) -> float:
        centre, spread = _centre_and_spread(stats, knee, habits.step)
        z = np.minimum(np.abs(np.arcsinh(values / knee) - centre[group]) / spread[group], 1e6)
        right = 0.39 * (1 + z**2 / 10) ** -5.5 / (spread[group] * np.hypot(values, knee))
        return float(np.log(right + 0.03 / np.hypot(values, habits.typical / 10)).sum())

    # A near tie goes to the logarithm, since amounts tend to vary in proportion, unless they hardly vary.
    narrow = (stats["high"] - stats["low"] < 0.3 * np.abs(stats["middle"]))[group].mean() > 0.5
    log_knee = habits.log_knee / (100 if habits.zero_heavy else 1)
    bonus = {log_knee: 0 if habits.signed else 1, habits.typical: 0, habits.linear_knee: 4 * narrow}
    return max(bonus, key=lambda knee: likelihood(knee) + bonus[knee])


def _centre_and_spread(stats: Mapping[str, Floats], knee: float, step: float) -> tuple[Floats, Floats]:
    """Per group, on the scale asinh(x / knee). Small groups borrow their spread from the rest."""
    size, middle = stats["size"], stats["middle"]
    centre = np.arcsinh(middle / knee)
    width = np.arcsinh(stats["high"] / knee) - np.arcsinh(stats["low"] / knee)
    # Blom's plotting position, and Tukey's lambda approximation of the normal quantile.
    p = (size - stats["trim"] - 0.375) / (size + 0.25)
    spread = width / np.where(size > 3, 2 * 4.91 * (p**0.14 - (1 - p) ** 0.14), 0.45)
    unit = 1 / np.hypot(middle, knee)
    varied = (size >= groups.FEWEST) & (width > 0)
    spread = np.where(varied, spread, _TIED_SPREAD * np.abs(middle) * unit)
    spread = np.log(np.maximum(np.hypot(spread, 0.3 * step * unit), 1e-300))
    noise = 0.9 / np.maximum(size - 2.3, 0.1)
    known = size >= groups.FEWEST
    if not known.any():
        return np.nan_to_num(centre), np.ones(len(size))
    pool = varied if varied.any() else known
    weights = 1 / (noise[pool] + 0.05)
    typical = np.average(spread[pool], weights=weights)
    between = max(np.average((spread[pool] - typical) ** 2 - noise[pool], weights=weights), 0.01)
    own = between / (between + noise)
    spread = own * spread + (1 - own) * typical
    doubt = np.sqrt(1 + 1.5 / np.maximum(size, 1)) if known.sum() > 1 else 1
    # A group with no centre of its own, such as one that is nearly all zeros, could be like any other.
    spread = np.where(known, np.exp(spread) * doubt, np.hypot(np.exp(typical), centre[known].std()))
    return np.where(known, centre, np.median(centre[known])), spread
