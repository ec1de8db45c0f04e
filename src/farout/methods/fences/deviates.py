"""The steps of the generalized ESD test, for many groups at once.

Each step removes the value farthest from the mean of those that are left: the lowest or the highest. So
the state after any step is two counts, and its mean and deviation come from running sums over the tails.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices

_STRETCH = 64
_LARGEST = 1e150  # its square is still finite


@dataclass(frozen=True)
class Remainder:
    """What is left of some groups when `low` and `high` values are gone. Values count from the median."""

    n: Ints
    ends: Floats
    """By side, group and depth: the outermost value that is left."""
    sums: Floats
    """By power, side, group and depth. The two sides add up to the sum of what is left."""

    @classmethod
    def of(cls, slices: Slices, steps: Ints, lowest: Floats, highest: Floats) -> Remainder:
        centre = slices.median
        ends = np.clip(np.array([lowest, highest]) - centre[:, None], -_LARGEST, _LARGEST)
        tail = np.where(np.arange(lowest.shape[1]) < steps[:, None], ends, 0)
        # Summed from the inside out, so a huge value leaves no rounding error behind when it goes.
        sums = np.cumsum(np.array([tail, tail * tail])[..., ::-1], axis=-1)[..., ::-1].copy()
        core = Slices(slices.values, slices.start + steps, slices.n - 2 * steps)
        sums[:, 0] += np.array([core.power_sum(centre, 1), core.power_sum(centre, 2)])[..., None]
        return cls(slices.n, ends, sums)

    def moments(self, group: Ints, low: Ints, high: Ints) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""
        total, squares = self.sums[:, 0, group, low] + self.sums[:, 1, group, high]
        n = self.n[group] - low - high
        return total / n, np.sqrt(np.maximum(squares - total * total / n, 0) / (n - 1))

    def path(self, tails: Literal["both", "upper", "lower"]) -> Ints:
        """Per group, how many low values are gone after 0, 1, 2, ... steps."""
        groups, states = self.ends.shape[1:]
        if tails != "both":
            return np.broadcast_to(np.arange(states) * (tails == "lower"), (groups, states))
        # A long path is walked in stretches, side by side, each from a guess at its start. A stretch that
        # does not begin where the one before it ends is walked again, so the result is exact.
        length = min(_STRETCH, states)
        stretches = -(-states // length)
        group, begin = np.repeat(np.arange(groups), stretches), np.tile(np.arange(stretches) * length, groups)
        walked = np.zeros((length + 1, len(group)), np.int64)
        for bit in reversed(range(int(begin[-1]).bit_length())):
            trial = np.minimum(walked[0] + (1 << bit), begin)
            reached = self._lowest_goes(group, np.maximum(trial - 1, 0), begin - trial)
            walked[0] = np.where(reached, trial, walked[0])
        todo: Ints = np.arange(len(group))
        while len(todo):
            low, own, first = walked[0, todo], group[todo], begin[todo]
            for step in range(length):
                walked[step + 1, todo] = low = low + self._lowest_goes(own, low, first + step - low)
            wrong = np.flatnonzero((walked[0, 1:] != walked[-1, :-1]) & (begin[1:] > 0)) + 1
            todo, walked[0, todo] = self._mended(wrong, walked[-1, wrong - 1], group, begin)
        return walked[:-1].T.reshape(groups, -1)[:, :states]

    def _mended(self, wrong: Ints, low: Ints, group: Ints, begin: Ints) -> tuple[Ints, Ints]:
        """The stretches that get a new start, and that start, when the `wrong` ones are to begin at `low`.

        Equal values go one after another, so a correction carries on to the end of their run.
        """
        stretch = np.arange(wrong[0] if len(wrong) else len(group), len(group))
        last = np.searchsorted(wrong, stretch, "right") - 1
        own = group[stretch] == group[wrong[last]]
        stretch, low, source = stretch[own], low[last[own]], wrong[last[own]]
        g, high, ahead = group[stretch], begin[source] - low, begin[stretch] - begin[source]
        down = self._lowest_goes(g, low, high)
        side, depth = np.where(down, 0, 1), np.where(down, low, high)
        equal = self.ends[side, g, depth] == self.ends[side, g, depth + ahead]
        return stretch[equal], (low + down * ahead)[equal]

    def _lowest_goes(self, group: Ints, low: Ints, high: Ints) -> Bools:
        row = group * self.ends.shape[2]
        i, j = row + low, row + high
        total = self.sums[0, 0].take(i, mode="clip") + self.sums[0, 1].take(j, mode="clip")
        ends = self.ends[0].take(i, mode="clip") + self.ends[1].take(j, mode="clip")
        goes: Bools = ends * (self.n[group] - low - high) < 2 * total
        return goes


def critical(n: Ints, alpha: float) -> Floats:
    """The deviate that the highest of `n` normal values passes with probability `alpha`."""
    from scipy.special import stdtrit

    sizes, index = np.unique(np.maximum(n, 3), return_inverse=True)
    t = stdtrit(sizes - 2, alpha / sizes)
    found: Floats = ((sizes - 1) / np.sqrt(sizes * (1 + (sizes - 2) / (t * t))))[index]
    return found
