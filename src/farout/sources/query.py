"""A DuckDB query over files.

A quoted name after FROM or JOIN is read as any other source is, so it may be a workbook, a lake table or on
object storage. DuckDB's own functions, such as read_csv(), read local files by DuckDB's rules.
"""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from farout import secrets, sql
from farout.buckets import is_remote
from farout.engine.snapshot import Snapshot, decoded
from farout.errors import FaroutError, InputError
from farout.sources.databases.duckdb import read_query
from farout.sources.databases.rows import statement
from farout.sources.files.places import refuse_inside_a_lake
from farout.sources.request import Request

_NAME = re.compile(rb"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w.]+""")
_READERS = re.compile(r"read_\w+|parquet_\w+|(delta|iceberg)_scan|sniff_csv|glob")
_EXTENSIONS = ("delta_scan", "iceberg_scan", "read_xlsx")
"""Functions that DuckDB would have to download."""


@dataclass(frozen=True)
class Mention:
    """A place in a query's text that names a file, a glob or a folder."""

    location: str
    start: int
    """In bytes."""
    function: str | None
    """The DuckDB function that is given the name, if any."""
    has_alias: bool = False


def mentions(query: str, base: Path) -> list[Mention]:
    tree, text = sql.parse(query), query.encode()
    if tree["error"] and tree["error_type"] == "parser":
        raise InputError(f"Cannot parse `query`: {tree['error_message']}. Write DuckDB SQL.")
    nodes, found = list(sql.nodes(tree)), {}
    named = {entry["key"].casefold() for node in nodes for entry in node.get("cte_map", {}).get("map", [])}
    for node in nodes:
        if node.get("type") == "BASE_TABLE" and node["table_name"].casefold() not in named:
            location, start = ".".join(node["qualified_name"]["path"]), node["query_location"]
            if text[start : start + 1] in (b"'", b'"') or (base / location).exists():
                found[start] = Mention(location, start, None, bool(node["alias"]))
        elif node.get("type") == "TABLE_FUNCTION" and _READERS.fullmatch(_function_name(node)):
            for each in _texts(node["function"]["arguments"][:1]):
                start = each["query_location"]
                found[start] = Mention(each["literal"]["text"], start, _function_name(node))
    return [found[start] for start in sorted(found)]


def read(request: Request, base: Path, extract: Callable[[str], Snapshot]) -> Snapshot:
    """Run the query. `extract` reads the source at a location."""
    query = statement(request.source)
    text, tables = query.encode(), dict[str, str]()
    with _explained(), request.duckdb() as connection:
        connection.execute(f"set file_search_path = {sql.literal(str(base))}")  # for computed names
        for mention in reversed(mentions(query, base)):
            if mention.function:
                new = sql.literal(_local(mention, base))
            else:
                if mention.location not in tables:
                    tables[mention.location] = f"farout_source_{len(tables)}"
                    rows = _Rows(_whole(extract(mention.location), mention.location))
                    connection.register(tables[mention.location], rows)
                stem = PurePosixPath(mention.location).name.partition(".")[0] or "source"
                new = tables[mention.location] + ("" if mention.has_alias else f" as {sql.identifier(stem)}")
            old = _NAME.match(text, mention.start)
            assert old
            text = text[: old.start()] + f" {new} ".encode() + text[old.end() :]
        return read_query(connection, text.decode(), request)


@dataclass(frozen=True)
class _Rows:
    """A snapshot that DuckDB can scan more than once."""

    snapshot: Snapshot

    def __arrow_c_schema__(self) -> Any:
        return self.snapshot.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        schema = self.snapshot.schema
        tables = (decoded(self.snapshot.read(piece), schema) for piece in self.snapshot.pieces)
        batches = (b for table in tables for b in pa.table(table.columns, schema=schema).to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__(requested_schema)


def _whole(snapshot: Snapshot, location: str) -> Snapshot:
    """Refuse a file with rows that did not parse: after a join there is no telling what became of them."""
    if snapshot.rejects is not None and snapshot.rejects.num_rows:
        first = snapshot.rejects.slice(0, 1).to_pylist()[0]
        raise InputError(
            f"A query cannot quarantine rows, and row {first['row']} of {location} needs it: "
            f"{first['reason'].rstrip('.')}. Correct the file, keep the column as text with `types`, or use "
            "read_csv() with its own options."
        )
    return snapshot


def _local(mention: Mention, base: Path) -> str:
    location = secrets.expand(mention.location)
    plainly = f"Write: from {sql.literal(mention.location)}"
    if mention.function in _EXTENSIONS:
        raise InputError(f"In `query`, farout reads that itself, without {mention.function}(). {plainly}")
    if "://" in location:
        advice = plainly if is_remote(location) else "Download it first."
        raise InputError(f"In `query`, {mention.function}() reads only local files. {advice}")
    path = base / Path(location).expanduser()
    if "parquet" in (mention.function or ""):
        files = glob.iglob(str(path), recursive=True)  # noqa: PTH207
        for folder in sorted({Path(file).parent for file in files}):
            refuse_inside_a_lake(folder)
    return str(path)


def _function_name(node: dict[str, Any]) -> str:
    return str(node["function"]["function_name"]).lower()


def _texts(arguments: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield the arguments that are string constants, and those in lists."""
    for argument in (each["expression"] for each in arguments):
        if argument.get("literal", {}).get("kind") == "STRING":
            yield argument
        elif argument.get("function_name") == "list_value":
            yield from _texts(argument["arguments"])


@contextmanager
def _explained() -> Iterator[None]:
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # from the local disk
            raise
        detail = " ".join(secrets.scrub(str(error)).split("\n\nLINE ")[0].split()).rstrip(".!")
        if "Out of Memory Error" in detail:
            raise FaroutError("The `query` needs more memory. Raise --memory-limit.") from None
        raise InputError(f"Cannot run `query`: {detail}. Write DuckDB SQL, with paths in quotes.") from None
