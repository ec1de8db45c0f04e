"""DuckDB connections and quoting."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    import duckdb


def connect(
    database: str = ":memory:", *, read_only: bool = False, scratch: Path | None = None, memory: int = 0
) -> duckdb.DuckDBPyConnection:
    """Open a connection that downloads nothing, works in UTC and spills to `scratch` past `memory` bytes."""
    import duckdb

    config: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}
    if scratch is not None:
        config["temp_directory"] = str(scratch / "duckdb")
    if memory:
        config["memory_limit"] = f"{memory}B"
    connection = duckdb.connect(database, read_only=read_only, config=config)
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection


def parse(statement: str) -> dict[str, Any]:
    """Return DuckDB's syntax tree of a SELECT statement. Its `error` is true for any other text."""
    with connect() as connection:
        [(tree,)] = connection.execute("select json_serialize_sql(?)", [statement]).fetchall()
    return dict(json.loads(tree))


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Yield every node of a syntax tree."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from nodes(child)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
