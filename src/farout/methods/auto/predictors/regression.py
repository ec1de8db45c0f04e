"""Predict a cell from the other measures of its row, with a spread that follows the prediction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import ClassVar

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.scale import LINEAR, Scale
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.predictors.group import FEWEST
from farout.methods.auto.predictors.robust_fit import (
    FEWEST_ROWS,
    ONE_SD,
    VALUES_PER_BAND,
    Design,
    Term,
    plans,
)
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices

_BROKEN = 4
"""A residual of more spreads than this breaks the relation."""
_EXCEPTION_SHARE, _SMALL_EXCEPTION = 0.03, 0.2
_SOLVED_ROWS, _MOST_KNOTS = 4000, 12
_GROUP_VALUES = 30
"""The weight, in values, of the table's spread against a group's own."""
_ROWS_PER_GROUP, _MOST_CELLS = 16, 1 << 20


@stored("term", "column scale slope limit")
@dataclass(frozen=True)
class FittedTerm:
    column: int
    scale: Scale
    slope: float
    limit: float
    """If not zero, larger inputs count as this: a straight term would explode in a model of logarithms."""


@stored("regression", "column scale density terms offset factor knots bend width growth zero_state")
@dataclass(frozen=True)
class Regression(Predictor):
    terms: tuple[FittedTerm, ...]
    offset: Floats
    """Per group. NaN where the relation does not hold."""
    factor: Floats
    """Per group, on the spread."""
    knots: Floats
    """Values of the linear prediction, at which the next two are known."""
    bend: Floats
    width: Floats
    growth: float
    """How fast the spread grows beyond the knots."""
    zero_state: bool

    signal: ClassVar[str] = "regression"

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(term.column for term in self.terms))

    def linear(self, rows: Rows) -> Floats:
        total = self.offset.take(rows.group, mode="wrap")
        for term in self.terms:
            values = rows.input(term.column, term.scale)
            total += term.slope * (np.clip(values, -term.limit, term.limit) if term.limit else values)
        return total

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        linear = self.linear(rows)
        profile = np.interp(linear, self.knots, self.bend + 1j * self.width)
        beyond = np.abs(linear - np.clip(linear, self.knots[0], self.knots[-1]))
        spread = (profile.imag + self.growth * beyond) * self.factor[rows.group]
        if self.zero_state:
            spread[rows.value(self.column) == 0] = np.nan
        return linear + profile.real, spread

    def screen(self, rows: Rows) -> tuple[Bools, Bools]:
        """Most cells are ordinary even for the narrowest band, and need no prediction."""
        residual, (lower, upper) = rows.value(self.column, self.scale) - self.linear(rows), self._ordinary
        if len(lower) > 1:
            lower, upper = lower.take(rows.group, mode="wrap"), upper.take(rows.group, mode="wrap")
        unusual, abstained = np.zeros(len(rows), bool), np.isnan(residual)
        if self.zero_state:
            abstained |= rows.value(self.column) == 0
        at = np.flatnonzero((residual < lower) | (residual > upper))
        unusual[at] = super().screen(rows.take(at))[0]
        return unusual, abstained

    @cached_property
    def _ordinary(self) -> tuple[Floats, Floats]:
        """Per group, the residuals from the linear prediction that are ordinary at every knot."""
        (low, high), knots = self.density.limits, list(zip(self.bend, self.width, strict=True))
        lower = reduce(np.maximum, (bend + low * width * self.factor for bend, width in knots))
        return lower, reduce(np.minimum, (bend + high * width * self.factor for bend, width in knots))

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        usual = f"the {{}} expected from this row's {wording.listed([rows.names[k] for k in self.inputs])}"
        return [wording.against(*pair, usual) for pair in zip(value.tolist(), expected.tolist(), strict=True)]


def learn(sample: Sample) -> Iterator[Predictor]:
    """For each column that others predict: the best regression, then reserves that lack one input."""
    from_each_group = cache(lambda: _from_each_group(sample))
    for target, term_sets in plans(sample):
        for terms in term_sets:
            usable = sample.usable(target[0])
            for k, _ in terms:
                usable = usable & ~np.isnan(sample.rows.input(k))
            if usable.sum() >= FEWEST_ROWS:
                model = _fit(sample, np.flatnonzero(usable), terms, target)
                if len(model.offset) > 1:
                    model = _with_exceptions(model, from_each_group())
                yield model.calibrated(sample.rows)


def _fit(sample: Sample, at: Ints, terms: Sequence[Term], target: Term) -> Regression:
    (j, scale), rows = target, sample.rows.take(at)
    design = Design.of(sample, at[:: 1 + len(at) // _SOLVED_ROWS], terms, target)
    slopes = design.solve(4)[0] * design.unit[-1] / design.unit[:-1]
    constant, extent = design.shift[-1] + slopes[0] - (slopes * design.shift[:-1]).sum(), design.unit[-1]
    offset = np.full(len(sample.groups[j].median), constant)
    for slope, medians in zip(slopes[1:], design.medians, strict=False):
        offset += slope * medians
    fitted_terms = tuple(
        FittedTerm(k, on, float(slope), float(np.abs(rows.value(k)).max()) * (on == LINEAR != scale))
        for (k, on), slope in zip(terms, slopes[len(slopes) - len(terms) :], strict=True)
    )
    traits, none = sample.traits[j], np.empty(0)
    model = Regression(
        j,
        scale,
        UNCALIBRATED,
        fitted_terms,
        offset,
        np.ones(len(offset)),
        none,
        none,
        none,
        0,
        traits.zero_state,
    )
    linear = model.linear(rows)
    residual = rows.value(j, scale) - linear
    knots, bend, width = _profile(linear, residual)
    levels = scale.inverse(knots)
    # Between the values of a short list, an exact relation is more likely a custom than a rule.
    gap = np.minimum(0.5 * traits.digits.gap, 0.2 * np.abs(levels)) * bool(len(traits.digits.listed))
    width = np.maximum(
        np.hypot(width, np.maximum(0.3 * traits.step, gap) * scale.slope(levels)), 1e-6 * extent
    )
    width = np.maximum(width, _allowance(residual, np.interp(linear, knots, width), extent))
    width *= np.sqrt(1 + 3 * len(slopes) / len(at))
    growth = min(float(max(width[0], width[-1]) / extent), 0.3)
    model = replace(model, knots=knots, bend=bend, width=width, growth=growth)
    return model if len(offset) == 1 else _with_group_effects(model, sample.groups[j].spread, rows)


def _with_group_effects(model: Regression, plain_spread: Floats, rows: Rows) -> Regression:
    """The model with each group's offset and spread, as far as the sample supports them."""
    centre, spread = model.predict(rows)
    z, group = (rows.value(model.column, model.scale) - centre) / spread, rows.group
    count = np.bincount(group, minlength=len(model.offset))

    def shrunk(values: Floats) -> Floats:
        sums = np.bincount(group, values - values.mean(), len(count))
        seen = count > 0
        between = ((sums[seen] ** 2 / count[seen]).sum() - seen.sum() * values.var()) / len(values)
        # A group never leans much on one row, or a wrong cell would vouch for itself.
        return sums / (count + max(values.var() / max(between, 1e-9), 2))

    shift = shrunk(np.clip(z, -2, 2))
    usual = np.bincount(group, spread, len(count)) / np.maximum(count, 1)
    size = np.log(np.clip(np.abs(z - shift[group]), 0.2, 4))
    hint = np.log(plain_spread)
    hint = np.nan_to_num(hint - np.nansum(hint[group]) / max(np.count_nonzero(~np.isnan(hint[group])), 1))
    slope = np.clip(1.3 * (hint[group] * size).sum() / ((hint[group] ** 2).sum() + _GROUP_VALUES), 0, 1)
    factor = np.exp(slope * hint + 1.3 * shrunk(size - slope / 1.3 * hint[group]))
    return replace(model, offset=model.offset + shift * usual, factor=factor)


