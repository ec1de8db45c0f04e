"""The columns of the tables in a run folder, and Pandera contracts for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.methods.flags import CAUSES
from farout.methods.group_fences import BOUNDS
from farout.stats.arrays import Ints

if TYPE_CHECKING:
    from pandera.pandas import DataFrameSchema

LEVELS = ("outlier", "extreme")
_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()

QUARANTINE_FIELDS = pa.schema({"_row": _COUNT, "_reason": _TEXT, "_raw": _TEXT})
DROPPED = "inputs/dropped"
"""The table of the rows that a treatment dropped, as against those that were not valid."""
CHANGES = pa.schema({"row": _COUNT} | dict.fromkeys(("column", "old", "new", "treatment", "reason"), _TEXT))
"""`old` and `new` are text, which holds a value of any numeric type exactly."""
INCIDENTS = pa.schema(
    {"period": pa.timestamp("us")}
    | dict.fromkeys(("kind", "level", "column", "group"), _TEXT)
    | {"rows": _COUNT, "observed": _NUMBER, "expected": _NUMBER}
    | {"message": _TEXT, "load": _TEXT, "held": pa.bool_()}
)
LOADS = pa.schema(
    {"load": _TEXT, "period": pa.timestamp("us"), "column": _TEXT}
    | dict.fromkeys(("observed", "expected", "lower", "upper"), _NUMBER)
    | {"level": _TEXT}
)


def flagged(key: pa.StructType | None, group: pa.StructType | None) -> pa.Schema:
    columns = {"row": _COUNT, "key": key, "group": group, "column": _TEXT, "value": _NUMBER}
    columns |= {"method": _TEXT, "level": _TEXT} | dict.fromkeys(
        ("score", "lower", "upper", "expected"), _NUMBER
    )
    return _schema(columns | {"cause": _TEXT, "suggestion": _NUMBER, "evidence": _TEXT, "finding": _COUNT})


def fences(group: pa.StructType | None, statistics: Sequence[str]) -> pa.Schema:
    columns = {"column": _TEXT, "group": group, "method": _TEXT, "n": _COUNT}
    return _schema(columns | dict.fromkeys((*BOUNDS, *statistics), _NUMBER) | {"not_assessed": _TEXT})


def quarantine(source: pa.Schema) -> pa.Schema:
    return pa.schema([*(field.with_nullable(True) for field in source), *QUARANTINE_FIELDS])


def struct_of(schema: pa.Schema, names: Sequence[str]) -> pa.StructType | None:
    """Return the type of a `key` or `group` column, or None where none is configured."""
    kinds = {name: schema.field(name).type for name in names}
    plain = {name: kind.value_type if pa.types.is_dictionary(kind) else kind for name, kind in kinds.items()}
    return pa.struct(plain) if plain else None


def struct(table: pa.Table, kind: pa.StructType) -> pa.StructArray:
    children = [table[field.name].cast(field.type).combine_chunks() for field in kind]
    return pa.StructArray.from_arrays(children, fields=list(kind))


def labels(codes: Ints, texts: Sequence[str]) -> pa.DictionaryArray:
    """Build a text column from codes. A negative code is NULL."""
    indices = pa.array(codes.astype(np.int32), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(texts, _TEXT), safe=False)


def contracts() -> dict[str, DataFrameSchema]:
    """Return Pandera schemas for a run's tables as pandas frames, by file name without `.parquet`."""
    from pandera.pandas import Check, Column, DataFrameSchema

    def in_order(*names: str) -> Check:
        return Check(lambda frame: ~(frame[list(names)].diff(axis=1) < 0).any(axis=1), name="bounds in order")

    def optional(dtype: Any, *names: str) -> dict[str, Column]:
        return {name: Column(dtype, nullable=True) for name in names}

    row, text = Column("int64", Check.ge(1)), Column(str)
    flags = {"row": row, "column": text, "value": Column(float), "method": text}
    flags |= {"level": Column(str, Check.isin(LEVELS)), "cause": Column(str, Check.isin(CAUSES))}
    changes = {"row": row, "column": text, "treatment": text, "reason": text} | optional(str, "old", "new")
    bounds = {"column": text, "method": text, "n": Column("int64", Check.ge(0))} | optional(float, *BOUNDS)
    return {
        "flagged": DataFrameSchema(
            flags | optional(float, "score", "lower", "upper", "expected", "suggestion"),
            checks=in_order("lower", "upper"),
            unique=["row", "column"],
        ),
        "changes": DataFrameSchema(changes, unique=["row", "column"]),
        "quarantine": DataFrameSchema(
            {"_row": row, "_reason": text} | optional(str, "_raw"), unique=["_row"]
        ),
        "fences": DataFrameSchema(
            bounds | optional(str, "not_assessed"),
            checks=in_order("extreme_lower", "lower", "upper", "extreme_upper"),
        ),
    }


def _schema(columns: dict[str, pa.DataType | None]) -> pa.Schema:
    return pa.schema({name: kind for name, kind in columns.items() if kind is not None})
