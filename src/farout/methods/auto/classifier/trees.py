"""Boosted trees that give the log odds that a cell is wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats, Ints

LEAVES = 16
LeafSets = NDArray[np.uint16]
"""One bit for each leaf of a tree. The leftmost leaf has the lowest."""
_ALL_LEAVES, _CHUNK = np.uint16(2**LEAVES - 1), 1024


@stored("trees", "features tree feature threshold left leaves")
@dataclass(frozen=True)
class Trees:
    """Trees that are evaluated all at once, feature by feature (QuickScorer; Lucchese et al., 2015).

    A value above a split's threshold rules out the leaves on its left. The cell's is the first that remains.
    """

    features: tuple[str, ...]
    tree: Ints
    """By split, like the next three. The splits ascend by feature, and then by threshold."""
    feature: Ints
    threshold: Floats
    left: LeafSets
    leaves: Floats
    """By tree and leaf: what it adds to the log odds."""

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> Trees:
        tree, feature, threshold, left, leaves = (
            np.array(plain[key]) for key in ("tree", "feature", "threshold", "left", "leaves")
        )
        return cls(tuple(plain["features"]), tree, feature, threshold, left.astype(np.uint16), leaves)

    def log_odds(self, features: Mapping[str, Floats], count: int) -> Floats:
        common, varying = np.full(len(self.leaves), _ALL_LEAVES), []
        for name, thresholds, remaining in self._by_feature:
            passed = thresholds.searchsorted(features.get(name, np.zeros(1)))
            if passed.min() == passed.max():
                common &= remaining[passed[0]]
            else:
                varying.append((passed, remaining))
        log_odds, before = np.empty(count), LEAVES * np.arange(len(self.leaves)) - 1
        for start in range(0, count, _CHUNK):
            at = slice(start, start + _CHUNK)
            leaves = np.tile(common, (len(log_odds[at]), 1))
            for passed, remaining in varying:
                leaves &= remaining.take(passed[at], axis=0)
            place = np.bitwise_count(leaves ^ (leaves - 1)) + before
            log_odds[at] = self.leaves.take(place).sum(axis=1)
        return log_odds

    @cached_property
    def _by_feature(self) -> list[tuple[str, Floats, LeafSets]]:
        """Each feature's thresholds; and by count of those passed, and by tree, the leaves that remain."""
        found = []
        for number, name in enumerate(self.features):
            at = slice(*self.feature.searchsorted([number, number + 1]))
            thresholds, rank = np.unique(self.threshold[at], return_inverse=True)
            remaining = np.full((len(thresholds) + 1, len(self.leaves)), _ALL_LEAVES)
            np.bitwise_and.at(remaining, (rank + 1, self.tree[at]), ~self.left[at])
            found.append((name, thresholds, np.bitwise_and.accumulate(remaining)))
        return found
