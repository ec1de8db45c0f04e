"""A table or a query in BigQuery, at bigquery://PROJECT/DATASET.

Written from the source of the ADBC driver. It has not been run against BigQuery.
"""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database, name_parts
from farout.sources.databases import adbc
from farout.sources.databases.rows import only_reading, sorted_snapshot
from farout.sources.request import Request

_PREFIX = "adbc.bigquery.sql."


def read(database: Database, request: Request) -> Snapshot:
    source, table = request.source, None
    if source.table:
        parts = name_parts(source.table.replace("`", ""))
        dataset = for_driver(database).options.get(f"{_PREFIX}dataset_id")
        # In backticks, since a project's name usually has dashes.
        table = f"`{'.'.join([dataset, *parts] if dataset and len(parts) == 1 else parts)}`"
    return sorted_snapshot(adbc.fetch(for_driver(database), only_reading(source, table), request), request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    return adbc.rows(for_driver(database), query)


def for_driver(database: Database) -> Database:
    """Move the URL's parts into options, since the driver takes no URI."""
    url = urlsplit(database.location)
    named = {"project_id": url.netloc, "dataset_id": url.path.strip("/")} | dict(parse_qsl(url.query))
    options = {_PREFIX + name: value for name, value in named.items() if value}
    return replace(database, location="", options=options | database.options, autocommit=True)
