"""Send a column to a database without losing a value or its type."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from farout import sql
from farout.errors import InputError
from farout.sources.storable import DIALECT_KEY, TYPE_KEY

# Types that a run holds as text, and that the other kind of database has too.
_SHARED = {"uuid": "uuid", "json": "json", "jsonb": "json", "interval": "interval"}


@dataclass(frozen=True)
class TargetColumn:
    name: str
    sent: pa.DataType
    """The type in which it is handed to the driver."""
    declared: str | None = None
    """The SQL type that it is then cast to, where the driver's own choice will not do."""

    def send(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_nested(values.type) and not pa.types.is_nested(self.sent):
            with sql.connect() as connection:
                relation = connection.from_arrow(pa.table({"nested": values}))
                return relation.project("to_json(nested)::text").to_arrow_table().column(0).cast(self.sent)
        try:
            return values.cast(self.sent)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The target cannot hold every value of the column {self.name!r} ({error}). "
                "Round it in the source, or publish to a Parquet file."
            ) from None


def recorded_type(field: pa.Field, dialect: str) -> str | None:
    """Return the type that a column had in its source, if this dialect has it.

    It comes with the data, so the caller must have the database parse it before it goes into SQL.
    """
    metadata = field.metadata or {}
    kind = metadata.get(TYPE_KEY, b"").decode(errors="replace")
    own = metadata.get(DIALECT_KEY) == dialect.encode()
    return (kind if own else _SHARED.get(kind.lower())) or None


def plain(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that both drivers take."""
    if pa.types.is_dictionary(kind):
        return plain(kind.value_type)
    if pa.types.is_null(kind):
        return pa.string()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_date64(kind):
        return pa.date32()
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    return kind
