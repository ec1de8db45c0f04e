"""The mean of a network, which is sure of plain cases, and of trees, which are steady on unseen ones."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from farout.methods.auto.classifier.network import Network
from farout.methods.auto.classifier.trees import Trees
from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats


@stored("classifier", "parts")
@dataclass(frozen=True)
class Classifier:
    parts: tuple[Network | Trees, ...]

    def probability(self, features: Mapping[str, Floats], count: int) -> Floats:
        """A feature that is not given is zero: its predictor does not exist for these cells."""
        # The mean is of probabilities, so that a part which is sure and wrong cannot overrule the other.
        each = [1 / (1 + np.exp(-part.log_odds(features, count))) for part in self.parts]
        # Rounded, since a product's last bits depend on how many cells are multiplied at once.
        return np.asarray(np.round(np.mean(each, axis=0), 6), float)


@cache
def trained() -> Classifier:
    """The classifier of this release, as `training.train` wrote it."""
    plain = json.loads(files(__package__).joinpath("trained.json").read_bytes())
    return Classifier((Network.of(plain["network"]), Trees.of(plain["trees"])))
