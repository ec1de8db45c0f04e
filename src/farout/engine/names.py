"""Match the column names in a config to a table's."""

from collections.abc import Sequence

from farout.errors import InputError, NoSuchColumnError, did_you_mean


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
    message = f"`{setting}` names {name!r}, but the table has no such column. {did_you_mean(name, columns)}"
    raise NoSuchColumnError(message, name, setting)
