"""Write `fences.parquet`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from farout.cleaning.detectors import FittedDetector
from farout.engine.dataset import Dataset
from farout.engine.outputs import Outputs
from farout.methods.group_fences import BOUNDS, Fences
from farout.schemas import outputs

_ROW_GROUP = 10_000
"""Columns share a row group up to about this many rows, since each row group has a fixed cost."""


def write_fences(target: Outputs, data: Dataset, detectors: Sequence[FittedDetector]) -> None:
    each = [(f, column, fences) for f in detectors for column, fences in f.fit.fences.items()]
    statistics = list(dict.fromkeys(name for _, _, fences in each for name in fences.statistics))
    # A baseline's keys may be of another type than this run's, and its groups are the ones listed.
    keys = each[0][0].keys.schema if each else data.schema
    schema = outputs.fences(outputs.struct_of(keys, data.group_keys.column_names), statistics)
    with target.writer("fences", schema) as write:
        step = max(_ROW_GROUP // len(data.groups), 1)
        for first in range(0, len(each), step):
            tables = [_fence_rows(schema, *column) for column in each[first : first + step]]
            write(pa.concat_tables(tables).unify_dictionaries())


def _fence_rows(schema: pa.Schema, fitted: FittedDetector, column: str, fences: Fences) -> pa.Table:
    groups = len(fences.n)
    reason = np.full(groups, -1, np.int32)
    for number, which in enumerate(fences.not_assessed.values()):
        reason[which] = number
    numbers = {name: getattr(fences, name) for name in BOUNDS} | fences.statistics
    arrays = {name: pa.array(values, pa.float64(), from_pandas=True) for name, values in numbers.items()} | {
        "column": outputs.labels(np.zeros(groups, np.int32), [column]),
        "method": outputs.labels(np.zeros(groups, np.int32), [fitted.detector.method.name]),
        "n": pa.array(fences.n, pa.int64()),
        "not_assessed": outputs.labels(reason, list(fences.not_assessed)),
    }
    if "group" in schema.names:
        arrays["group"] = outputs.struct(fitted.keys, schema.field("group").type)
    return pa.table(
        {f.name: arrays[f.name] if f.name in arrays else pa.nulls(groups, f.type) for f in schema}
    )
