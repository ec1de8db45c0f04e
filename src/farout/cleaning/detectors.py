"""Fit a plan's detectors, or match fits that were made on other rows to a table's groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from farout.cleaning.plan import Detector
from farout.engine.dataset import Dataset
from farout.methods.base import Fit
from farout.stats.arrays import Ints
from farout.stats.hashing import identities, positions_in


@dataclass(frozen=True)
class FittedDetector:
    detector: Detector
    fit: Fit
    keys: pa.Table
    """The groups that the fit numbers."""
    renumber: Ints | None = None
    """If it was fitted on other rows: the fit's number for each of this run's groups, or -1 for none."""


def fit_detectors(data: Dataset, detectors: Sequence[Detector]) -> list[FittedDetector]:
    return [FittedDetector(d, d.method.fit(data, d.columns), data.group_keys) for d in detectors]


def borrow(data: Dataset, detector: Detector, fit: Fit, keys: pa.Table) -> FittedDetector:
    """Match a fit of other rows, whose groups are `keys`, to the groups of `data`."""
    if not keys.num_columns:
        return FittedDetector(detector, fit, keys, np.zeros(1, np.int64))
    return FittedDetector(detector, fit, keys, positions_in(identities(data.group_keys), identities(keys)))
