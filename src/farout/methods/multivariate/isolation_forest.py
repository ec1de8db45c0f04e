"""Rows that a few random cuts set apart from the rest (Liu, Ting and Zhou, 2008)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from farout.errors import InputError
from farout.methods.base import Fit, FitData
from farout.methods.flags import Flags
from farout.methods.multivariate.base import Multivariate
from farout.methods.multivariate.group_models import Arrays, Models, Sampling
from farout.methods.multivariate.isolation_trees import SUBSAMPLE, anomaly_score, grow
from farout.methods.multivariate.samples import Samples
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices

MAX_GROUPS = 20_000
_FEWEST_TREES, _MOST_TREES, _TREE_BUDGET = 25, 200, 10_000_000  # the budget is sampled rows times trees
_THRESHOLDS = (0.6, 0.72)
"""The default threshold is 4 IQRs above the sample's upper quartile of scores, kept within this range."""


class IsolationForest(Multivariate):
    name: Literal["isolation_forest"] = "isolation_forest"
    label = "isolation forest"
    sampling = Sampling(least=SUBSAMPLE, most=4096, total=200_000)
    threshold: float | None = Field(
        default=None, gt=0.5, lt=1, description="The score to flag above. Default: from the group's scores."
    )
    extreme_margin: float = Field(default=0.1, ge=0, description="How much higher an extreme score is.")

    def min_rows(self, variables: int) -> int:
        return 10

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        groups = np.count_nonzero(data.group_sizes >= max(data.min_group_size, self.min_rows(len(columns))))
        if groups > MAX_GROUPS:
            raise InputError(
                f"`isolation_forest` would grow {groups:,} forests; the limit is {MAX_GROUPS:,}. "
                "Group by fewer columns, or use `mahalanobis`."
            )
        return super().fit(data, columns)

    def learn(self, samples: Samples, steps: Floats, seed: int) -> Models:
        trees = int(np.clip(_TREE_BUDGET // samples.total, _FEWEST_TREES, _MOST_TREES))
        random, step = np.random.default_rng([seed, samples.groups[0]]), max(2000 // trees, 1)
        grown = [
            grow(samples.z[at : at + step], samples.n[at : at + step], trees, random)
            for at in range(0, len(samples.n), step)
        ]
        forests = {name: np.concatenate([stack[name] for stack in grown]) for name in grown[0]}
        if self.threshold:
            return Models(forests | {"limit": np.full(len(samples.n), self.threshold)})
        group = np.repeat(np.arange(len(samples.n)), samples.n)
        scores = anomaly_score(forests, samples.z.swapaxes(1, 2)[samples.present], group)
        q1, q3 = Slices.of(scores, group, len(samples.n)).quartiles
        return Models(forests | {"limit": np.clip(q3 + 4 * (q3 - q1), *_THRESHOLDS)})

    def judge(self, models: Arrays, z: Floats, model: Ints) -> tuple[Flags, Ints]:
        score = anomaly_score(models, z, model)
        far = np.flatnonzero(score > models["limit"][model])
        z, model, columns = z[far], model[far], np.arange(z.shape[1])
        # Flag the column whose median would lower the score most.
        column = np.argmin([anomaly_score(models, z * (columns != each), model) for each in columns], axis=0)
        return Flags.of(far, score[far] > models["limit"][model] + self.extreme_margin, score[far]), column
