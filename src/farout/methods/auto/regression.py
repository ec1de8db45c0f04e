"""A robust regression of one column on a few others, with a spread that follows the prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from farout.methods.auto.habits import Habits
from farout.methods.auto.model import Column, Model, Rows
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices

Term = tuple[int, float]
"""A column, and the knee of the scale that it enters on."""

_BROKEN, _FEWEST_WITNESSES = 4, 3
_EXCEPTION_SHARE, _SMALL_EXCEPTION = 0.03, 0.2
_SOLVED_ROWS = 5000
_ONE_SD = 0.68
"""The share of a normal sample within one standard deviation."""
_MOST_KNOTS = 12
_VALUES_PER_KNOT = 60
_GROUP_VALUES = 30
"""The weight, in values, of the table's spread against a group's own."""


@dataclass(frozen=True)
class Design:
    """A regression's data. The groups' medians are regressors too: they carry what the sample misses."""

    matrix: Floats
    """By variable and row, standardised: the constant, the medians, the terms and the response."""
    terms: list[Term]
    medians: list[Floats]
    shift: Floats
    unit: Floats
    floor: Floats
    """The least spread of each response: that of its rounding."""

    @classmethod
    def of(
        cls, columns: Sequence[Column], rows: Rows, at: Ints, terms: Sequence[Term], target: Term
    ) -> Design:
        every = [*terms, target]
        group = rows.group[at]
        medians = [columns[k].scaled_medians(knee) for k, knee in every if len(columns[k].assessed) > 1]
        regressors = [own[group] for own in medians] + [rows.scaled(*term)[at] for term in every]
        matrix = np.array([np.ones(len(at)), *regressors])
        low, shift, high = _order_statistics(matrix[:, :: max(1, len(at) // 200)], (0.1, 0.5, 0.9))
        unit = np.where(
            high > low, high - low, np.where(shift == 0, np.abs(matrix).max(axis=1), np.abs(shift))
        )
        unit[unit == 0], shift[0] = 1, 0
        matrix -= shift[:, None]
        matrix /= unit[:, None]
        rounding = 0.3 * columns[target[0]].habits.step / np.hypot(rows.values[target[0], at], target[1])
        return cls(matrix, list(terms), medians, shift, unit, np.maximum(rounding / unit[-1], 1e-6))

    def gram(self, weights: Floats) -> Floats:
        weighted = self.matrix * np.sqrt(weights)
        gram: Floats = weighted @ weighted.T
        gram.flat[:: len(gram) + 1] += 1e-13 * gram.diagonal() + 1e-12 * gram[0, 0]
        return gram

    def solve(self, steps: int) -> tuple[Floats, Floats, float]:
        """Coefficients, weights and mean log-likelihood, by reweighted least squares with Cauchy weights."""
        response = self.matrix[-1]
        weights = 1 / (1 + np.abs(self.matrix[1:]).max(axis=0) ** 2) ** 2
        for _ in range(steps):
            gram = self.gram(weights)
            coefficients = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
            fitted = np.einsum("i,ij->j", coefficients, self.matrix[:-1])
            residual = response - fitted
            spread, widest = _rough_spread(fitted, residual)
            spread = np.maximum(spread, self.floor)
            misfit = 1 + (residual / spread) ** 2 / 4
            weights = 1 / (misfit * np.maximum(spread, widest / 10) ** 2)
        loss = np.log(spread * self.unit[-1]) + 2.5 * np.log(np.minimum(misfit, 25))
        return coefficients.astype(float), weights, -float(loss.mean())


def fit(columns: Sequence[Column], rows: Rows, at: Ints, terms: Sequence[Term], target: Term) -> Model:
    """The model of `target` on `terms`, from the rows `at`."""
    design = Design.of(columns, rows, at[:: 1 + len(at) // _SOLVED_ROWS], terms, target)
    standard, _, _ = design.solve(4)
    slopes = standard * design.unit[-1] / design.unit[:-1]
    column, group = columns[target[0]], rows.group[at]
    offset = np.full(len(column.assessed), design.shift[-1] + slopes[0] - (slopes * design.shift[:-1]).sum())
    for slope, medians in zip(slopes[1:], design.medians, strict=False):
        offset += slope * medians
    own = []
    for (k, knee), slope in zip(terms, slopes[len(slopes) - len(terms) :], strict=True):
        # A straight term in a model of logarithms would grow exponentially beyond the data.
        explosive = knee == columns[k].habits.linear_knee and target[1] != column.habits.linear_knee
        own.append((k, knee, float(slope), float(np.abs(rows.scaled(k, knee)[at]).max()) if explosive else 0))
    model = Model(target[1], offset, np.ones(len(offset)), own)

    response, fitted = rows.scaled(*target)[at], model.linear(rows, at)
    knots, bend, width = _profile(fitted, response - fitted)
    levels = target[1] * np.sinh(knots)
    # Between the values of a short list, an exact relation is more likely a habit than a rule.
    gap = np.minimum(0.5 * column.habits.digits.gap, 0.2 * np.abs(levels)) * bool(
        len(column.habits.digits.listed)
    )
    rounding = np.maximum(0.3 * column.habits.step, gap) / np.hypot(levels, target[1])
    width = np.maximum(np.hypot(width, rounding), 1e-6 * design.unit[-1])
    width = np.maximum(width, _allowance(response - fitted, np.interp(fitted, knots, width), design.unit[-1]))
    width *= np.sqrt(1 + 3 * len(slopes) / len(at))
    growth = min(float(max(width[0], width[-1]) / design.unit[-1]), 0.3)
    model = replace(model, knots=knots, bend=bend, width=width, growth=growth)
    if len(offset) == 1:
        return model
    centre, spread = model.predict(rows, at)
    return _with_group_effects(model, column, group, (response - centre) / spread, spread)


def _with_group_effects(model: Model, column: Column, group: Ints, z: Floats, spread: Floats) -> Model:
    """The model with each group's own offset and spread, as far as the sample supports them."""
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
    hint = np.log(column.alone.spread)
    hint -= hint[group].mean()
    slope = np.clip(1.3 * (hint[group] * size).sum() / ((hint[group] ** 2).sum() + _GROUP_VALUES), 0, 1)
    factor = np.exp(slope * hint + 1.3 * shrunk(size - slope / 1.3 * hint[group]))
    return replace(model, offset=model.offset + shift * usual, spread=factor)


