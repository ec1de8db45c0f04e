"""Write Parquet quickly, by choosing each column's encoding from its values."""

from __future__ import annotations

import base64
from collections import Counter
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_TRIAL_ROWS = 8192


class Writer:
    """One file with the given schema. Text may be handed over dictionary-coded, which is quicker."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self._schema = path, schema
        self._writer: pq.ParquetWriter | None = None

    def write(self, table: pa.Table, row_group_size: int | None = None) -> None:
        if not table.num_rows:
            return
        if self._writer is None:
            fields = [f.with_type(kind) for f, kind in zip(self._schema, table.schema.types, strict=True)]
            self._writer = self._start(pa.schema(fields), table)
        if not table.schema.equals(self._writer.schema):
            table = table.cast(self._writer.schema)
        self._writer.write_table(table, row_group_size)

    def close(self) -> None:
        writer = self._writer or self._start(self._schema, pa.Table.from_batches([], self._schema))
        # Readers restore Arrow's types from this key. It names the source's types, not the coded ones.
        writer.add_key_value_metadata(
            (self._schema.metadata or {}) | {b"ARROW:schema": base64.b64encode(self._schema.serialize())}
        )
        writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _start(self, schema: pa.Schema, first: pa.Table) -> pq.ParquetWriter:
        leaves = _leaves(first.slice(0, _TRIAL_ROWS))
        paths = Counter(path for path, _ in leaves)
        # Each row group builds its own dictionary, so in a short one the values must repeat more to pay.
        most_distinct = 0.9 if first.num_rows > 20 * _TRIAL_ROWS else 0.2
        coded, summarised, encodings, compression = [], [], {}, {}
        for path, column in leaves:
            kind = column.type
            compression[path] = "snappy"
            if paths[path] > 1:  # a column `a.b` beside a struct `a` with a field `b`
                continue
            if pa.types.is_dictionary(kind):  # its minimum and maximum would cost more than its values
                coded.append(path)
                continue
            summarised.append(path)
            if _distinct(column) <= most_distinct * len(column):
                coded.append(path)
            elif pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind):
                encodings[path] = "DELTA_BINARY_PACKED"
            elif pa.types.is_floating(kind):
                compression[path] = "none"  # such measurements hardly compress
        return pq.ParquetWriter(
            self.path,
            schema,
            use_dictionary=coded,
            column_encoding=encodings,
            compression=compression,
            write_statistics=summarised,
            store_schema=False,
            write_batch_size=1 << 14,
            max_rows_per_page=1 << 17,
        )


def _leaves(table: pa.Table) -> list[tuple[str, pa.ChunkedArray]]:
    """List the columns by their Parquet paths, with each struct expanded."""
    while any(pa.types.is_struct(kind) and kind.num_fields for kind in table.schema.types):
        table = table.flatten()
    return [
        (f"{name}.list.element" if pa.types.is_list(column.type) else name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def _distinct(column: pa.ChunkedArray) -> int:
    try:
        return len(pc.unique(column))
    except pa.ArrowNotImplementedError:
        return len(column)
