"""The trained networks behind the second opinion."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files

import numpy as np

from farout.stats.arrays import Floats

WEIGHTS = files(__package__) / "second_opinion.json"
ONE = 4096
"""The weights are whole multiples of one in this many."""


def log_odds(signals: Floats) -> Floats:
    """The networks' mean. In fixed point: sums of whole numbers are exact, whatever the size of a batch."""
    signals = np.rint(signals * ONE)
    found: Floats = np.minimum(
        sum(_output(layers, signals) for layers in _networks()) / len(_networks()), 200
    )
    return found


def _output(layers: list[Floats], signals: Floats) -> Floats:
    for layer in layers:
        total = layer[:, :-1] @ signals / ONE + layer[:, -1:]
        signals = np.rint(np.maximum(total, 0))
    output: Floats = total[0] / ONE
    return output


@cache
def _networks() -> list[list[Floats]]:
    return [[np.array(layer, float) for layer in layers] for layers in json.loads(WEIGHTS.read_bytes())]
