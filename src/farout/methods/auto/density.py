"""The distribution of standardised residuals: read off the data, with tails that continue smoothly.

Densities are tables over a grid in asinh(z / 3), which is linear in the body and logarithmic in the tails.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from farout.methods.auto import tails
from farout.stats.arrays import Bools, Floats, Ints

_BEND = 3.0
_WIDTH = 0.04
_HALF = 300
BINS = 2 * _HALF + 1
_GRID = (np.arange(BINS) - _HALF) * _WIDTH
_EDGES = (np.arange(BINS + 1) - _HALF - 0.5) * _WIDTH
_Z = _BEND * np.sinh(_GRID)
_FLAT = np.ones(BINS)
_STRETCH = _BEND * np.cosh(_GRID) * _WIDTH

_PRIOR_VALUES = 4
"""The weight, in values, of the Student's t (5 degrees of freedom) that small samples lean on."""
_TAIL_VALUES = 30
_TAIL_RATE, _TAIL_RATE_VALUES = 6.0, 3
_SLOWEST_TAIL, _FASTEST_TAIL = 1.5, 20.0
_TAIL_BINS = 120
_LEAST_VALUES, _LEAST_SHARE = 0.1, 2e-4
"""The weight that the Student's t keeps in a fitted tail."""
_MORE_MISTAKES = 1.3
"""Rates are learnt from the clear cases, and run low."""
_MANY_MISTAKES = (0.0075, 0.0225)
"""Between these rates, a part of a tail that does not thin out comes to be put down to mistakes."""
_UNLIKELY_GAP = 2
_SHOULDERS = np.array([0.2, 0.05, 0.01])
FAR_SHARE = 1e-4
"""A value is far out if fewer right values than this lie beyond it."""
_HUMP_SHARE = 0.03
"""More than this share of a column in one place is a population, not a mistake."""
LARGEST_ERROR_SHARE = 0.06
"""The same, for values that a known slip or a placeholder explains."""


def student(t: Floats) -> Floats:
    """The density of Student's t with 5 degrees of freedom."""
    base = 1 + t * t / 5
    return 0.3796 / (base * base * base)


PRIOR: Floats = student(_Z) * _STRETCH
PRIOR /= PRIOR.sum()


def bin_of(z: Floats) -> Ints:
    # asinh by its logarithm, in single precision: several times as fast, and exact enough for a bin.
    u = np.fmin(np.fmax(z, _Z[0]), _Z[-1]).astype(np.float32) / _BEND
    place = np.copysign(np.log(np.abs(u) + np.sqrt(u * u + 1)), u) / _WIDTH + (_HALF + 0.5)
    bins: Ints = place.astype(np.intp)
    return bins


class Evidence(NamedTuple):
    """What is known of each value."""

    trust: Floats
    """The chance that it is right."""
    slip: Floats
    """The chance that a known slip explains it, if it is wrong."""
    certain: Bools

    @classmethod
    def none(cls, count: int) -> Evidence:
        return cls(np.ones(count), np.ones(count), np.zeros(count, bool))

    def take(self, chosen: Bools) -> Evidence:
        return Evidence(self.trust[chosen], self.slip[chosen], self.certain[chosen])


class Judged(NamedTuple):
    """How the values came by their trust, which tells how many mistakes to expect in each bin."""

    mass: Floats
    rate: float
    outlooks: tuple[tails.Outlook, tails.Outlook]
    """Of the lower and the upper tail."""
    logged: bool


def estimate(z: Floats, evidence: Evidence, persistence: float = 0, logged: bool = False) -> Floats:
    """The probability of each bin. Its tails fall at least `persistence` times as fast as its shoulders."""
    bins = bin_of(z)
    trusted = _thinning_out(np.bincount(bins, evidence.trust, BINS).astype(float), persistence)
    return _mass(_with_populations(bins, trusted, evidence)[0], logged)


