"""Rows that belong to no dense cluster, or to a tiny one: DBSCAN (Ester, Kriegel, Sander and Xu, 1996).

A group's sample is small and its neighbourhoods are wide, so all its distances are computed. That serves
thousands of groups in one NumPy call, where a tree for each would spend its time on being built.
"""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import Field

from farout.methods.flags import Flags
from farout.methods.multivariate.base import Multivariate
from farout.methods.multivariate.group_models import Arrays, Models, Sampling
from farout.methods.multivariate.samples import FARTHEST, Samples
from farout.stats.arrays import Bools, Floats, Ints

_RADIUS, _ROWS_A_NEIGHBOUR = 3.5, 75
"""The default radius is this many upper quartiles of the distance to a near neighbour. That neighbour's rank
grows with the sample, or the radius would shrink until ordinary rows fell outside it."""
_MOST_ROWS = 4000
"""A full group in a sparse table is drawn at the table's higher rate, and is thinned to this."""
_CELLS = 1 << 18
_SCATTER = 2_654_435_761
"""A prime, so that its multiples visit every core row of a group once, in a scattered order."""


class Cluster(Multivariate):
    name: Literal["cluster"] = "cluster"
    label = "density clusters"
    sampling = Sampling(least=100, most=2000, total=200_000)
    min_points: int = Field(default=5, ge=2, le=100, description="Rows within the radius of a core row.")
    radius: float | None = Field(
        default=None, gt=0, description="In scaled MADs. Default: from how far apart the group's rows lie."
    )
    tiny: float = Field(
        default=0.05, ge=0, lt=0.5, description="A cluster with less than this share is flagged."
    )
    extreme: float = Field(default=3, ge=1, description="Radii from the nearest cluster to an extreme row.")

    def min_rows(self, variables: int) -> int:
        return 2 * self.min_points

    def learn(self, samples: Samples, steps: Floats, seed: int) -> Models:
        z = np.where(samples.present[:, None], samples.z, np.nan)
        z = np.take_along_axis(
            z, np.lexsort(z.swapaxes(0, 1)[::-1])[:, None], 2
        )  # so row order has no effect
        z = np.ascontiguousarray(z[..., :: -(-z.shape[2] // _MOST_ROWS)].mT)
        step = max(_CELLS // z.shape[1] ** 2, 1)
        found = [self._cores(z[first : first + step]) for first in range(0, len(z), step)]
        radius, core = map(np.concatenate, zip(*found, strict=True))
        points, cores = _in_radii(z, radius[:, None])[core], core.sum(axis=1)
        arrays: Arrays = {"radius": radius, "cores": cores, "points": points}
        return Models(arrays, {"the rows form no cluster": cores == 0})

    def _cores(self, z: Floats) -> tuple[Floats, Bools]:
        """Give each group's radius, and mark the distinct core rows of its clusters that are not tiny.

        `z` is by group, row and variable. Rows are sorted, and absent ones are NaN.
        """
        from scipy.spatial.distance import cdist

        squares = np.empty((len(z), z.shape[1], z.shape[1]))
        for rows, out in zip(z, squares, strict=True):
            cdist(rows, rows, "sqeuclidean", out=out)
        present = ~np.isnan(z[..., 0])
        distinct = present.copy()
        distinct[:, 1:] &= (z[:, 1:] != z[:, :-1]).any(axis=2)
        radius = np.full(len(z), self.radius) if self.radius else self._radius(squares, distinct)
        near = squares <= (radius**2 * (1 + 1e-12))[:, None, None]
        core = near.sum(axis=2, dtype=np.int16) >= self.min_points
        near &= core[:, None]
        label = _components(near & core[..., None])
        # A border row that two clusters reach joins the first.
        border = np.nonzero(~core & near.any(axis=2))
        joined = np.where(near[border], label[border[0]], label.size).min(axis=1)
        size = np.bincount(np.append(label[core], joined), minlength=label.size)[label]
        return radius, core & distinct & (size >= self.tiny * present.sum(axis=1, keepdims=True))

    def _radius(self, squares: Floats, distinct: Bools) -> Floats:
        """Choose a radius from the distances between distinct rows, so that repeats do not shrink it."""
        count, groups = distinct.sum(axis=1), np.arange(len(distinct))
        rank = np.maximum(count // _ROWS_A_NEIGHBOUR, self.min_points - 1)
        nearest = np.where(distinct[:, None], squares, np.inf)
        nearest.partition(np.unique(rank))
        reach = np.sort(np.where(distinct, nearest[groups, :, rank], np.inf))
        radius = _RADIUS * np.sqrt(reach[groups, (count - 1) * 3 // 4])
        # A few distinct rows are each other's neighbours however far apart, so the MAD has to serve.
        return np.where(count < 2 * self.min_points, _RADIUS, radius)

    def judge(self, models: Arrays, z: Floats, model: Ints) -> tuple[Flags, Ints]:
        radius, points, cores = models["radius"][model], models["points"], models["cores"]
        rows, first, cores = _in_radii(z, radius), (np.cumsum(cores) - cores)[model], cores[model]
        least, nearest = np.full(len(rows), np.inf), np.zeros(len(rows), np.intp)
        # Any core row within the radius clears a row, so each round tries more of them on fewer rows.
        far, tried = np.arange(len(rows)), 0
        while len(todo := far[cores[far] > tried]):
            turns = np.arange(tried, tried + max(min(tried, _CELLS // len(todo)), 1))
            index = first[todo, None] + turns * _SCATTER % cores[todo, None]
            offsets = points.take(index, axis=0) - rows[todo, None]
            squares = np.einsum("rcv,rcv->rc", offsets, offsets)
            best = np.arange(len(todo)), squares.argmin(axis=1)
            nearer = squares[best] < least[todo]
            least[todo[nearer]], nearest[todo[nearer]] = squares[best][nearer], index[best][nearer]
            far, tried = far[least[far] > (1 + 1e-9) ** 2], tried + len(turns)
        distance, closest = np.sqrt(least[far]), points[nearest[far]]
        column = np.abs(rows[far] - closest).argmax(axis=1)
        expected = closest[np.arange(len(far)), column] * radius[far]
        return Flags.of(far, distance > self.extreme, distance, expected=expected), column


def _in_radii(z: Floats, radius: Floats) -> Floats:
    return np.clip(z / radius[..., None], -FARTHEST, FARTHEST)


def _components(linked: Bools) -> Ints:
    """Label the connected rows of all groups, in the order of their first rows.

    Each round follows one link per row to another component (Boruvka, 1926), so few links are ever listed.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    label = np.arange(linked[..., 0].size, dtype=np.int32).reshape(linked.shape[:2])
    while (linked := linked & (label[:, :, None] != label[:, None])).any():
        group, row = np.nonzero(linked.any(axis=2))
        ends = label[group, row], label[group, linked.argmax(axis=2)[group, row]]
        graph = coo_array((np.ones(len(row)), ends), (label.size, label.size))
        label = connected_components(graph, directed=False)[1][label]
    return label
