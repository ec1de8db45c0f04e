"""A small neural network that gives the log odds that a cell is wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats


@stored("network", "features weights biases")
@dataclass(frozen=True)
class Network:
    features: tuple[str, ...]
    weights: tuple[NDArray[np.float32], ...]
    """By layer. The hidden layers are rectified."""
    biases: tuple[NDArray[np.float32], ...]

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> Network:
        weights, biases = (
            tuple(np.array(each, np.float32) for each in plain[key]) for key in ("weights", "biases")
        )
        return cls(tuple(plain["features"]), weights, biases)

    def log_odds(self, features: Mapping[str, Floats], count: int) -> Floats:
        given = [i for i, name in enumerate(self.features) if name in features]
        layer = np.array([features[self.features[i]] for i in given]).reshape(len(given), count).T
        layer = layer @ self.weights[0][given] + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            layer = np.maximum(layer, 0) @ weights + bias
        return np.asarray(layer[:, 0], float)
