"""List the tables that `farout init` is to look at, each with a target to propose."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farout import secrets
from farout.errors import InputError
from farout.publish.registry import DATABASES
from farout.schemas.config import table_name
from farout.schemas.sections.source import names_a_database
from farout.sources.connection import Database, name_parts
from farout.sources.databases import catalog


@dataclass(frozen=True)
class Candidate:
    name: str
    source: dict[str, Any]
    """The keys of its `source`, as they were typed."""
    keys: catalog.DeclaredKeys = field(default_factory=catalog.DeclaredKeys)
    target: str | None = None
    """A free name in the source's own database, if farout can publish there."""


def candidates(location: str, settings: dict[str, Any], schema: str | None) -> list[Candidate]:
    """Return the one table that a location and its settings name, or else all those of a `schema`."""
    named = settings.keys() & {"table", "query"}
    if schema is not None and named:
        raise InputError("--schema takes every table in it. Leave out --table and --query, or --schema.")
    if not (names_a_database(secrets.expand(location)) or named or "driver" in settings):
        if schema is not None:
            raise InputError("--schema goes with a database's URL. For files, run `farout init` on each.")
        return [Candidate(table_name(location), {"path": location} | settings)]
    source = {"url": location} | settings
    if "query" in settings:
        return [Candidate("query", source)]
    database = Database.at(location, Path.cwd(), settings.get("driver"))
    if schema is None:
        return _in_database(database, source, [settings.get("table") or catalog.only_table(database)])
    found = catalog.in_schema(catalog.tables(database), secrets.expand_variables(schema))
    prefix = schema if "${" in schema else catalog.spelt(found[0][0])
    return _in_database(database, source, [f"{prefix}.{catalog.spelt(table)}" for _, table in found])


def _in_database(database: Database, source: dict[str, Any], tables: list[str]) -> list[Candidate]:
    """Describe tables that all lie in one schema."""
    keys = catalog.declared_keys(database)
    clean = _clean_schema(["", *name_parts(tables[0])][-2])
    clean_now = secrets.expand_variables(clean)
    can_publish = database.driver in DATABASES and catalog.may_create(database, clean_now)
    taken = set(catalog.tables(database)) if can_publish else set()
    found = []
    for table in tables:
        *above, last = name_parts(secrets.expand_variables(table))
        own = [k for (schema, name), k in keys.items() if name == last and above[-1:] in ([], [schema])]
        free = can_publish and (clean_now, last) not in taken
        target = f"{clean if '${' in clean else catalog.spelt(clean)}.{catalog.spelt(last)}" if free else None
        declared = own[0] if len(own) == 1 else catalog.DeclaredKeys()
        name = table_name(re.sub(r"[^\w-]+", "_", last))
        found.append(Candidate(name, source | {"table": table}, declared, target))
    return found


def _clean_schema(schema: str) -> str:
    """Return `clean` for a default schema, `dev_clean` for `dev_raw`, and `shop_clean` for `shop`."""
    name, renamed = re.subn(r"(?i)^(public|main|dbo|)$|^raw(?=_|$)|(?<=_)raw$", "clean", schema, count=1)
    name = name if renamed else f"{schema}_clean"
    return name.upper() if schema.isupper() and "${" not in schema else name
