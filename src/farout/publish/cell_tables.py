"""The companion tables with a row for each cell: flags, changes and reviews.

Each names its row by plain columns such as `key_id`, in the types of the source, so that it can be joined.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pyarrow as pa

from farout.stats.views import unviewed
from farout.store.folder import RunFolder, table_files
from farout.store.partition_rows import read_batches

_TEXT = pa.string()
_REVIEWS = pa.schema(
    {"row": pa.int64(), "column": _TEXT, "value": _TEXT, "decision": _TEXT, "correction": pa.float64()}
    | {"reviewer": _TEXT, "reason": _TEXT, "reviewed_at": pa.timestamp("us", "UTC"), "outcome": _TEXT}
)


def cell_schema(folder: RunFolder, output: str) -> pa.Schema:
    """Return the columns of a run's `flagged`, `changes` or `reviews` as they are published."""
    flags = _flattened(pa.Table.from_batches([], folder["flagged"].schema)).schema
    # A field's metadata holds its type in the source database, such as uuid.
    source = {f"{part}_{field.name}": field.metadata for field in folder.schema for part in ("key", "group")}
    fields = [field.with_metadata(source.get(field.name) or {}) for field in flags]
    if output == "flagged":
        return pa.schema(fields)
    row, *rest = _REVIEWS if output == "reviews" else folder[output].schema
    return pa.schema([row, *(field for field in fields if field.name.startswith("key_")), *rest])


def cell_rows(folder: RunFolder, output: str) -> Iterator[pa.Table]:
    """Yield a run's `flagged`, `changes` or `reviews`, with the columns of `cell_schema` in any order."""
    key = folder.manifest["key"]
    for table in (
        [_reviews(folder)] if output == "reviews" else read_batches(table_files(folder.path, output))
    ):
        if output != "flagged" and key and table.num_rows:
            for name, column in zip(key, source_columns(folder, table, key).columns, strict=True):
                table = table.append_column(f"key_{name}", column)
        if table.num_rows:
            yield _flattened(table)


def source_columns(folder: RunFolder, cells: pa.Table, names: list[str]) -> pa.Table:
    """Return some of the source's columns for each cell's row."""
    rows, position = np.unique(cells["row"].to_numpy(), return_inverse=True)
    return unviewed(folder.source(rows, names)).take(position)


def _reviews(folder: RunFolder) -> pa.Table:
    found = [review for review in folder.reviews if review["row"] is not None]
    rows = [review | {"reviewed_at": datetime.fromisoformat(review["time"])} for review in found]
    return pa.Table.from_pylist(rows, _REVIEWS)


def _flattened(table: pa.Table) -> pa.Table:
    columns: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(column.type):
            columns |= {f"{name}_{f.name}": c for f, c in zip(column.type, column.flatten(), strict=True)}
        else:
            columns[name] = column
    return pa.table(columns)
