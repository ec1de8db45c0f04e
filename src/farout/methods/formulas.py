"""Read a formula's rows from a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from farout.formulas.design import Design
from farout.formulas.formula import Formula
from farout.methods.base import FitData
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Ints


def counted_rows(batch: Batch, columns: Sequence[str] | None = None) -> Bools | None:
    """Mark the rows that are not quarantined and have no placeholder or exempt cell. None means all."""
    masks = [~cells for name, cells in batch.hidden.items() if columns is None or name in columns]
    masks += [] if batch.valid is None else [batch.valid]
    return np.logical_and.reduce(masks) if masks else None


def design_of(data: FitData, formula: Formula) -> Design:
    """Learn a formula's category levels and transforms from the whole table."""
    return Design.learn(formula, lambda work: data.map_batches(formula.variables, partial(_scanned, work)))


def _scanned(work: Callable[[pa.Table, Bools | None, Ints], Any], batch: Batch) -> Any:
    return work(batch.table, counted_rows(batch), batch.rows)
