"""The echo that one fault in many cells leaves: a faint copy of the column, moved by a factor or an offset.

A second population or a long tail is seldom such a copy. Each outer part of the sample is explained as a
smooth tail, with and without an echo, over a grid of tails, shifts and shares.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from farout.methods.auto import tails
from farout.stats.arrays import Floats

_CUES = 8
_OUTER = 0.12
_BINS = 24
_SHARES = np.array([0.003, 0.007, 0.014, 0.025, 0.04, 0.056])
_STRAYS = np.array([0.005, 0.12])
"""The shares of an outer part that may be scattered mistakes."""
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
    middle, start = places[count // 2], edges[0]
    unit = (start - places[count // 4]) / 2
    if not unit > 0:
        return np.empty(0), np.empty((0, _CUES))
    bounds = np.append(edges, np.inf)
    smooth = tails.candidates(np.minimum((bounds - start) / unit, 1e9), every=2)
    stray = -np.diff(1 / np.sqrt(1 + (bounds - start) / (4 * unit)))
    plain = np.hstack([(1 - share) * smooth + share * stray[:, None] for share in _STRAYS])

    known = known[(known > start - middle) & (known < places[-1] - middle)]
    shifts = np.concatenate([known, edges[1:] - middle])
    copied = np.diff(np.interp(bounds[:, None] - shifts, places, (np.arange(count) + 0.5) / count), axis=0)
    echoes = (copied[:, :, None] * _SHARES * count / beyond[0]).reshape(len(seen), -1)
    # By bin, tail and echo. The first echo is none.
    echoes = np.column_stack([np.zeros(len(seen)), echoes]).astype(np.float32)
    either = plain.astype(np.float32)[:, :, None] * (1 - echoes.sum(axis=0)) + (echoes[:, None] + 1e-9)
    weights = seen * min(1, _MOST_EVIDENCE / beyond[0])
    fits = np.tensordot(weights.astype(np.float32), np.log(either), 1).astype(float)
    best = fits[:, 1:].max()
    posterior = np.exp(fits[:, 1:] - best)
    without = fits[:, 0].max() + np.log(np.exp(fits[:, 0] - fits[:, 0].max()).sum())
    evidence = best + np.log(posterior.sum() / posterior.shape[1]) - without
    posterior /= posterior.sum()
    chance = np.tensordot(echoes[:, None, 1:] / either[:, :, 1:], posterior.astype(np.float32), 2)
    by_echo = posterior.sum(axis=0).reshape(len(shifts), -1)
    misfit = weights @ np.log(seen / beyond[0]) - max(best, without) - len(seen) / 2

    widths = np.diff(edges, append=places[-1] + (places[-1] - edges[-1]) / seen[-1]) / unit + 1e-6
    crowding = np.log(np.convolve(seen, np.ones(3), "same") / np.convolve(widths, np.ones(3), "same"))
    cues = np.broadcast_arrays(
        chance / (1 + np.exp(np.clip(_DOUBT - evidence, -30, 30))),
        chance,
        np.arcsinh(evidence),
        np.log(by_echo.sum(axis=0) @ _SHARES / _SHARES[0]),
        by_echo[: len(known)].sum(),
        np.arcsinh(misfit / 4),
        np.log(_OUTER * count / beyond),
        crowding - np.minimum.accumulate(crowding),
    )
    return edges, np.round(np.transpose(cues), 3)
