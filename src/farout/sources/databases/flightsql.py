"""A table or a query on a Flight SQL server, such as Dremio, Doris or InfluxDB."""

import re
from dataclasses import replace
from typing import Any

from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database
from farout.sources.databases import adbc
from farout.sources.databases.rows import only_reading, sorted_snapshot
from farout.sources.request import Request


def read(database: Database, request: Request) -> Snapshot:
    return sorted_snapshot(adbc.fetch(_for_driver(database), only_reading(request.source), request), request)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    return adbc.rows(_for_driver(database), query)


def _for_driver(database: Database) -> Database:
    return replace(database, location=re.sub(r"^flightsql", "grpc", database.location), autocommit=True)
