"""One schema for rows of several runs, between which the source's columns may have changed."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from farout.errors import InputError


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Return a schema that holds every value. The newest comes first, and sets the columns' order.

    A column whose types have no wider type in common becomes text.
    """
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    names = dict.fromkeys(name for schema in schemas for name in schema.names)
    return pa.schema(_common_field([s.field(name) for s in schemas if name in s.names]) for name in names)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast a table to a common schema. A column that it lacks is NULL."""
    names, columns = set(table.column_names), []
    for field in schema:
        column = table[field.name] if field.name in names else pa.nulls(table.num_rows)
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"The column {field.name!r} holds {column.type} in some partitions, which cannot become "
                f"{field.type} as in others. Give the source's column its old type, or a new name."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _common_field(fields: list[pa.Field]) -> pa.Field:
    try:
        schemas = [pa.schema([field]) for field in fields]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        kind = pa.string()
    if pa.types.is_decimal256(kind) and not any(pa.types.is_decimal256(field.type) for field in fields):
        kind = pa.decimal128(38, kind.scale)  # 38 digits mean "as many as needed", whatever the scale
    # A field's metadata names its type in the source database, which may be too narrow for the others.
    alike = all(field.metadata == fields[0].metadata for field in fields)
    metadata = next((field.metadata for field in fields if alike or field.type == kind), None)
    return pa.field(fields[0].name, kind, metadata=metadata)
