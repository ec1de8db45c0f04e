"""Robust least squares of one column on a few others, and the choice of those others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from farout.methods.auto.column.scale import LINEAR, Scale
from farout.methods.auto.predictors.sample import Sample
from farout.stats.arrays import Bools, Floats, Ints

Term = tuple[int, Scale]
"""A column, and the scale that it enters on."""
Plan = tuple[Term, list[list[Term]]]
"""A response, and sets of terms for it: the best, then the best without each of its columns."""

FEWEST_ROWS = 15
ONE_SD = 0.68
"""The share of a normal sample within one standard deviation."""
VALUES_PER_BAND = 60
_SEARCH_ROWS, _SEARCH_CELLS, _FEWEST_SEARCHED = 2500, 100_000, 500
"""A wide table has its terms chosen on fewer rows. They are then fitted on the whole sample."""
_POOL, _MOST_TERMS = 7, 5
_LEAST_GAIN = 0.06
"""The least fall in the log variance of the residuals for which a term is kept."""
_MOST_LEFT = 0.7
"""A relation that leaves more of the variance than this is not worth its cost."""
_WEAKEST = 0.4
"""A column that has no correlation as strong as this is judged alone."""
_WIDE, _GAPS = 40, 0.01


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
    def of(cls, sample: Sample, at: Ints, terms: Sequence[Term], target: Term) -> Design:
        every, rows = [*terms, target], sample.rows.take(at)
        grouped = len(sample.groups[0].median) > 1
        medians = [scale.forward(sample.groups[k].median) for k, scale in every if grouped]
        regressors = [each[rows.group] for each in medians] + [rows.value(*term) for term in every]
        matrix = np.array([np.ones(len(at)), *regressors])
        thin = np.sort(matrix[:, :: max(1, len(at) // 200)], axis=1)
        low, shift, high = thin[:, [int(share * thin.shape[1]) for share in (0.1, 0.5, 0.9)]].T
        unit = np.where(high > low, high - low, np.abs(matrix).max(axis=1))
        unit[unit == 0], shift[0] = 1, 0
        matrix -= shift[:, None]
        matrix /= unit[:, None]
        rounding = 0.3 * sample.traits[target[0]].step * target[1].slope(rows.value(target[0]))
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


def plans(sample: Sample) -> list[Plan]:
    """A plan for each column that the others predict."""
    columns = range(len(sample.traits))
    if len(columns) == 1 or len(sample.rows) < FEWEST_ROWS:
        return []
    thin = np.arange(0, len(sample.rows), -(-len(sample.rows) // _SEARCH_ROWS))
    trusted = np.array([~np.isnan(sample.rows.input(j)[thin]) for j in columns])
    responses = np.array([sample.usable(j)[thin] for j in columns])
    strengths = _strengths(sample, thin, responses)

    def plan(j: int, candidates: Iterable[int]) -> Plan | None:
        count, pool, complete = int(responses[j].sum()), [], responses[j]
        for k in list(candidates)[: min(_POOL, count // FEWEST_ROWS)]:
            if k != j and (complete & trusted[k]).sum() >= max(FEWEST_ROWS, count // 5):
                pool.append(k)
                complete = complete & trusted[k]
        at = thin[complete]
        step = len(at) // max(_SEARCH_CELLS // len(columns), _FEWEST_SEARCHED)
        return _search(sample, at[:: max(step, 1)], j, pool) if pool else None

    least = np.maximum(_WEAKEST, 3 / np.sqrt(responses.sum(axis=1) + 1))
    strong = np.flatnonzero(strengths.max(axis=1) > least).tolist()
    found = {j: plan(j, np.argsort(-strengths[j], kind="stable").tolist()) for j in strong}
    # A correlation may show only beside a third column: a depth predicts a height, given the width.
    for (j, _), (terms, *_) in list(filter(None, found.values())):
        for k in sorted({k for k, _ in terms} - set(found)):
            found[k] = plan(k, dict.fromkeys([j, *(other for other, _ in terms)]))
    return list(filter(None, found.values()))


def _strengths(sample: Sample, at: Ints, usable: Bools) -> Floats:
    """The larger of the plain and the partial correlation of each pair of columns, within groups."""
    rows = sample.rows.take(at)
    z = np.where(usable, np.clip(np.nan_to_num([group.residuals(rows) for group in sample.groups]), -3, 3), 0)
    z -= usable * (z.sum(axis=1) / np.maximum(usable.sum(axis=1), 1))[:, None]
    # Each pair is scaled by the rows that both have, or a sparse column would seem related to nothing.
    z = z.astype(np.float32)
    squares = (z * z) @ usable.T.astype(np.float32)
    correlation = z @ z.T / (np.sqrt(squares * squares.T) + 1e-9)
    strength: Floats = np.abs(correlation)
    if len(z) <= min(_WIDE, len(at) / 10):
        values, vectors = np.linalg.eigh(correlation)
        precision = vectors / (np.maximum(values, 0) + 0.05) @ vectors.T
        partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        strength = np.maximum(strength, partial)
    np.fill_diagonal(strength, 0)
    return strength


def _search(sample: Sample, at: Ints, j: int, pool: Sequence[int]) -> Plan | None:
    """Sums are linear and products are linear in logarithms, so both scales are tried."""
    scales = {k: (LINEAR, sample.traits[k].log) for k in (j, *pool)}
    tried = []
    for form, scale in enumerate(scales[j]):
        terms = [(k, scales[k][form]) for k in pool]
        if len(at) >= 10 * FEWEST_ROWS:
            terms += [(k, scales[k][1 - form]) for k in pool]
        design = Design.of(sample, at, terms, (j, scale))
        _, weights, likelihood = design.solve(5)
        likelihood += float(np.log(scale.slope(sample.rows.value(j)[at])).mean())
        # A straight line is the safer guess beyond the data, so the logarithm has to earn its place.
        tried.append((likelihood - form * 4 / len(at), scale, design, weights))
    _, scale, design, weights = max(tried, key=lambda trial: trial[0])
    gram, terms = design.gram(weights), design.terms
    handicap = np.where(np.arange(len(terms)) < len(pool), 0, 0.01 + 6 / len(at))
    least = max(_LEAST_GAIN, 2 * np.log(len(at)) / len(at))

    def best(without: int | None) -> tuple[float, list[Term]]:
        allowed = [i for i, term in enumerate(terms) if term[0] != without]
        variance, kept = _eliminate(gram, allowed, handicap, least)
        return variance, [terms[i] for i in kept]

    variance, full = best(None)
    most = _MOST_LEFT * _eliminate(gram, [], handicap, least)[0]
    if variance > most:
        return None
    inputs = sorted({k for k, _ in full})
    if len(sample.traits) > _WIDE:  # reserves would cost most of the time, so only gaps get one
        inputs = [k for k in inputs if np.isnan(sample.rows.value(k)).mean() > _GAPS]
    reserves = sorted(map(best, inputs), key=lambda reserve: reserve[0])
    distinct = dict.fromkeys(tuple(kept) for left, kept in reserves if kept and left <= most)
    return (j, scale), [full, *map(list, distinct)]


def _eliminate(gram: Floats, kept: list[int], handicap: Floats, least: float) -> tuple[float, list[int]]:
    """Backward elimination: the residual variance, and the terms that each explain enough."""
    fixed = len(gram) - 1 - len(handicap)
    index = [*range(fixed), *(fixed + i for i in kept), len(gram) - 1]
    inverse = np.linalg.inv(gram[np.ix_(index, index)])[fixed:, fixed:]
    while kept:
        explained = inverse[-1, :-1] ** 2 / (inverse[-1, -1] * inverse.diagonal()[:-1])
        gain = -np.log(np.clip(1 - explained, 1e-12, 1)) - handicap[kept]
        weakest = int(gain.argmin())
        if gain[weakest] >= least and len(kept) <= _MOST_TERMS:
            break
        rest = np.arange(len(inverse)) != weakest
        inverse = inverse - np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        inverse, kept = inverse[rest][:, rest], kept[:weakest] + kept[weakest + 1 :]
    return float(1 / inverse[-1, -1]), kept


def _rough_spread(fitted: Floats, residual: Floats) -> tuple[Floats, float]:
    """Each row's spread, from a few equal bands of the prediction; and the largest."""
    thin = slice(None, None, 1 + len(fitted) // 1500)
    order = fitted[thin].argsort()
    bands = min(5, max(1, len(order) // VALUES_PER_BAND))
    order = order[len(order) % bands :].reshape(bands, -1)
    width = np.sort(np.abs(residual[thin][order]), axis=1)[:, int(ONE_SD * order.shape[1])]
    return np.interp(fitted, fitted[thin][order[:, order.shape[1] // 2]], width), float(width.max())