def _allowance(residual: Floats, spread: Floats, extent: float) -> float:
    """The least spread, where a near-exact relation has many small exceptions such as discounts or fees."""
    size = np.abs(residual)
    exceptions = np.sort(size[(size > 2 * _BROKEN * spread) & (size < _SMALL_EXCEPTION * extent)])
    many = len(exceptions) > max(_EXCEPTION_SHARE * len(size), FEWEST)
    return float(exceptions[int(ONE_SD * len(exceptions))]) / _BROKEN if many else 0.0


def _from_each_group(sample: Sample) -> Rows:
    """The sample, or one with some rows of every group if it misses any."""
    sizes, rows = sample.data.group_sizes, sample.rows
    size = min(_ROWS_PER_GROUP, _MOST_CELLS // (len(rows.names) * len(sizes)))
    if size <= FEWEST or (np.bincount(rows.group, minlength=len(sizes)) >= np.minimum(sizes, size)).all():
        return rows
    return Rows.of(sample.data.sample(rows.names, size, per_group=True), rows.names, sample.traits)


def _with_exceptions(model: Regression, rows: Rows) -> Regression:
    """The model, moved or withdrawn for groups in which most rows break it: a country with its own tax."""
    centre, spread = model.predict(rows)
    residual, count = rows.value(model.column, model.scale) - centre, len(model.offset)
    broken = np.bincount(rows.group, np.abs(residual) > _BROKEN * spread, count)
    odd = (broken >= FEWEST) & (broken > 0.5 * np.bincount(rows.group, ~np.isnan(residual + spread), count))
    if not odd.any():
        return model
    at = np.flatnonzero(odd[rows.group])
    group = rows.group[at]
    shift = np.where(odd, Slices.of(residual[at], group, count).median, 0)
    scatter = Slices.of(np.abs(residual[at] - shift[group]) / spread[at], group, count).quantile(ONE_SD)
    return replace(model, offset=np.where(scatter > _BROKEN / 2, np.nan, model.offset + shift))


def _profile(fitted: Floats, residual: Floats) -> tuple[Floats, Floats, Floats]:
    """The median and the spread of the residuals in bands of the prediction, narrower towards its ends."""
    count = len(fitted)
    bands = min(_MOST_KNOTS, max(1, count // VALUES_PER_BAND))
    even = np.arange(bands + 1) / bands
    share = 0.85 if count > 3 * _MOST_KNOTS * VALUES_PER_BAND else 0
    edges = np.rint(count * (share * (1 - np.cos(np.pi * even)) / 2 + (1 - share) * even)).astype(int)
    order = fitted.argsort()
    fitted, residual = fitted[order], residual[order]
    knots = fitted[(edges[:-1] + edges[1:]) // 2]

    def in_bands(values: Floats, share: float) -> Floats:
        return np.array([np.sort(values[a:b])[int(share * (b - a))] for a, b in pairwise(edges.tolist())])

    bend = in_bands(residual, 0.5)
    width = in_bands(np.abs(residual - np.interp(fitted, knots, bend)), ONE_SD)
    # A median varies by pi / 2 times as much as a mean; bends that are no larger than that are dropped.
    bend *= bend**2 / (bend**2 + np.pi * width**2 / (edges[1:] - edges[:-1]) + 1e-300)
    if bands == 1:
        return fitted[[count // 10, -1 - count // 10]], bend.repeat(2), width.repeat(2)
    return knots, bend, np.maximum(width, width.mean() / 20)
