"""What is known of each group of a column, from all of its values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farout.methods.auto.density import LARGEST_ERROR_SHARE
from farout.stats.arrays import Bools, Floats, Ints, spans
from farout.stats.slices import Slices

FEWEST = 3
"""Among fewer values, nothing says which one is odd."""
SHAPE = ("size", "trim", "low", "middle", "high")
"""The statistics that give a centre and a spread."""
_TRIM = 0.16
_COMMON_SHARE = 0.015
_REMOTE = 20


@dataclass(frozen=True)
class Listed:
    """A set of (group, value) pairs."""

    group: Floats
    value: Floats

    def holds(self, group: Ints, value: Floats) -> Bools:
        if not len(self.group):
            return np.zeros(len(group), bool)
        # Complex numbers sort by their real part and then by their imaginary part, as the pairs do.
        pairs, wanted = self.group + 1j * self.value, group + 1j * value
        found: Bools = pairs.take(np.searchsorted(pairs, wanted), mode="clip") == wanted
        return found


@np.errstate(all="ignore")  # values near the limit of a float overflow, and a worker thread has its own state
def describe(apart: Mapping[str, Sequence[float]], column: str, block: Slices) -> dict[str, Floats]:
    """Order statistics per group, without the values set `apart`; and the repeated and reversed values."""
    runs = [(block.count_below(value), block.count_below(value, inclusive=True)) for value in apart[column]]
    size, usable = block.n, block.n
    for value, (first, end) in zip(apart[column], runs, strict=True):
        size, usable = size - (end - first), usable - (end - first) * (value != 0)

    def at(rank: Ints) -> Floats:
        for first, end in runs:
            rank = np.where(rank < first, rank, rank + end - first)
        return np.where(size > 0, block.at(rank), np.nan)

    trim = np.where(size > 2, np.maximum((_TRIM * size).astype(int), 1), 0)
    low, high = at(trim), at(size - 1 - trim)
    middle = at((size - 1) // 2) / 2 + at(size // 2) / 2
    # Of three values, the two that are closest show the spread.
    lower_pair = middle - at(0 * size) < at(size - 1) - middle
    low = np.where((size == 3) & lower_pair, at(0 * size), low)
    high = np.where((size == 3) & ~lower_pair, at(size - 1), high)
    common = _common(block, low, high)
    reversals = _reversed(block, np.maximum(2 * high - low, block.at(block.n - 3 - block.n // 500)))
    return block.summary() | {
        "n": block.n.astype(float),
        "usable": usable.astype(float),
        "size": size.astype(float),
        "trim": trim.astype(float),
        "low": low,
        "middle": middle,
        "high": high,
        "common_group": common.group,
        "common_value": common.value,
        "reversed_group": reversals.group,
        "reversed_value": reversals.value,
    }


def join(blocks: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    if len(blocks) == 1:
        return dict(blocks[0])
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _common(block: Slices, low: Floats, high: Floats) -> Listed:
    """Values away from the middle that a fair share of their group has, such as a second list price."""
    margin = (high - low) / 2
    below, above = block.count_below(low - margin), block.count_below(high + margin, inclusive=True)
    start = np.stack([block.start, block.start + above], axis=1).ravel()
    length = np.maximum(np.stack([below, block.n - above], axis=1).ravel(), 0)
    length[length < FEWEST] = 0
    values = block.values[spans(start, length)]
    group = np.repeat(np.arange(len(start)) // 2, length)
    first = np.flatnonzero((np.diff(values, prepend=np.nan) != 0) | (np.diff(group, prepend=-1) != 0))
    count = np.diff(first, append=len(values))
    share = (count - np.sqrt(count) - 1) / block.n[group[first]]
    first, count, share = (own[share > _COMMON_SHARE] for own in (first, count, share))
    group, value = group[first], values[first]
    own, low, high = block.select(group), low[group], high[group]
    # A price of its own is within reach of the usual values, and they vary more than a reading does.
    narrow, remote = high < 2 * low, np.abs(value) > _REMOTE * np.maximum(high, -low)
    far = narrow & _cut_short(value, low, high) | (narrow | remote) & _stuck(own, value, count, low, high)
    # A group's usual price with a slipped decimal point repeats too.
    shift = np.log10(np.abs(value / own.median))
    common = ~(far | (np.abs(shift - np.rint(shift)) < 1e-9)) | (share > LARGEST_ERROR_SHARE)
    return Listed((group[common] + block.first).astype(float), value[common])


def _cut_short(value: Floats, low: Floats, high: Floats) -> Bools:
    """Whether a value is the one digit that is left of the usual ones, when their point slips to the left."""
    digit = value / 10 ** np.floor(np.log10(value))
    factor = 10 ** np.rint(np.log10(low / value))
    reached = (value * factor * (1 + 0.5 / digit) >= low) & (value * factor * (1 - 0.5 / digit) <= high)
    short: Bools = (np.abs(digit - np.rint(digit)) < 1e-9) & (factor > 1) & reached
    return short


def _stuck(own: Slices, value: Floats, count: Ints, low: Floats, high: Floats) -> Bools:
    """Whether a value repeats far from all others, in a group whose usual values repeat much less."""
    ties = [own.count_below(at, inclusive=True) - own.count_below(at) for at in (low, own.median, high)]
    first = own.count_below(value)
    gap = np.abs(value - own.at(np.where(value > high, first - 1 - count // 2, first + count + count // 2)))
    isolated = gap > np.maximum(high - low, 0.4 * np.abs(value - own.median))
    stuck: Bools = isolated & (np.max(ties, axis=0) < 2 * count)
    return stuck


def _reversed(block: Slices, large: Floats) -> Listed:
    """Negative values whose opposite is there too and is `large` for its group: a cancelled order."""
    count = np.zeros(len(block), np.int64)
    possible = (block.median > 0) & (block.minimum <= -large)
    count[possible] = block.select(possible).count_below(-large[possible], inclusive=True)
    group = np.repeat(np.arange(len(block)), count)
    values = block.values[spans(block.start, count)]
    own = block.select(group)
    paired = own.at(own.count_below(-values)) == -values
    return Listed((group[paired] + block.first).astype(float), values[paired])
