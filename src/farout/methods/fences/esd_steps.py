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

_SEGMENT = 64
_LARGEST = 1e150  # its square is still finite


@dataclass(frozen=True)
class Remainder:
    """The values left in some groups after removing `low` and `high` ones, relative to the median."""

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
        """Compute the mean and the standard deviation of the values that are left."""
        total, squares = self.sums[:, 0, group, low] + self.sums[:, 1, group, high]
        n = self.n[group] - low - high
        return total / n, np.sqrt(np.maximum(squares - total * total / n, 0) / (n - 1))

    def path(self, tails: Literal["both", "upper", "lower"]) -> Ints:
        """Count each group's low values removed after 0, 1, 2, ... steps."""
        groups, states = self.ends.shape[1:]
        if tails != "both":
            return np.broadcast_to(np.arange(states) * (tails == "lower"), (groups, states))
        # A long path is walked in segments, side by side, each from a guess at its start. A segment that
        # does not begin where the one before it ends is walked again, so the result is exact.
        length = min(_SEGMENT, states)
        segments = -(-states // length)
        group, begin = np.repeat(np.arange(groups), segments), np.tile(np.arange(segments) * length, groups)
        walked = np.zeros((length + 1, len(group)), np.int64)
        for bit in reversed(range(int(begin[-1]).bit_length())):
            trial = np.minimum(walked[0] + (1 << bit), begin)
            reached = self._removes_lowest(group, np.maximum(trial - 1, 0), begin - trial)
            walked[0] = np.where(reached, trial, walked[0])
        todo: Ints = np.arange(len(group))
        while len(todo):
            low, walking, first = walked[0, todo], group[todo], begin[todo]
            for step in range(length):
                walked[step + 1, todo] = low = low + self._removes_lowest(walking, low, first + step - low)
            wrong = np.flatnonzero((walked[0, 1:] != walked[-1, :-1]) & (begin[1:] > 0)) + 1
            todo, walked[0, todo] = self._corrected_starts(wrong, walked[-1, wrong - 1], group, begin)
        return walked[:-1].T.reshape(groups, -1)[:, :states]

    def _corrected_starts(self, wrong: Ints, low: Ints, group: Ints, begin: Ints) -> tuple[Ints, Ints]:
        """Give the segments to walk again and their starts, when the `wrong` ones must begin at `low`.

        Equal values are removed one after another, so a correction carries on to the end of their run.
        """
        segment = np.arange(wrong[0] if len(wrong) else len(group), len(group))
        last = np.searchsorted(wrong, segment, "right") - 1
        same = group[segment] == group[wrong[last]]
        segment, low, source = segment[same], low[last[same]], wrong[last[same]]
        g, high, ahead = group[segment], begin[source] - low, begin[segment] - begin[source]
        down = self._removes_lowest(g, low, high)
        side, depth = np.where(down, 0, 1), np.where(down, low, high)
        equal = self.ends[side, g, depth] == self.ends[side, g, depth + ahead]
        return segment[equal], (low + down * ahead)[equal]

    def _removes_lowest(self, group: Ints, low: Ints, high: Ints) -> Bools:
        """Test whether the next step removes the lowest value rather than the highest."""
        row = group * self.ends.shape[2]
        i, j = row + low, row + high
        total = self.sums[0, 0].take(i, mode="clip") + self.sums[0, 1].take(j, mode="clip")
        ends = self.ends[0].take(i, mode="clip") + self.ends[1].take(j, mode="clip")
        lowest: Bools = ends * (self.n[group] - low - high) < 2 * total
        return lowest


def critical(n: Ints, alpha: float) -> Floats:
    """Compute the deviate that the highest of `n` normal values exceeds with probability `alpha`."""
    from scipy.special import stdtrit

    sizes, index = np.unique(np.maximum(n, 3), return_inverse=True)
    t = stdtrit(sizes - 2, alpha / sizes)
    found: Floats = ((sizes - 1) / np.sqrt(sizes * (1 + (sizes - 2) / (t * t))))[index]
    return found
