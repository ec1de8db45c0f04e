"""Search a sample for equations whose coefficients are all 1 or -1, and that nearly every row satisfies."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints

_SUBSETS, _SPARE_ROWS = 24, 4
_WINDOW = 24
"""Columns further apart than this in a wide table are not tried together."""
_CHECKED_ROWS, _FEWEST_ROWS, _LEAST_SHARE = 2000, 8, 0.25


def find_equations(values: Floats, slack: Floats, group: Ints, *, constant: bool) -> list[Floats]:
    """Coefficients by column whose sum of products is zero, or a `constant`, within the summed slack.

    `values` and `slack` are by column and row, with NaN for unknown. An equation may hold in some groups.
    """
    found: list[Floats] = []
    if values.shape[1] < _FEWEST_ROWS:
        return found
    for first in range(0, max(len(values) - _WINDOW // 2, 1), _WINDOW // 2):
        window = slice(first, first + _WINDOW)
        for coefficients in _in_window(values[window], slack[window], group, constant):
            found.append(np.zeros(len(values)))
            found[-1][window] = coefficients
    return list({each.tobytes(): each for each in found}.values())


def residuals(coefficients: Floats, values: Floats, constant: bool) -> tuple[Floats, float]:
    """Each row's residual, and the constant that was taken off."""
    used = np.flatnonzero(coefficients)
    total: Floats = coefficients[used] @ values[used]
    known = total[~np.isnan(total)]
    offset = float(np.median(known)) if constant and len(known) else 0.0
    return total - offset, offset


def _in_window(values: Floats, slack: Floats, group: Ints, constant: bool) -> list[Floats]:
    def support(coefficients: Floats, rows: slice) -> int:
        """The rows that satisfy it, and in which its terms are too large for that to be chance."""
        used = np.flatnonzero(coefficients)
        room, some = slack[used, rows].sum(axis=0), values[used, rows]
        telling = constant or np.abs(some).max(axis=0) > 3 * room
        return int(((np.abs(residuals(coefficients[used], some, constant)[0]) <= room) & telling).sum())

    scored, thin, every = [], slice(None, None, 1 + values.shape[1] // _CHECKED_ROWS), slice(None)
    for coefficients in _candidates(values[:, thin], group[thin], constant):
        if support(coefficients, thin) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(group[thin])):
            count = support(coefficients, every)
            # A part that is mostly zero is absent from most small subsets.
            for j in np.flatnonzero((coefficients == 0) & ((values[:, thin] == 0).mean(axis=1) > 0.3)):
                for sign in (-1, 1):
                    wider = np.where(np.arange(len(values)) == j, sign, coefficients)
                    if (more := support(wider, every)) > count + 1:
                        coefficients, count = wider, more
            scored.append((count, coefficients))
    scored.sort(key=lambda pair: (-pair[0], np.count_nonzero(pair[1])))
    kept: list[Floats] = []
    holding: list[Bools] = []
    for _, coefficients in scored:
        holds = np.abs(residuals(coefficients, values, constant)[0]) <= slack[coefficients != 0].sum(axis=0)
        independent = np.linalg.matrix_rank(np.array([*kept, coefficients])) > len(kept)
        # A special case of an equation, for the rows in which one part is zero, adds nothing.
        special = any(
            not (coefficients * (other == 0)).any() and (holds & ~theirs).sum() <= 0.02 * holds.sum()
            for other, theirs in zip(kept, holding, strict=True)
        )
        if independent and not special:
            kept.append(coefficients)
            holding.append(holds)
    return _shortened(kept)


def _candidates(values: Floats, group: Ints, constant: bool) -> Floats:
    """The columns that earlier ones give exactly in small subsets of rows, by Gram-Schmidt on all at once."""
    order = np.flatnonzero(np.isnan(values).mean(axis=1) < 0.5)
    complete = np.flatnonzero(~np.isnan(values[order]).any(axis=0))
    size = len(order) + _SPARE_ROWS
    if len(order) < 2 or len(complete) < max(size, _FEWEST_ROWS):
        return np.empty((0, len(values)))
    order = order[np.argsort(np.abs(values[order][:, complete]).mean(axis=1), kind="stable")]
    random = np.random.default_rng(0)
    complete = complete[np.argsort(group[complete], kind="stable")]
    # Half of the subsets come from few groups, for equations that hold only in some.
    reach = np.where(np.arange(_SUBSETS) % 2, len(complete), min(len(complete), 4 * size))[:, None]
    picks = (np.arange(size) + random.random((_SUBSETS, size))) * reach // size
    picks += random.integers(0, len(complete) - reach + 1)
    left = values[order][:, complete[picks.astype(np.intp)]].transpose(1, 0, 2).copy()
    if constant:
        left -= left.mean(axis=2, keepdims=True)
    lengths = np.linalg.norm(left, axis=2)
    weights = np.tile(np.eye(len(order)), (_SUBSETS, 1, 1))
    found = []
    for j in range(len(order)):
        length, rounded = np.linalg.norm(left[:, j], axis=1), np.rint(weights[:, j])
        whole = (np.abs(weights[:, j] - rounded) < 0.15).all(axis=1) & (np.abs(rounded) <= 1).all(axis=1)
        exact = (length <= 0.03 * lengths[:, j]) & whole
        found.append(rounded[exact & (np.count_nonzero(rounded, axis=1) > 1 + constant)])
        skipped = exact | (length <= 1e-9 * lengths[:, j])
        share = np.einsum("skm,sm->sk", left[:, j + 1 :], left[:, j]) / (length**2 + 1e-300)[:, None]
        share[skipped] = 0
        left[:, j + 1 :] -= share[:, :, None] * left[:, None, j]
        weights[:, j + 1 :] -= share[:, :, None] * weights[:, None, j]
    distinct = np.unique(np.concatenate(found) + 0.0, axis=0)
    candidates = np.zeros((len(distinct), len(values)))
    candidates[:, order] = distinct
    return candidates


def _shortened(equations: list[Floats]) -> list[Floats]:
    """The equations with subtotals in place of their parts, where that leaves fewer terms."""
    equations = sorted(equations, key=np.count_nonzero)
    for short, long in reversed(list(combinations(range(len(equations)), 2))):
        for sign in (-1, 1):
            other = equations[long] + sign * equations[short]
            if np.abs(other).max() == 1 and 2 < np.count_nonzero(other) < np.count_nonzero(equations[long]):
                equations[long] = other
    return equations
