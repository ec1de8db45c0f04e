"""Isolation trees (Liu, Ting and Zhou, 2008) as plain arrays, grown for many groups at once.

A node holds a `feature`, a `threshold` and a `child`. A row above the threshold goes to node `child + 1`,
and any other to `child`. Children count from the forest's first node, and its roots come first. A leaf is
its own child, and has its path length in place of a threshold, with the feature that no row is above.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.stats.arrays import Floats, Ints

SUBSAMPLE, _DEPTH = 256, 8
_CELLS = 1 << 15  # rows times trees at a time, to stay in the cache

Forests = Mapping[str, NDArray[Any]]


def average_path_length(n: Ints) -> Floats:
    """Give the mean path length in a random tree of `n` rows."""
    return np.where(n > 2, 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma - (n - 1) / n), n - 1.0)


def grow(z: Floats, n: Ints, trees: int, random: np.random.Generator) -> dict[str, NDArray[Any]]:
    """Grow a forest for each group of `z` (group, variable, row), one level of every tree at a time."""
    groups, variables, rows = z.shape
    drawn = np.minimum(n, SUBSAMPLE)
    keys = random.random((groups, trees, rows), np.float32) + (
        np.arange(rows) >= n[:, None, None]
    ) * np.float32(2)
    picks = (
        np.argpartition(keys, drawn.max() - 1)[..., : drawn.max()]
        if rows > SUBSAMPLE
        else np.arange(drawn.max())
    )
    picks = np.broadcast_to(picks, (groups, trees, drawn.max()))
    # Sorted first, so that the order of the rows does not matter.
    ranked = np.lexsort([*z.swapaxes(0, 1), np.arange(rows) >= n[:, None]])
    points = (
        np.take_along_axis(z, ranked[:, None], 2).swapaxes(1, 2).reshape(-1, variables).astype(np.float32)
    )
    member = (picks + np.arange(groups)[:, None, None] * rows)[picks < n[:, None, None]]
    size, group = np.repeat(drawn, trees), np.repeat(np.arange(groups), trees)
    levels, made, limit = [], 0, np.ceil(np.log2(drawn))
    for depth in range(_DEPTH + 1):
        starts, values = np.cumsum(size) - size, points.take(member, axis=0)
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        if not depth:
            extent = np.median(np.stack([low, high], 1).reshape(groups, trees, 2, variables), axis=1)
        cell = np.arange(len(size)), ((high > low) * (1 + random.random(low.shape))).argmax(axis=1)
        low, high, feature = low[cell], high[cell], cell[1]
        cut = np.clip(low + random.random(len(size), np.float32) * (high - low), low, np.nextafter(high, low))
        splits = (high > low) & (depth < limit[group])
        child = made + np.where(splits, len(size) + 2 * (np.cumsum(splits) - 1), cell[0])
        threshold = np.where(splits, cut, depth + average_path_length(size))
        levels.append((group, np.where(splits, feature, variables), threshold, child))
        made += len(size)
        if not splits.any():
            break
        node = np.repeat(cell[0], size)
        going = np.flatnonzero(splits[node])
        node = node[going]
        below = child[node] - made + (values[going, feature[node]] > cut[node])
        member = np.sort(below << 32 | member[going]) & 0xFFFFFFFF
        size, group = np.bincount(below), np.repeat(group[splits], 2)
    group, feature, threshold, child = map(np.concatenate, zip(*levels, strict=True))
    order, nodes = np.argsort(group, kind="stable"), np.bincount(group)
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order)) - np.repeat(np.cumsum(nodes) - nodes, nodes)
    return {
        "feature": feature[order].astype(np.min_scalar_type(variables)),
        "threshold": threshold[order].astype(np.float32),
        "child": place[child[order]].astype(np.min_scalar_type(2 * SUBSAMPLE * trees)),
        "nodes": nodes,
        "trees": np.full(groups, trees),
        "usual": average_path_length(drawn),
        "extent": extent,
    }


def anomaly_score(forests: Forests, z: Floats, forest: Ints) -> Floats:
    """Score each row of `z` under its forest: near 1 for a row that is quickly isolated."""
    first = np.cumsum(forests["nodes"]) - forests["nodes"]
    length = np.empty(len(z))
    for trees in np.unique(forests["trees"]).tolist():
        rows, step = np.flatnonzero(forests["trees"][forest] == trees), _CELLS // trees
        for at in range(0, len(rows), step):
            chunk = rows[at : at + step]
            length[chunk] = _path_length(forests, z[chunk], first[forest[chunk], None], trees)
    # No cut falls outside a tree's rows, so a value far beyond them would score like the last of them.
    low, high = forests["extent"][forest].swapaxes(0, 1)
    beyond = (np.maximum(low - z, z - high) / np.maximum(high - low, 1)).max(axis=1)
    score: Floats = 2 ** -(length / np.maximum(beyond, 1) / forests["usual"][forest])
    return score


def _path_length(forests: Forests, z: Floats, first: Ints, trees: int) -> Floats:
    cells = np.column_stack([z, np.full(len(z), -np.inf)]).astype(np.float32)
    row, node = np.arange(len(z))[:, None] * cells.shape[1], first + np.arange(trees)
    for _ in range(_DEPTH):
        above = cells.take(row + forests["feature"].take(node)) > forests["threshold"].take(node)
        node = first + (forests["child"].take(node) + above)
    length: Floats = forests["threshold"].take(node).mean(axis=1, dtype=float)
    return length
