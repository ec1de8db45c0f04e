"""Match the column names in a config to a table's."""

from collections.abc import Sequence

import pyarrow as pa

from farout.errors import InputError, did_you_mean


def folded(name: str) -> str:
    """Return a name without the letter case and the spacing in which people differ."""
    return " ".join(name.casefold().split())


def match_column(name: str, columns: Sequence[str], setting: str) -> str:
    """Find the column that `name` means, despite letter case and spaces. `setting` is where it was named."""
    if name in columns:
        return name
    near = [column for column in columns if folded(column) == folded(name)]
    if len(near) == 1:
        return near[0]
    if near:
        options = " or ".join(map(repr, near))
        raise InputError(f"`{setting}` names {name!r}, which could be {options}. Spell it exactly.")
    raise InputError(
        f"`{setting}` names {name!r}, but the table has no such column. {did_you_mean(name, columns)}"
    )


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))
