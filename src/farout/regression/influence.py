"""The second pass: everything that needs each row's residual and leverage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.ends import Ends
from farout.regression.noise import NoiseSums
from farout.regression.rows import FITS, FLAGGED, ModelBatch, SpecialRows
from farout.regression.solution import Solution
from farout.regression.stacks import PINNED, Stack, WhitenedRows, stacks, unless_single
from farout.stats.arrays import Floats

INFLUENTIAL = 5
_THIN = 6
_ROW = np.dtype(
    [("group", "i8"), ("row", "i8"), ("cook", "f8"), ("leverage", "f8"), ("residual", "f8"), ("flagged", "?")]
)


@dataclass(frozen=True)
class Sandwich:
    """The middle of the HC3 covariance (MacKinnon and White, 1985), in whitened terms."""

    meat: Floats
    pinned: Floats
    """Per group and term, the share of the coefficient's variance that comes from rows of leverage 1."""

    def add(self, fit: Solution, stack: Stack, rows: WhitenedRows) -> Floats:
        """Add some rows, and return their leave-one-out residuals. It overwrites `rows.terms`."""
        z, left_out = rows.terms, 1 - rows.leverage
        np.divide(rows.residual, left_out, out=left_out)
        if not rows.leverage.max() < PINNED:
            pinned = rows.pinned
            left_out[pinned] = 0
            whiten = fit.whiten[stack.group]
            share = (whiten / np.hypot.reduce(whiten, 2, keepdims=True)) @ (z * pinned[:, None])
            np.add.at(self.pinned, stack.group, (share**2).sum(2))
        z *= left_out[:, None]
        np.add.at(self.meat, stack.group, _gram(z))
        return left_out

    def se(self, fit: Solution) -> Floats:
        variance = ((fit.whiten @ self.meat) * fit.whiten).sum(2)
        # Rounding may hide that every leverage is 1 in a fit with no degree of freedom left.
        known = fit.estimable & ~(self.pinned > 1e-6) & (fit.df > 0)[:, None]
        return np.where(known, np.sqrt(np.maximum(variance, 0)), np.nan)


@dataclass(frozen=True)
class Influence:
    """The sums and rows that the second pass collects."""

    sandwiches: dict[str, Sandwich]
    rows: np.ndarray
    """Each group's most influential rows, in order. `cook` is Cook's distance times rank over df."""
    noise: NoiseSums
    ends: Ends

    @classmethod
    def of(cls, fits: Mapping[str, Solution], batch: ModelBatch, ends: Ends) -> Influence:
        groups, terms = fits["with"].beta.shape
        same_as = {name: next(first for first in FITS if fits[first] is fits[name]) for name in FITS}
        sandwiches = {
            name: Sandwich(np.zeros((groups, terms, terms)), np.zeros((groups, terms)))
            for name in same_as.values()
        }
        noise, found, to_beat = NoiseSums.empty(groups, terms), [np.empty(0, _ROW)], np.zeros(groups)

        def add(name: str, stack: Stack, special: SpecialRows | None) -> None:
            rows = WhitenedRows.of(fits[name], stack)
            if name == "without":
                noise.add(stack, rows)
            left_out = sandwiches[name].add(fits[name], stack, rows)
            if name == "with":
                left_out *= 1 / fits[name].residual_norm[stack.group, None]
                found.extend(_most_influential(stack, rows, left_out, to_beat, special))

        for name in sandwiches:
            special = batch.special.in_fit(name)
            for stack in stacks(special.matrix, unless_single(special.group, groups)):
                add(name, stack, special)
        for stack in stacks(batch.common, batch.group):
            for name in sandwiches:
                add(name, stack, None)
        rows = _top_of_each_group(np.concatenate(found))
        rows["row"] += batch.first_row
        return cls({name: sandwiches[same_as[name]] for name in FITS}, rows, noise, ends)

    @classmethod
    def merged(cls, found: Sequence[Influence]) -> Influence:
        sandwiches = {
            name: Sandwich(
                np.add.reduce([influence.sandwiches[name].meat for influence in found]),
                np.add.reduce([influence.sandwiches[name].pinned for influence in found]),
            )
            for name in FITS
        }
        return cls(
            sandwiches,
            _top_of_each_group(np.concatenate([influence.rows for influence in found])),
            NoiseSums.merged([influence.noise for influence in found]),
            Ends.merged([influence.ends for influence in found]),
        )


def _gram(z: Floats) -> Floats:
    """Multiply each matrix by its transpose. Dot products are several times quicker for thin ones."""
    _, terms, rows = z.shape
    if terms > _THIN or rows < 64:
        return z @ z.mT
    products: Floats = np.vecdot(z[:, :, None], z[:, None])
    return products


def _most_influential(
    stack: Stack, rows: WhitenedRows, left_out: Floats, to_beat: Floats, special: SpecialRows | None
) -> list[np.ndarray]:
    """Find the rows whose `cook` is above their group's `to_beat`, and raise that. Overwrites `left_out`."""
    cook = np.square(left_out, out=left_out)
    cook *= rows.leverage
    if special is not None:  # a flagged row that pins the fit has the greatest influence of all
        cook[rows.pinned] = np.inf
    matrices, found = np.arange(len(cook)), list[np.ndarray]()
    for _ in range(INFLUENTIAL):
        offset = cook.argmax(1)
        top = cook[matrices, offset]
        if not (chosen := top > to_beat[stack.group]).any():
            return found
        new, position = np.zeros(len(cook), _ROW), stack.positions(offset)
        new["group"], new["cook"], new["residual"] = stack.group, top, rows.residual[matrices, offset]
        new["leverage"] = np.minimum(rows.leverage[matrices, offset], 1)
        new["row"] = position if special is None else special.position[position]
        new["flagged"] = special is not None and special.kind[position] & FLAGGED
        found.append(new[chosen])
        cook[matrices, offset] = 0
    np.fmax.at(to_beat, stack.group, top * (1 - 1e-9))
    return found


def _top_of_each_group(rows: np.ndarray) -> np.ndarray:
    rows = rows[np.lexsort((rows["row"], -rows["cook"], rows["group"]))]
    rank = np.arange(len(rows)) - np.searchsorted(rows["group"], rows["group"])
    return rows[rank < INFLUENTIAL]
