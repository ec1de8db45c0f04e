"""How a run's groups compare with its baseline's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from farout.cleaning.detectors import FittedDetector
from farout.engine.dataset import Dataset
from farout.engine.outputs import Outputs
from farout.methods.group_fences import Fences
from farout.schemas import outputs
from farout.schemas.manifest import BaselineSummary, ColumnDrift
from farout.stats.arrays import Floats, Ints
from farout.stats.slices import Slices

DRIFT = 0.5
"""A group has drifted when its median has moved this many IQRs further than chance explains."""
_CHANCE = 3 * 0.93  # three standard errors of a normal median, in IQRs, times the root of n


def compare_with_baseline(
    target: Outputs, data: Dataset, description: str, borrowed: Sequence[FittedDetector]
) -> tuple[BaselineSummary, list[str]]:
    """Write `drift.parquet`, and return the manifest's `baseline` and any notices."""
    notices, compared = [], dict[str, tuple[Fences, Ints]]()
    unseen = np.zeros(len(data.groups), bool)
    for each in borrowed:
        assert each.renumber is not None
        unseen |= (each.renumber < 0) & (data.group_sizes > 0)
        for column, fences in each.fit.fences.items():
            if {"q1", "median", "q3"} <= fences.statistics.keys():
                compared.setdefault(column, (fences, each.renumber))
    if unseen.any():
        keys = data.group_keys.filter(unseen).slice(0, 5).to_pylist()
        names = "; ".join(", ".join(f"{name}={value}" for name, value in key.items()) for key in keys)
        more = f" and {unseen.sum() - len(keys):,} more" if unseen.sum() > len(keys) else ""
        notices.append(f"Not assessed, as the baseline has no such group: {names}{more}.")
    return {
        "description": f"Judged by {description}.",
        "unseen_groups": int(unseen.sum()),
        "drift": _drift(target, data, compared),
    }, notices


def _drift(
    target: Outputs, data: Dataset, compared: dict[str, tuple[Fences, Ints]]
) -> dict[str, ColumnDrift]:
    group = outputs.struct_of(data.schema, data.group_keys.column_names)
    numbers = dict.fromkeys(("median", "baseline_median", "shift"), pa.float64())
    fields = {"column": pa.string(), "group": group, "n": pa.int64()} | numbers | {"drifted": pa.bool_()}
    schema = pa.schema({name: kind for name, kind in fields.items() if kind is not None})
    summary: dict[str, ColumnDrift] = {}
    with target.writer("drift", schema) as write:
        for column, blocks in data.map_slices(list(compared), _medians).items():
            n, median = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
            fences, renumber = compared[column]
            baseline = fences.take(np.maximum(renumber, 0))
            was = np.where(renumber >= 0, baseline.statistics["median"], np.nan)
            with np.errstate(all="ignore"):
                iqr = baseline.statistics["q3"] - baseline.statistics["q1"]
                # Where most values tie, a quarter of the span of the fences is what an IQR would be.
                iqr = np.where(iqr > 0, iqr, (baseline.upper - baseline.lower) / 4)
                shift = np.where(median == was, 0, (median - was) / iqr)
                drifted = np.abs(shift) > DRIFT + _CHANCE * np.sqrt(1 / n + 1 / baseline.n)
            values = dict(zip(numbers, (median, was, shift), strict=True))
            arrays = {name: pa.array(each, from_pandas=True) for name, each in values.items()}
            arrays |= {"column": pa.repeat(column, len(n)), "n": pa.array(n, pa.int64()), "drifted": drifted}
            if group:
                arrays["group"] = outputs.struct(data.group_keys, group)
            write(pa.table({name: arrays[name] for name in schema.names}))
            known = shift[~np.isnan(shift)]
            typical = float(np.quantile(known, 0.5, method="lower")) if len(known) else None
            summary[column] = {"groups": len(known), "drifted": int(drifted.sum()), "shift": typical}
    return summary


def _medians(column: str, slices: Slices) -> tuple[Ints, Floats]:
    return slices.n, np.where(slices.n > 0, slices.median, np.nan)
