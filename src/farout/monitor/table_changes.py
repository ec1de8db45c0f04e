"""Incidents of the table as a whole, against its last accepted run: `schema`, and most rows gone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from farout.monitor.incident import Incident, level_of
from farout.monitor.kinds.missing_rows import FEWEST_ROWS, MOST_GONE
from farout.schemas.sections.monitor import SchemaChanges

_FAMILIES = {
    "number": r"u?int\d|float|double|halffloat|decimal",
    "text": r"(large_)?string",
    "time": r"timestamp",
    "date": r"date",
    "null": r"null",
}


def schema_changes(
    before: Mapping[str, Any], schema: pa.Schema, policy: SchemaChanges, rows: int
) -> Iterator[Incident]:
    """Compare a schema with that in an earlier manifest."""
    old = {column["name"]: _family(column["type"]) for column in before["source"]["schema"]}
    new = {field.name: _family(str(field.type)) for field in schema}
    dropped, added = [name for name in old if name not in new], [name for name in new if name not in old]
    changes = []
    for name in dropped:
        alike = [other for other in added if new[other] == old[name] or "null" in (new[other], old[name])]
        respelt = [other for other in added if _letters(other) == _letters(name)]
        in_place = [other for other in alike if list(new).index(other) == list(old).index(name)]
        if successors := respelt or in_place:
            added.remove(successors[0])
            message = f"The column {name} is gone, and {successors[0]} is new. It was probably renamed."
            changes.append((policy.renamed, name, message))
        else:
            changes.append((policy.dropped, name, f"The column {name} is gone from the source."))
    for name in new:
        if name in added:
            changes.append(
                (policy.added, name, f"The column {name} is new in the source, and so in the clean table.")
            )
        # An empty column has no type of its own. The `nulls` check reports it.
        elif name in old and old[name] != new[name] and "null" not in (old[name], new[name]):
            changes.append(
                (policy.retyped, name, f"The type of {name} has changed from {old[name]} to {new[name]}.")
            )
    for action, name, message in sorted(changes, key=lambda change: change[0] != "hold"):
        if action != "ignore":
            yield Incident("schema", level_of(action == "hold"), message, rows, column=name)


def shrinkage(before: Mapping[str, Any], rows: int) -> Iterator[Incident]:
    """Report a table that has lost most of the rows that an earlier manifest counts."""
    if (had := before["rows"]["source"]) >= FEWEST_ROWS and rows < MOST_GONE * had:
        message = f"The source has {rows:,} rows, and had {had:,}. It was probably cut short or filtered."
        yield Incident("missing_rows", "error", message, rows, rows, had)


def _family(kind: str) -> str:
    """A type without what a reader would not notice, such as its width or its encoding."""
    kind = re.sub(r"^dictionary<values=(.*), indices=.*", r"\1", kind)
    known = (family for family, pattern in _FAMILIES.items() if re.match(pattern, kind))
    return next(known, re.split(r"[<\[(\d]", kind.removeprefix("large_"))[0])


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