def refine(z: Floats, evidence: Evidence, judged: Judged, persistence: float = 0) -> Floats:
    """The probability of each bin, with tails that are fitted beside the mistakes in them."""
    bins = bin_of(z)
    seen = np.bincount(bins, minlength=BINS).astype(float)
    trusted = np.bincount(bins, evidence.trust, BINS).astype(float)
    counts, hump = _with_populations(bins, trusted, evidence)
    mass, total = _mass(counts, False), counts.sum()
    if mass is PRIOR:
        return mass
    wrong = _MORE_MISTAKES * len(z) * judged.mass * (seen - trusted) / np.maximum(trusted, 1e-100)
    # Mistakes of one kind land close together, and there outnumber what their rate would have.
    heaviest = np.ones(BINS)
    if persistence:
        thinned = _thinning_out(trusted, persistence)
        wrong = np.maximum(wrong, np.interp(judged.rate, _MANY_MISTAKES, (0, 1)) * (seen - thinned))
        # Their rate may not be known yet, so a column's own tail must thin out in any case.
        # A small sample has too few values in its tails to show that.
        if total >= 8 * _TAIL_VALUES:
            heaviest = _mass(_with_populations(bins, thinned, evidence)[0], judged.logged)
    wrong[hump] = 0
    # The more mistakes there are, the farther in a tail must start for right values to dominate it.
    size = min(max(_TAIL_VALUES, judged.rate * total), total / 8)
    for side, outlook in zip((slice(None, None, -1), slice(None)), judged.outlooks, strict=True):
        beyond = np.cumsum(counts[side][::-1])[::-1]
        start = int(np.count_nonzero(beyond >= size)) - 1
        tail = slice(start, start + _TAIL_BINS)
        shares = tails.weigh(_candidates(start), seen[side][tail], wrong[side][tail], beyond[start], outlook)
        mass[side][start:] = (_LEAST_VALUES / total + _LEAST_SHARE) * PRIOR[start:]
        mass[side][tail] += np.minimum(beyond[start] / total * shares, heaviest[side][tail])
    mass /= mass.sum()
    return mass


@cache
def _candidates(start: int) -> Floats:
    return tails.candidates(_BEND * np.sinh(_EDGES[start : start + _TAIL_BINS + 1]))


def _with_populations(bins: Ints, trusted: Floats, evidence: Evidence) -> tuple[Floats, Bools]:
    """The `trusted` counts with common values and crowds restored; and the bins of the crowds."""
    seen = np.bincount(bins, minlength=BINS)
    trusted = np.maximum(trusted, np.bincount(bins[evidence.certain], minlength=BINS))
    window, doubted = np.ones(round(1 / _WIDTH)), np.maximum(seen - trusted, 0)
    if not _is_hump(doubted.sum(), _HUMP_SHARE * len(bins)):
        return trusted, np.zeros(BINS, bool)
    explained = doubted * np.bincount(bins, evidence.slip, BINS) / np.maximum(seen, 1)
    crowd, explained = (np.maximum(np.convolve(own, window, "same"), 0) for own in (doubted, explained))
    share = _HUMP_SHARE + (LARGEST_ERROR_SHARE - _HUMP_SHARE) * explained / np.maximum(crowd, 1)
    hump = np.convolve(_is_hump(crowd, share * len(bins)), window, "same") > 0
    return np.where(hump, seen, trusted), hump


def _mass(counts: Floats, logged: bool) -> Floats:
    total = counts.sum()
    if total < 20:
        return PRIOR
    mixed: Floats = (total * _smooth(counts, logged) + _PRIOR_VALUES * PRIOR) / (total + _PRIOR_VALUES)
    return mixed


