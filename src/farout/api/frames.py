"""Convert the caller's kind of table to Arrow, and back."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.sources.storable import storable

if TYPE_CHECKING:
    import pandas as pd


def is_pandas(data: Any) -> bool:
    return any(
        kind.__module__.partition(".")[0] == "pandas" and kind.__name__ == "DataFrame"
        for kind in type(data).__mro__
    )


def snapshot_of(data: Any, *, recorded: bool) -> Snapshot:
    """Convert a table in memory. If the run is `recorded`, add a fingerprint and use Parquet's types."""
    if hasattr(data, "to_arrow_reader"):  # DuckDB's own conversion to Arrow loses digits of a HUGEINT
        data = storable(data).read_all()
    table = storable(_to_arrow(data)).read_all() if recorded else _to_arrow(data)
    return replace(Snapshot.of_table(table), fingerprint=_fingerprint(table) if recorded else "")


def _to_arrow(data: Any) -> pa.Table:
    if is_pandas(data):
        return pa.table(
            [_column(name, series) for name, series in data.items()], [str(n) for n in data.columns]
        )
    if hasattr(data, "collect") and hasattr(data, "collect_schema"):  # a lazy Polars frame
        data = data.collect()
    if hasattr(data, "to_arrow"):
        return data.to_arrow()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise InputError(
        f"Cannot clean a {type(data).__name__}. Pass a pandas or Polars frame, an Arrow table, a DuckDB "
        "relation or a path."
    )


def _column(name: Any, series: pd.Series) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"Column {name!r} has no single type: {error}. Convert it with `astype`.") from None


def _fingerprint(table: pa.Table) -> str:
    digest = hashlib.sha256(table.schema.serialize())
    for batch in table.to_batches(1 << 16):
        digest.update(batch.serialize())
    return digest.hexdigest()


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas. Integer columns with NULLs stay integers, so that long ids keep their digits."""
    import pandas as pd

    frame = table.to_pandas(
        ignore_metadata=True, integer_object_nulls=True, use_threads=table.nbytes > 1 << 24
    )
    for index, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            name = str(column.type).replace("uint", "UInt").replace("int", "Int")
            frame.isetitem(index, pd.api.types.pandas_dtype(name).__from_arrow__(column))
    return frame


def like(
    original: pd.DataFrame, treated: pa.Table, removed: pa.ChunkedArray, changed: set[str]
) -> pd.DataFrame:
    """Return the treated table with the original frame's index, labels and dtypes."""
    frame = (
        original.take(np.delete(np.arange(len(original)), removed.to_numpy() - 1))
        if len(removed)
        else original.copy(deep=False)
    )
    for index, name in enumerate(treated.column_names):
        if name in changed:
            values, dtype = to_pandas(treated.select([index])).iloc[:, 0], original.dtypes.iloc[index]
            # NumPy's integers cannot hold a blank, so such a column becomes pandas' nullable kind.
            blanked = isinstance(dtype, np.dtype) and dtype.kind in "iu" and values.hasnans
            frame.isetitem(index, (values if blanked else values.astype(dtype)).array)
    return frame
