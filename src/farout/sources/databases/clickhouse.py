"""A table or a query in ClickHouse, over HTTP, or in its embedded engine chDB."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database
from farout.sources.databases.adbc import spool_stream
from farout.sources.databases.rows import only_reading, sorted_snapshot
from farout.sources.extras import require
from farout.sources.request import Request

# ClickHouse sends these to Arrow as the numbers or bytes that it stores. Each pattern's cast keeps the value.
_CASTS = {
    r"\bDateTime\b(\('[^']*'\))?": "DateTime64(3, 'UTC')",
    r"\bDate\b": "Date32",
    r"\bEnum\d*\((?:'(?:[^'\\]|\\.)*'|[^')])*\)|\b(UUID|IPv[46]|U?Int(128|256))\b": "String",
}


def read(database: Database, request: Request) -> Snapshot:
    query = only_reading(request.source)
    with _session(database) as run:
        columns = run(f"describe ({query})").read_all().select(["name", "type"]).to_pylist()
        values = ", ".join(_selected(column["name"], column["type"]) for column in columns)
        fetched = spool_stream(run(f"select {values} from ({query})"), request)
    schema = pa.schema(pa.field(field.name, field.type) for field in fetched.schema)
    return sorted_snapshot(fetched, request, schema)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with _session(database) as run:
        return list(zip(*(column.to_pylist() for column in run(query).read_all().columns), strict=True))


def _selected(name: str, kind: str) -> str:
    quoted = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    wanted = re.sub(r"^LowCardinality\((.*)\)$", r"\1", kind)
    for pattern, replacement in _CASTS.items():
        wanted = re.sub(pattern, replacement, wanted)
    return quoted if wanted == kind else f"cast({quoted} as {wanted}) as {quoted}"


@contextmanager
def _session(database: Database) -> Iterator[Callable[[str], pa.RecordBatchReader]]:
    """Yield a function that runs a query. A `driver` of the user's own is loaded through ADBC."""
    if database.driver != "clickhouse":
        with database.adbc(read_only=True) as connection, connection.cursor() as cursor:
            yield lambda query: cursor.execute(query).fetch_record_batch()
        return
    library = require("clickhouse_connect", "clickhouse", f"The database {database.label}")
    secure = {"secure": True} if database.location.startswith(("clickhouses", "https")) else {}
    with (
        database.explained(library.driver.exceptions.ClickHouseError),
        closing(library.get_client(dsn=database.location, **secure | database.options)) as client,
    ):
        yield lambda query: pa.ipc.open_stream(client.raw_stream(query, fmt="ArrowStream"))