def attached(z: Floats) -> tuple[float, float]:
    """The limits of the values that hang together: a few that lie beyond a wide gap are outside them."""
    seen = np.bincount(bin_of(z), minlength=BINS)
    reach = []
    for side in (seen[_HALF::-1], seen[_HALF:]):
        filled = np.flatnonzero(side)
        gap, beyond = np.diff(filled) * _WIDTH, np.cumsum(side[filled][::-1])[-2::-1]
        # In a tail that decays at rate r, a gap has k values beyond it with probability exp(-r k gap).
        # A tight cluster beyond it is less likely still.
        tight = (filled[-1:] - filled[1:]) * _WIDTH < gap / 3
        wide = (
            (gap * (beyond + tight * (beyond - 1) * 0.7) > _UNLIKELY_GAP)
            & (gap > 0.25)
            & (beyond < 0.1 * len(z))
        )
        wide &= (_Z[_HALF + filled[1:]] > 1.5) & ~_is_hump(beyond, LARGEST_ERROR_SHARE * len(z))
        # Far values make any gap before them look unlikely, so a narrow one counts only if there is no other.
        first = np.flatnonzero(wide & (gap >= min(0.45, gap[wide].max(initial=0))))[:1]
        reach.append(_Z[_HALF + (filled[first[0]] + 2 * filled[first[0] + 1]) // 3] if len(first) else np.inf)
    return -float(reach[0]), float(reach[1])


def per_unit(mass: Floats) -> Floats:
    """The probabilities of the bins as a density of z."""
    density: Floats = mass / _STRETCH
    return density


def likelihood(z: Floats, mass: Floats) -> Floats:
    return per_unit(mass).take(bin_of(z))


def limits(mass: Floats, share: float) -> tuple[float, float]:
    """The residuals beyond which `share` of the right values lie, on each side."""
    low, high = (np.interp(share, np.cumsum(side), _EDGES[1:]) for side in (mass, mass[::-1]))
    return _BEND * float(np.sinh(low)), -_BEND * float(np.sinh(high))


def _thinning_out(counts: Floats, persistence: float) -> Floats:
    """The counts, cut down wherever a tail stops falling: right values thin out, and mistakes do not."""
    nearby = np.convolve(counts, np.ones(5), "same")
    ceiling = nearby + 1.5 * np.sqrt(nearby) + 1
    for side, tail in ((counts[::-1], ceiling[::-1]), (counts, ceiling)):
        beyond = np.cumsum(side[::-1])
        shares = _SHOULDERS[: 2 + (beyond[-1] * _SHOULDERS[2] >= _TAIL_VALUES)]
        places = BINS - 1 - np.interp(shares * beyond[-1], beyond, np.arange(BINS))
        rate = (np.log(shares[:-1] / shares[1:]) / np.maximum(places[1:] - places[:-1], 1)).max() / _WIDTH
        tail = tail[max(int(places[0]), _HALF + 10) :]
        decay = np.exp(
            -min(max(persistence * rate, _SLOWEST_TAIL), _FASTEST_TAIL / 2) * _WIDTH * np.arange(len(tail))
        )
        tail[:] = np.minimum.accumulate(tail / decay) * decay
    thinned: Floats = counts * np.minimum(1, ceiling / np.maximum(nearby, 1e-9))
    return thinned


def _is_hump(count: Floats | Ints, most: Floats | float) -> Bools:
    hump: Bools = count - np.sqrt(count) > most + 1
    return hump


def _smooth(counts: Floats, logged: bool) -> Floats:
    """A density from the spacing of quantiles, which widens its view as the values thin out."""
    counts = np.convolve(counts, [0.25, 0.5, 0.25], "same")
    total = counts.sum()
    tail = min(_TAIL_VALUES, total / 8)
    steps = max(2, round(2.5 * np.log(total / 2 / tail)) - 1)
    ranks = tail * (total / 2 / tail) ** (np.arange(steps + 1) / steps)
    ranks = np.concatenate([ranks, total - ranks[-2::-1]])
    knots = np.interp(ranks, counts.cumsum(), _EDGES[1:])
    heights = np.log((ranks[1:] - ranks[:-1]) / (knots[1:] - knots[:-1] + 1e-3) / total)
    log_density = np.interp(_GRID, (knots[1:] + knots[:-1]) / 2, heights)
    # A power law of the values is an exponential tail of their logarithms.
    place, ends, stretch = (_Z / _BEND, np.sinh(knots), np.cosh(_GRID)) if logged else (_GRID, knots, _FLAT)
    for excess in (ends[0] - place, place - ends[-1]):
        # Hill's (1975) estimate of a tail's decay, so that no single far value vouches for itself.
        beyond = excess > 0
        length = (counts[beyond] * np.minimum(excess[beyond], 2)).sum() + _TAIL_RATE_VALUES / _TAIL_RATE
        rate = min(max((tail + _TAIL_RATE_VALUES) / length, _SLOWEST_TAIL), _FASTEST_TAIL)
        log_density[beyond] = np.log(tail / total * rate * stretch[beyond]) - rate * excess[beyond]
    mass: Floats = np.exp(log_density)
    mass /= mass.sum()
    return mass
