"""A tail of right values, told apart from the mistakes that lie in it.

Each of a grid of tails is weighed by how well it explains the values, together with the mistakes that are
expected among them. A fit to the values thought right can settle on a tail made of mistakes; this does not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from farout.stats.arrays import Floats

_SCALES = np.geomspace(0.06, 8, 22)
_SHAPES = np.array([-0.7, -0.45, -0.3, -0.15, 0, 0.12, 0.25, 0.4])
"""As in the generalised Pareto distribution: 0 is exponential, and a normal tail is about -0.3."""
_SHAPE_DOUBT, _LIGHTEST = 0.18, 0.5
_NORMAL_SCALE, _SCALE_DOUBT = 0.6, 0.6
_LOG_PRIOR = np.log(np.gradient(_SHAPES))[:, None] - (np.log(_SCALES / _NORMAL_SCALE) / _SCALE_DOUBT) ** 2 / 2


class Outlook(NamedTuple):
    """What to expect of a tail before its values are seen."""

    shape: float
    log_spread: float = 0.0
    """Of an upper tail on a logarithmic scale: the column's spread on that scale."""


def candidates(edges: Floats, every: int = 1) -> Floats:
    """By bin and candidate: the bin's share of a tail that starts at the first edge."""
    t = (edges - edges[0])[:, None] / _SCALES[::every]
    # A light tail has a hazard that rises for ever, not an end beyond which nothing could be right.
    hazard = [
        np.log1p(shape * t) / shape if shape > 0 else t - shape / 2 * t**2 for shape in _SHAPES[::every]
    ]
    survival: Floats = np.exp(-np.minimum(np.hstack(hazard), 200))
    return survival[:-1] - survival[1:]


def weigh(shares: Floats, seen: Floats, wrong: Floats, right: float, outlook: Outlook) -> Floats:
    """Each bin's share of the tail, as the posterior mean of the candidates' `shares`.

    The bins hold `seen` values. `wrong` mistakes are expected in each, and `right` other values in all.
    """
    filled = np.flatnonzero(seen)
    own = shares[filled]
    either = right * own + (wrong[filled, None] + 1e-30)
    # Taking logarithms lowers the shape of an upper tail by the scale that the tail then has.
    shape = outlook.shape - np.minimum(1.3 * outlook.log_spread * _SCALES, _LIGHTEST)
    prior = _LOG_PRIOR - ((_SHAPES[:, None] - shape) / _SHAPE_DOUBT) ** 2 / 2
    log_weight = seen[filled] @ np.log(either) + prior.ravel()
    weight = np.exp(log_weight - log_weight.max())
    mean: Floats = shares @ weight / weight.sum()
    # No value vouches for itself: its own bin is judged by the posterior without it.
    without = weight / either
    mean[filled] = (without * own).sum(axis=1) / without.sum(axis=1)
    return mean
