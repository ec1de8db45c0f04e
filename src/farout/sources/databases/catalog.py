"""Ask a database's catalog for its tables and their declared keys."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from farout import sql
from farout.errors import InputError, did_you_mean
from farout.sources.connection import Database

TableName = tuple[str, str]
"""A schema and a table."""

_TABLES = {
    # Partitions are read through their parent. The standard views leave out materialized views.
    "postgresql": "select nspname::text, relname::text from pg_class join pg_namespace n on n.oid = "
    "relnamespace where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition "
    "and nspname <> 'information_schema' and nspname !~ '^pg_'",
    "sqlite": "select 'main', name from sqlite_master "
    "where type in ('table', 'view') and substr(name, 1, 7) <> 'sqlite_'",
    "": "select table_schema, table_name from information_schema.tables where lower(table_schema) "
    "not in ('information_schema', 'pg_catalog', 'performance_schema', 'mysql', 'sys', 'system')",
}
# Each gives schema, table, constraint, kind (p, u or f), column and the column's place in the constraint.
_KEYS = {
    # The standard views hide the constraints of a table from an account that may only read it.
    "postgresql": "select nspname::text, relname::text, conname::text, contype::text, attname::text, place "
    "from pg_constraint join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace "
    "cross join unnest(conkey) with ordinality k(number, place) "
    "join pg_attribute on attrelid = conrelid and attnum = number where contype in ('p', 'u', 'f')",
    "sqlite": "select 'main', t.name, '', 'p', c.name, c.pk from sqlite_master t, "
    "pragma_table_info(t.name) c where t.type = 'table' and c.pk "
    "union all select 'main', t.name, '', 'f', c.\"from\", 0 "
    "from sqlite_master t, pragma_foreign_key_list(t.name) c where t.type = 'table'",
    "": "select t.table_schema, t.table_name, t.constraint_name, lower(substring(t.constraint_type, 1, 1)), "
    "c.column_name, c.ordinal_position from information_schema.table_constraints t "
    "join information_schema.key_column_usage c on c.table_schema = t.table_schema "
    "and c.table_name = t.table_name and c.constraint_name = t.constraint_name",
}
_MOST_LISTED = 25


@dataclass(frozen=True)
class DeclaredKeys:
    unique: list[list[str]] = field(default_factory=list)
    """The primary key, then the unique constraints."""
    foreign: set[str] = field(default_factory=set)
    """The columns that refer to other rows."""


def tables(database: Database) -> list[TableName]:
    """Return the tables and views, in order."""
    return sorted(database.rows(_TABLES.get(database.driver, _TABLES[""])))


def spelt(*parts: str) -> str:
    """Return a name as `table` takes it in a config."""
    return ".".join(part if part.isidentifier() else sql.identifier(part) for part in parts)


def only_table(database: Database) -> str:
    """Return the name of the database's one table. If it has more, the error lists them."""
    names = [spelt(*name) for name in tables(database)]
    if len(names) != 1:
        listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
        raise InputError(
            f"Pass --schema, --table or --query. The tables in {database.label}: {listed or 'none'}."
        )
    return names[0]


def in_schema(names: list[TableName], schema: str) -> list[TableName]:
    """Return a schema's tables. Its case is ignored unless a schema is spelt exactly so."""
    schemas = list(dict.fromkeys(name[0] for name in names))
    alike = [schema] if schema in schemas else [s for s in schemas if s.casefold() == schema.casefold()]
    if not alike:
        advice = did_you_mean(schema, schemas) if schemas else "Check the account's grants."
        raise InputError(f"The database shows no table in a schema {schema!r}. {advice}")
    return [name for name in names if name[0] == alike[0]]


def declared_keys(database: Database) -> dict[TableName, DeclaredKeys]:
    """Return each table's keys. There are none where the catalog has no standard views of them."""
    try:
        rows = database.rows(_KEYS.get(database.driver, _KEYS[""]))
    except InputError:
        return {}
    columns = defaultdict(list)
    for schema, table, constraint, kind, column, _ in sorted(rows, key=lambda row: (row[3], row[2], row[5])):
        columns[schema, table, constraint, kind].append(column)
    found: defaultdict[TableName, DeclaredKeys] = defaultdict(DeclaredKeys)
    for (schema, table, _, kind), names in columns.items():
        if kind == "f":
            found[schema, table].foreign.update(names)
        elif kind in ("p", "u"):
            found[schema, table].unique.append(names)
    return dict(found)


def may_create(database: Database, schema: str) -> bool:
    """Tell whether the account may create tables in a schema, which need not exist. Only PostgreSQL says."""
    return database.driver != "postgresql" or bool(
        database.rows(
            "select not pg_is_in_recovery() and coalesce((select has_schema_privilege(oid, 'create') "
            f"from pg_namespace where nspname = {sql.literal(schema)}), "
            "has_database_privilege(current_database(), 'create'))",
        )[0][0]
    )
