"""How the size of the noise varies from row to row.

The absolute residuals of the unflagged rows are regressed, as in Glejser (1969), on the model's terms. That
is exact for noise in proportion to the prediction, and for categories of unequal spread. They are also
regressed on a row's distance from the centre, for noise that grows towards both ends. The larger counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.solution import Solution
from farout.regression.stacks import Stack, WhitenedRows
from farout.stats.arrays import Bools, Floats

_USUAL_LEVEL, _UNUSUAL_LEVEL = 0.15, 0.001
"""Noise that grows with the prediction is so usual that slight evidence shows it. Others need more."""


@dataclass(frozen=True)
class NoiseSums:
    """Sums over each group's unflagged rows."""

    coefficients: Floats
    """By group and whitened term. In such terms, least-squares coefficients are plain sums of products."""
    sums: Floats
    """By group: the absolute residuals, distances, their products, responses, and 1 per positive response."""

    @classmethod
    def empty(cls, groups: int, terms: int) -> NoiseSums:
        return cls(np.zeros((groups, terms)), np.zeros((groups, 5)))

    @classmethod
    def merged(cls, found: Sequence[NoiseSums]) -> NoiseSums:
        return cls(np.add.reduce([s.coefficients for s in found]), np.add.reduce([s.sums for s in found]))

    def add(self, stack: Stack, rows: WhitenedRows) -> None:
        size, distance, response = np.abs(rows.residual), np.sqrt(rows.leverage), stack.values[:, -1]
        ones = np.ones(size.shape[1])  # a dot product is quicker than a sum
        pairs = (size, ones), (distance, ones), (size, distance), (response, ones)
        sums = [*(np.vecdot(*pair) for pair in pairs), (response > 0).sum(1, np.uint16)]
        np.add.at(self.coefficients, stack.group, np.vecdot(rows.terms, size[:, None]))
        np.add.at(self.sums, stack.group, np.column_stack(sums))


@dataclass(frozen=True)
class NoiseModel:
    """The two regressions, by group, in units of the average noise.

    One that is not significant is zero: extended to far rows, its chance slope would excuse any residual.
    """

    unflagged: Solution
    coefficients: Floats
    slope: Floats
    mean_distance: Floats
    all_positive: Bools
    """Whether every unflagged response is positive."""

    @classmethod
    def of(cls, found: NoiseSums, unflagged: Solution) -> NoiseModel:
        from scipy.special import chdtrc, ndtr

        n = unflagged.n
        size, distance, product, response, positive = found.sums.T / n
        size_variance = (unflagged.residual_norm / size) ** 2 / n - 1
        coefficients = found.coefficients / size[:, None]
        explained = np.fmax((coefficients**2).sum(1) - n, 0)
        by_terms = chdtrc(unflagged.rank - 1, explained / size_variance) < _UNUSUAL_LEVEL
        fitted = np.einsum("grt,gr->gt", unflagged.basis(), unflagged.r[:, :, -1]) / response[:, None]
        growth = (np.vecdot(coefficients, fitted) - n) / np.sqrt(
            (np.vecdot(fitted, fitted) - n) * size_variance
        )
        by_terms |= ndtr(-growth) < _USUAL_LEVEL
        distance_variance = unflagged.rank / n - distance**2  # the leverages add up to the rank
        slope = (product / size - distance) / distance_variance
        by_distance = ndtr(-slope * np.sqrt(n * distance_variance / size_variance)) < _UNUSUAL_LEVEL
        return cls(
            unflagged,
            np.where((by_terms & (unflagged.rank > 1))[:, None], coefficients, 0),
            np.where(by_distance & (distance_variance > 1e-9 * distance**2), slope, 0),
            distance,
            positive == 1,
        )

    @property
    def varies(self) -> Bools:
        varies: Bools = self.coefficients.any(1) | (self.slope > 0)
        return varies

    def relative_size(self, stack: Stack) -> Floats:
        """Predict each row's noise, as a multiple of the average and never less than that."""
        if not self.varies[stack.group].any():
            return np.ones(stack.values.shape[::2])
        rows, group = WhitenedRows.of(self.unflagged, stack), stack.group
        by_distance = 1 + self.slope[group, None] * (np.sqrt(rows.leverage) - self.mean_distance[group, None])
        by_terms = np.einsum("mt,mtr->mr", self.coefficients[group], rows.terms)
        size: Floats = np.fmax(np.fmax(by_terms, by_distance), 1)
        return size