def _allowance(residual: Floats, spread: Floats, extent: float) -> float:
    """The least spread, where a near-exact relation has many small exceptions such as discounts or fees."""
    size = np.abs(residual)
    exceptions = np.sort(size[(size > 2 * _BROKEN * spread) & (size < _SMALL_EXCEPTION * extent)])
    many = len(exceptions) > max(_EXCEPTION_SHARE * len(size), _FEWEST_WITNESSES)
    return float(exceptions[int(_ONE_SD * len(exceptions))]) / _BROKEN if many else 0.0


def with_exceptions(model: Model, j: int, rows: Rows, habits: Habits) -> Model:
    """The model, moved or withdrawn for groups in which most rows break it: a country with its own tax."""
    centre, spread = model.predict(rows)
    z = (rows.scaled(j, model.knee) - centre) / spread
    z[np.isin(rows.values[j], habits.apart)] = np.nan
    count = len(model.offset)
    broken = np.bincount(rows.group, np.abs(z) > _BROKEN, count)
    odd = (broken >= _FEWEST_WITNESSES) & (broken > 0.5 * np.bincount(rows.group, ~np.isnan(z), count))
    if not odd.any():
        return model
    at = np.flatnonzero(odd[rows.group])
    group, residual = rows.group[at], (z * spread)[at]
    shift = np.where(odd, Slices.of(residual, group, count).median, 0)
    scatter = Slices.of(np.abs(residual - shift[group]) / spread[at], group, count).quantile(_ONE_SD)
    return replace(model, offset=np.where(scatter > _BROKEN / 2, np.nan, model.offset + shift))


def _rough_spread(fitted: Floats, residual: Floats) -> tuple[Floats, float]:
    """Each row's spread, from a few equal bands of the prediction; and the largest."""
    thin = slice(None, None, 1 + len(fitted) // 1500)
    order = fitted[thin].argsort()
    bands = min(5, max(1, len(order) // _VALUES_PER_KNOT))
    order = order[len(order) % bands :].reshape(bands, -1)
    width = np.sort(np.abs(residual[thin][order]), axis=1)[:, int(_ONE_SD * order.shape[1])]
    return np.interp(fitted, fitted[thin][order[:, order.shape[1] // 2]], width), float(width.max())


def _profile(fitted: Floats, residual: Floats) -> tuple[Floats, Floats, Floats]:
    """The median and the spread of the residuals in bands of the prediction, narrower towards its ends."""
    count = len(fitted)
    bands = min(_MOST_KNOTS, max(1, count // _VALUES_PER_KNOT))
    even = np.arange(bands + 1) / bands
    share = 0.85 if count > 3 * _MOST_KNOTS * _VALUES_PER_KNOT else 0
    edges = np.rint(count * (share * (1 - np.cos(np.pi * even)) / 2 + (1 - share) * even)).astype(int)
    order = fitted.argsort(kind="stable")
    fitted, residual = fitted[order], residual[order]
    knots = fitted[(edges[:-1] + edges[1:]) // 2]

    def in_bands(values: Floats, share: float) -> Floats:
        return np.array([np.sort(values[a:b])[int(share * (b - a))] for a, b in pairwise(edges.tolist())])

    bend = in_bands(residual, 0.5)
    width = in_bands(np.abs(residual - np.interp(fitted, knots, bend)), _ONE_SD)
    # A median varies by pi / 2 times as much as a mean; bends that are no larger than that are dropped.
    bend *= bend**2 / (bend**2 + np.pi * width**2 / (edges[1:] - edges[:-1]) + 1e-300)
    if bands == 1:
        return fitted[[count // 10, -1 - count // 10]], bend.repeat(2), width.repeat(2)
    return knots, bend, np.maximum(width, width.mean() / 20)


def _order_statistics(matrix: Floats, shares: Sequence[float]) -> Floats:
    return np.sort(matrix, axis=1)[:, [int(share * matrix.shape[1]) for share in shares]].T
