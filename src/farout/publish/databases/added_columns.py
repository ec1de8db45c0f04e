"""Keep the values of columns that a user added to a target, while its rows are replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from farout.errors import InputError
from farout.publish.databases.session import Name, Session, Staged, temporary_name
from farout.sql import identifier

Values = dict[str, str]
"""By column, the SQL for its value."""


@dataclass(frozen=True)
class Saved:
    """A temporary table with the key as text in `k0`, `k1`..., and the added columns in `c0`, `c1`..."""

    table: str
    key: Sequence[str]
    columns: Sequence[str]

    def inserts(self, values: Values) -> list[tuple[Values, str]]:
        """Return the values and the condition of two inserts: of rows that were there, and of new ones."""
        same = " and ".join(f"cast({values[name]} as text) = old.k{i}" for i, name in enumerate(self.key))
        old = {name: f"old.c{i}" for i, name in enumerate(self.columns)}
        return [
            (values | old, f"join {self.table} as old on {same}"),
            (values, f"where not exists (select 1 from {self.table} as old where {same})"),
        ]


def save_added(
    session: Session, table: Name, staged: Staged, key: Sequence[str], would_lose: Callable[[str], InputError]
) -> Saved | None:
    """Copy the added columns of the rows that are about to be replaced, or refuse to lose their values."""
    computed = session.computed(table) if staged.added else {}
    if not (columns := [name for name in staged.added if not computed.get(name)]):
        return None
    rows, wanted = f"{table} where {staged.where}", {name.casefold() for name in key}
    found = [name for name in session.types(table) if name in staged.types and name.casefold() in wanted]
    if not wanted or len(found) < len(wanted):
        for name in (name for name in columns if name not in computed):
            if session.query(f"select 1 from {rows} and {identifier(name)} is not null limit 1"):
                raise would_lose(name)
        return None
    saved, texts = (
        Saved(temporary_name("saved"), found, columns),
        [f"cast({identifier(n)} as text)" for n in found],
    )
    selected = [f"{text} as k{i}" for i, text in enumerate(texts)]
    selected += [f"{identifier(name)} as c{i}" for i, name in enumerate(columns)]
    query = f"select distinct on ({', '.join(texts)}) {', '.join(selected)} from {rows}"
    session.execute(f"create temporary table {saved.table} as {query}")
    return saved
