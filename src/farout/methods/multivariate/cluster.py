"""Rows that belong to no dense cluster, or to a tiny one: DBSCAN (Ester, Kriegel, Sander and Xu, 1996)."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from pydantic import Field

from farout.methods.flags import Flags
from farout.methods.multivariate.base import Multivariate
from farout.methods.multivariate.group_models import Arrays, Models, Sampling
from farout.methods.multivariate.samples import FARTHEST, Samples
from farout.stats.arrays import Floats, Ints, spans
from farout.stats.slices import Slices

_RADIUS, _ROWS_A_NEIGHBOUR = 3.5, 75
"""The default radius is this many upper quartiles of the distance to a near neighbour. That neighbour's rank
grows with the sample, or the radius would shrink until ordinary rows fell outside it."""
_CHUNK = 20_000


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
        from sklearn.cluster import DBSCAN

        groups = len(samples.n)
        rows = np.column_stack(
            [np.repeat(np.arange(groups), samples.n), samples.z.swapaxes(1, 2)[samples.present]]
        )
        rows, repeats = np.unique(rows, axis=0, return_counts=True)
        group, z = rows[:, 0].astype(np.intp), rows[:, 1:]
        radius = np.full(groups, self.radius) if self.radius else self._radius(z, group, groups)
        points = _apart(z / radius[group, None], group)
        weight = np.zeros(len(points))
        # Whole groups at a time, since DBSCAN holds every neighbourhood in memory.
        part = np.cumsum(samples.n)[group] // _CHUNK
        for own in np.split(np.arange(len(points)), np.flatnonzero(np.diff(part)) + 1):
            # Weights would cost it a call per row, and `min_points` copies count as much as any more.
            copies = np.minimum(repeats[own], self.min_points)
            found = DBSCAN(1, min_samples=self.min_points, algorithm="kd_tree")
            first = np.cumsum(copies) - copies
            label = found.fit_predict(points[own].repeat(copies, axis=0))[first]
            core = np.isin(first, found.core_sample_indices_)
            weight[own[core]] = np.bincount(label + 1, repeats[own])[label[core] + 1]
        core = (weight > 0) & (weight >= self.tiny * samples.n[group])
        cores = np.bincount(group[core], minlength=groups)
        arrays: Arrays = {"radius": radius, "cores": cores, "points": points[core, :-1]}
        return Models(arrays, {"the rows form no cluster": cores == 0})

    def _radius(self, z: Floats, group: Ints, groups: int) -> Floats:
        """Distances are between distinct rows, so that rounding and repeats do not shrink the radius."""
        points = _apart(z, group)
        distinct = np.bincount(group)
        rank = np.maximum(distinct // _ROWS_A_NEIGHBOUR, self.min_points - 1)
        distance = _tree(points).query(points, rank.max() + 1)[0]
        reach = Slices.of(distance[np.arange(len(z)), rank[group]], group, groups)
        # A few distinct rows are each other's neighbours however far apart, so the MAD has to serve.
        radius = _RADIUS * reach.at((reach.n - 1) * 3 // 4)
        return np.where(distinct < 2 * self.min_points, _RADIUS, radius)

    def judge(self, models: Arrays, z: Floats, model: Ints) -> tuple[Flags, Ints]:
        present, cores, radius = np.unique(model), models["cores"], models["radius"][model]
        points = models["points"][spans((np.cumsum(cores) - cores)[present], cores[present])]
        tree, rows = (
            _tree(_apart(points, np.repeat(present, cores[present]))),
            _apart(z / radius[:, None], model),
        )
        # Any core row within the radius clears a row, so a loose search settles most of them.
        unsure = np.flatnonzero(tree.query(rows, eps=10)[0] > 1)
        distance, nearest = tree.query(rows[unsure])
        out = distance > 1 + 1e-9
        far, distance, nearest = unsure[out], distance[out], points[nearest[out]]
        column = np.abs(rows[far, :-1] - nearest).argmax(axis=1)
        expected = nearest[np.arange(len(far)), column] * radius[far]
        return Flags.of(far, distance > self.extreme, distance, expected=expected), column


def _apart(points: Floats, group: Ints) -> Floats:
    """With one more coordinate that parts the groups, so that one tree serves them all."""
    return np.column_stack([np.clip(points, -FARTHEST, FARTHEST), group * FARTHEST**2])


def _tree(points: Floats) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)
