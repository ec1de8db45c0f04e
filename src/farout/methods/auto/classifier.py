"""A small neural network that turns a cell's features into the probability that the cell is wrong."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats


@stored("classifier", "features weights biases")
@dataclass(frozen=True)
class Classifier:
    features: tuple[str, ...]
    weights: tuple[NDArray[np.float32], ...]
    """By layer. The hidden layers are rectified."""
    biases: tuple[NDArray[np.float32], ...]

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> Classifier:
        weights, biases = (
            tuple(np.array(each, np.float32) for each in plain[key]) for key in ("weights", "biases")
        )
        return cls(tuple(plain["features"]), weights, biases)

    def probability(self, features: Mapping[str, Floats], count: int) -> Floats:
        """A feature that is not given is zero: its predictor does not exist for this column."""
        given = [i for i, name in enumerate(self.features) if name in features]
        layer = np.array([features[self.features[i]] for i in given]).reshape(len(given), count).T
        layer = layer @ self.weights[0][given] + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            layer = np.maximum(layer, 0) @ weights + bias
        # Rounded, since a product's last bits depend on how many cells are multiplied at once.
        probability: Floats = np.round(1 / (1 + np.exp(-layer[:, 0])), 6)
        return probability


@cache
def trained() -> Classifier:
    """The classifier of this release, as `training.train` wrote it."""
    return Classifier.of(json.loads(files(__package__).joinpath("classifier.json").read_bytes()))
