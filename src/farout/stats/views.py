"""Replace Arrow's view types, which Polars writes and Arrow cannot yet take, filter or sort."""

import pyarrow as pa

_PLAIN = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def unviewed(table: pa.Table) -> pa.Table:
    """Cast string and binary views to plain types, at any depth."""
    for index, field in enumerate(table.schema):
        if (plain := _field(field)).type != field.type:
            table = table.set_column(index, plain, table.column(index).cast(plain.type))
    return table


def _field(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_field, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_field(kind.key_field), _field(kind.item_field), kind.keys_sorted))
    if pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_field(kind.value_field)))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return field.with_type(pa.list_(_field(kind.value_field), getattr(kind, "list_size", -1)))
    return field.with_type(_PLAIN.get(kind.id, kind))
