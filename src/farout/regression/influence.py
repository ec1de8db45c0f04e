"""The second pass: what takes each row's residual and leverage, and so the fits themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farout.regression.ends import Ends
from farout.regression.factors import Factors
from farout.regression.rows import FITS, FLAGGED, SETS, Block, Special
from farout.regression.selection import Surprises
from farout.regression.solution import Solution
from farout.regression.stacks import Stack, stacks, unless_single
from farout.stats.arrays import Floats

INFLUENTIAL = 5
_THIN = 6
PINNED = 1e-10
"""A row whose leverage is this near to 1 has a coefficient to itself, and no leave-one-out residual."""
_ROW = np.dtype(
    [("group", "i8"), ("row", "i8"), ("pull", "f8"), ("leverage", "f8"), ("residual", "f8"), ("flagged", "?")]
)


@dataclass(frozen=True)
class Sandwich:
    """The middle of the HC3 covariance (MacKinnon and White, 1985), in whitened terms."""

    meat: Floats
    pinned: Floats
    """Per group and term, the share of the coefficient's variance that comes from rows of leverage 1."""

    def add(self, fit: Solution, stack: Stack) -> tuple[Floats, Floats, Floats]:
        """Take in some rows. Gives their residuals, leverages and leave-one-out residuals."""
        own = stack.group[:1] if stack.order is None else stack.group
        transformed = fit.transform[own] @ stack.values
        z, residual = transformed[:, :-1], transformed[:, -1]
        leverage = np.einsum("mtr,mtr->mr", z, z)
        deleted = residual / (1 - leverage)
        if not leverage.max() < 1 - PINNED:
            pinned = ~(leverage < 1 - PINNED)
            deleted[pinned] = 0
            whiten = fit.whiten[own]
            share = (whiten / np.hypot.reduce(whiten, 2, keepdims=True)) @ (z * pinned[:, None])
            np.add.at(self.pinned, stack.group, (share**2).sum(2))
        z *= deleted[:, None]
        # A matrix product takes several times as long as dot products do when the matrices are this thin.
        thin = z.shape[1] <= _THIN and z.shape[2] >= 64
        np.add.at(self.meat, stack.group, np.vecdot(z[:, :, None], z[:, None]) if thin else z @ z.mT)
        return residual, leverage, deleted

    def se(self, fit: Solution) -> Floats:
        variance = ((fit.whiten @ self.meat) * fit.whiten).sum(2)
        # Rounding may hide that every leverage is 1 in a fit with no degree of freedom left.
        known = fit.estimable & ~(self.pinned > 1e-6) & (fit.df > 0)[:, None]
        return np.where(known, np.sqrt(np.maximum(variance, 0)), np.nan)


@dataclass(frozen=True)
class Influence:
    sandwiches: dict[str, Sandwich]
    rows: np.ndarray
    """Each group's most influential rows, in order. `pull` is Cook's distance times rank over df."""
    surprises: Surprises
    ends: Ends

    @classmethod
    def of(cls, fits: Mapping[str, Solution], factors: Factors, test_ends: bool, block: Block) -> Influence:
        groups, terms = fits["with"].beta.shape
        sandwiches = {
            name: Sandwich(np.zeros((groups, terms, terms)), np.zeros((groups, terms)))
            for name in distinct(fits).values()
        }
        found = [np.empty(0, _ROW)]
        special = block.special.of(SETS["with"])
        best, size = np.zeros(groups), fits["with"].misfit
        for stack in stacks(special.matrix, unless_single(special.group, groups)):
            found += _strongest(stack, *sandwiches["with"].add(fits["with"], stack), size, best, special)
        for name in sandwiches.keys() - {"with"}:
            own = block.special.of(SETS[name])
            for stack in stacks(own.matrix, unless_single(own.group, groups)):
                sandwiches[name].add(fits[name], stack)
        for stack in stacks(block.common, block.group):
            for name, sandwich in sandwiches.items():
                results = sandwich.add(fits[name], stack)
                if name == "with":
                    found += _strongest(stack, *results, size, best, None)
        rows = _first_of_each(np.concatenate(found))
        rows["row"] += block.first_row
        flagged = block.special.of(SETS["flagged"])
        return cls(
            sandwiches,
            rows,
            Surprises.of(fits, flagged),
            Ends.of(factors, block.predictors, flagged, test_ends),
        )

    @classmethod
    def merged(cls, parts: Sequence[Influence]) -> Influence:
        sandwiches = {
            name: Sandwich(
                np.add.reduce([part.sandwiches[name].meat for part in parts]),
                np.add.reduce([part.sandwiches[name].pinned for part in parts]),
            )
            for name in parts[0].sandwiches
        }
        return cls(
            sandwiches,
            _first_of_each(np.concatenate([part.rows for part in parts])),
            Surprises.merged([part.surprises for part in parts]),
            Ends.merged([part.ends for part in parts]),
        )


def distinct(fits: Mapping[str, Solution]) -> dict[str, str]:
    """For each of the three fits, the first that has the same rows."""
    return {name: next(first for first in FITS if fits[first] is fits[name]) for name in FITS}


def _strongest(
    stack: Stack,
    residual: Floats,
    leverage: Floats,
    deleted: Floats,
    size: Floats,
    best: Floats,
    special: Special | None,
) -> list[np.ndarray]:
    """The stack's rows that may be among the most influential. `best` is the pull to beat, by group."""
    pull = deleted * (1 / size[stack.group, None])
    pull *= pull
    pull *= leverage
    if special is not None:  # a flagged row that pins the fit has the greatest influence of all
        pull[leverage >= 1 - PINNED] = np.inf
    each, found = np.arange(len(pull)), list[np.ndarray]()
    for _ in range(INFLUENTIAL):
        offset = pull.argmax(1)
        top = pull[each, offset]
        if not (chosen := top > best[stack.group]).any():
            return found
        rows, position = np.zeros(len(pull), _ROW), stack.positions(offset)
        rows["group"], rows["pull"] = stack.group, top
        rows["leverage"], rows["residual"] = np.minimum(leverage[each, offset], 1), residual[each, offset]
        rows["row"] = position if special is None else special.position[position]
        rows["flagged"] = special is not None and special.kind[position] & FLAGGED
        found.append(rows[chosen])
        pull[each, offset] = 0
    np.fmax.at(best, stack.group, top * (1 - 1e-9))
    return found


def _first_of_each(rows: np.ndarray) -> np.ndarray:
    rows = rows[np.lexsort((rows["row"], -rows["pull"], rows["group"]))]
    place = np.arange(len(rows)) - np.searchsorted(rows["group"], rows["group"])
    return rows[place < INFLUENTIAL]
