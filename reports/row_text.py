"""A table's values as the text that pages and sheets show, without the columns that the config hides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from farout.reports.content import Json


def shown_columns(names: Iterable[str], manifest: Json) -> list[str]:
    """`names` without the run's `hidden_columns`."""
    hidden = set(manifest.get("hidden_columns", ()))
    return [name for name in names if name not in hidden]


def has_text(kind: pa.DataType) -> bool:
    """Return whether Arrow can write a type as readable text. It cannot a UUID, for one."""
    opaque = isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind) or pa.types.is_duration(kind)
    return not (opaque or "binary" in str(kind))


def texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each value as text. NULL stays NULL."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not has_text(kind):
        values = [None if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([values], pa.string())
    text = column.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(text, r"\.0+([^0-9]|$)", r"\1", max_replacements=1)
    return text


def row_texts(table: pa.Table) -> list[dict[str, str | None]]:
    """Each row's values as text, by column."""
    rows: list[dict[str, str | None]] = pa.table(
        list(map(texts, table.columns)), table.column_names
    ).to_pylist()
    return rows


def labels(table: pa.Table, columns: Sequence[str]) -> pa.ChunkedArray:
    """Each row's values in `columns` as one label, such as "north / 7". It is empty without columns."""
    if not columns:
        return pa.chunked_array([pa.repeat("", table.num_rows)])
    parts = [texts(table[name]).fill_null("(null)") for name in columns]
    parts = [pc.if_else(pc.equal(part, ""), "(empty)", part) for part in parts]
    return pc.binary_join_element_wise(*parts, " / ")
