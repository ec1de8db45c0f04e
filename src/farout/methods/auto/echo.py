"""The echo that one fault in many cells leaves: a faint copy of the column, moved by a factor or an offset.

A second population or a long tail is seldom such a copy. Each outer part of the sample is explained as a
smooth tail, with and without an echo, over a grid of tails, shifts and shares.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from farout.methods.auto import tails
from farout.stats.arrays import Floats, Ints

_CUES = 10
_OUTER = 0.12
_BINS = 24
_SHARES = np.array([0.003, 0.007, 0.014, 0.025, 0.04, 0.056])
_STRAYS = np.array([0.005, 0.12])
"""The shares of an outer part that may be scattered mistakes."""
_STRETCHES = ((0.4, 0.65), (1.5, 2.4))
"""The widths of a narrower and of a wider population, against a true copy's."""
_RIVAL_TAILS = 6
_MOST_EVIDENCE = 240
"""No real tail is quite smooth, so a larger outer part counts as this many values."""
_DOUBT = 2
"""The log odds against an echo, before the values are seen."""
_FEWEST = 50


@dataclass(frozen=True)
class Echo:
    """On one scale, on which values are measured from their group's median."""

    edges: Floats = field(default_factory=lambda: np.empty(0))
    table: Floats = field(default_factory=lambda: np.zeros(_CUES))
    """The cues of each interval between the edges, and beyond them."""

    @classmethod
    def of(cls, places: Floats, known: Floats) -> Echo:
        """`known` are the shifts that common mistakes cause."""
        places = np.sort(places[np.isfinite(places)])
        if len(places) < _FEWEST:
            return cls()
        low, below = _outer(-places[::-1], -known)
        high, above = _outer(places, known)
        return cls(
            np.concatenate([-low[::-1], high]), np.vstack([below[::-1], np.zeros(_CUES), above]).ravel()
        )

    def cues(self, places: Floats) -> Floats:
        """By cue and cell. The first is the chance that the value belongs to an echo."""
        return self.table.reshape(-1, _CUES)[np.searchsorted(self.edges, places)].T * np.isfinite(places)


def _outer(places: Floats, known: Floats) -> tuple[Floats, Floats]:
    """The lower edges of the bins of the upper part, and each bin's cues."""
    count = len(places)
    beyond = np.unique(np.ceil(_OUTER * count * np.linspace(1 / _BINS, 1, _BINS) ** 1.5).astype(int))[::-1]
    edges, seen = (places[-beyond] + places[-beyond - 1]) / 2, -np.diff(beyond, append=0)
    unit = (edges[0] - places[count // 4]) / 2
    if not unit > 0:
        return np.empty(0), np.empty((0, _CUES))
    widths = np.diff(edges, append=places[-1] + (places[-1] - edges[-1]) / seen[-1]) / unit + 1e-6
    crowding = np.log(np.convolve(seen, np.ones(3), "same") / np.convolve(widths, np.ones(3), "same"))
    cues = np.broadcast_arrays(
        *_explained(places, np.append(edges, np.inf), seen, _tails((edges - edges[0]) / unit), known),
        np.log(_OUTER * count / beyond),
        crowding - np.minimum.accumulate(crowding),
    )
    return edges, np.round(np.transpose(cues), 3)


def _tails(edges: Floats) -> Floats:
    """By bin and candidate: its share of a smooth tail with some scattered mistakes."""
    edges = np.minimum(np.append(edges, np.inf), 1e9)
    smooth, stray = tails.candidates(edges, every=2), -np.diff(1 / np.sqrt(1 + edges / 4))
    return np.hstack([(1 - share) * smooth + share * stray[:, None] for share in _STRAYS])


def _explained(places: Floats, edges: Floats, seen: Ints, plain: Floats, known: Floats) -> list[Floats]:
    """How well an echo explains the counts `seen` between the edges, beside the `plain` tails."""
    middle, weights = places[len(places) // 2], seen * min(1, _MOST_EVIDENCE / seen.sum())
    known = known[(middle + known > edges[0]) & (middle + known < places[-1])]
    centres = np.concatenate([middle + known, edges[1:-1]])
    ranks = (np.arange(len(places)) + 0.5) / seen.sum()

    def copies(stretch: float) -> Floats:
        """By bin, and by centre and share."""
        whole = np.diff(np.interp((edges[:, None] - centres) / stretch + middle, places, ranks), axis=0)
        shared: Floats = (whole[:, :, None] * _SHARES).reshape(len(seen), -1)
        return shared

    def fit(own: Floats, echoes: Floats) -> tuple[Floats, Floats]:
        """By bin, tail and echo: the bin's share. By tail and echo: the log-likelihood."""
        own, echoes = own.astype(np.float32), echoes.astype(np.float32)
        either = own[:, :, None] * (1 - echoes.sum(axis=0)) + (echoes[:, None] + 1e-9)
        return either, np.tensordot(weights.astype(np.float32), np.log(either), 1).astype(float)

    echoes = copies(1)
    (either, fits), without = fit(plain, echoes), weights @ np.log(plain + 1e-9)
    best, posterior = fits.max(), np.exp(fits - fits.max())
    evidence = best + np.log(posterior.mean() * len(without)) - np.logaddexp.reduce(without)
    posterior /= posterior.sum()
    chance = (np.einsum("bte,te->be", 1 / either, posterior.astype(np.float32)) * echoes).sum(axis=1)
    by_echo = posterior.sum(axis=0).reshape(len(centres), -1)
    likely = plain[:, np.argsort(-posterior.sum(axis=1), kind="stable")[:_RIVAL_TAILS]]
    rivals = [fit(likely, np.hstack([copies(own) for own in pair]))[1].max() for pair in _STRETCHES]
    misfit = weights @ np.log(seen / seen.sum()) - max(best, without.max()) - len(seen) / 2
    return [
        chance / (1 + np.exp(np.clip(_DOUBT - evidence, -30, 30))),
        chance,
        np.arcsinh(evidence),
        np.log(by_echo.sum(axis=0) @ _SHARES / _SHARES[0]),
        by_echo[: len(known)].sum(),
        np.arcsinh(misfit / 4),
        *np.arcsinh((np.array(rivals) - best) / 2),
    ]
