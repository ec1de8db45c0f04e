"""Read a source from where the last run left off, by a column that grows when a row is written."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.engine.names import match_column
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.digests import digest
from farout.incremental.keys import Key
from farout.incremental.streams import collect, snapshot_stream
from farout.schemas.duration import as_timedelta
from farout.schemas.sections.source import Source
from farout.secrets import mask
from farout.sources.connection import Database
from farout.stats.arrays import Floats
from farout.stats.floats import as_time
from farout.stats.types import is_numeric
from farout.store.ledger import Ledger

DEFAULT_LAG = "1 hour"
Cursor = dict[str, Any]
"""As the record holds it: `column`, `kind`, `value` (seconds, for times) and the digest of the `source`."""


def last_cursor(run: RunContext, ledger: Ledger) -> Cursor | None:
    """Return where the last run of this source left off."""
    found = next((entry["cursor"] for entry in reversed(ledger.runs.values()) if "cursor" in entry), None)
    return found if found and found["source"] == _source_digest(run) else None


def rows_since(run: RunContext, cursor: Cursor) -> Source:
    """Return a database source without the rows before the cursor, less the lag."""
    table = run.job.table
    lag, kind = table.incremental.lag, cursor["kind"]
    if kind == "number":
        bound = repr(cursor["value"] - (lag or 0))
    else:
        seconds = cursor["value"] - as_timedelta(str(lag or DEFAULT_LAG)).total_seconds()
        moment = datetime.fromtimestamp(seconds, UTC)
        bound = f"'{moment:%Y-%m-%d}'" if kind == "date" else f"'{moment:%Y-%m-%d %H:%M:%S}'"
        bound = f"{bound[:-1]}+00:00'" if kind == "zoned time" else bound
    column = Database.of(table.source, run.job.base).quote(cursor["column"])
    return table.source.narrowed(f"{column} >= {bound} or {column} is null")


def advance(run: RunContext, rows: Snapshot) -> tuple[Snapshot, Cursor | None]:
    """Return each key's newest row, and the cursor after these rows."""
    setting = run.job.table.incremental
    column = match_column(setting.cursor or "", rows.schema.names, "incremental.cursor")
    kind, key = _kind(column, rows.schema.field(column).type, setting.lag), Key.of(run.job.table, rows.schema)
    assert key
    values = np.concatenate([as_time(rows.read(piece, [column])[0]) for piece in rows.pieces])
    hashes = np.concatenate([key.hashes(rows.read(piece, key.columns)) for piece in rows.pieces])
    order = np.lexsort((np.nan_to_num(values, nan=-np.inf), hashes))
    newest = np.ones(len(order), bool)
    newest[order[:-1]] = (hashes[order[:-1]] != hashes[order[1:]]) | (hashes[order[:-1]] == 0)
    if not newest.all():
        stream = replace(snapshot_stream(rows), only=np.flatnonzero(newest) + 1)
        rows = collect([stream], rows, run.work)
    value = _highest(values, np.inf if kind == "number" else run.started.timestamp())
    if value is None:
        return rows, None
    return rows, {"column": column, "kind": kind, "value": value, "source": _source_digest(run)}


def _highest(values: Floats, limit: float) -> int | None:
    """Return the highest value, rounded down. One row dated next year must not hide the rows before it."""
    past = values[np.isfinite(values) & (values <= limit)]
    if not len(past):
        return None
    highest = past.max()
    return int(np.floor(highest - np.spacing(highest) * (highest >= 2**53)))


def _kind(column: str, kind: pa.DataType, lag: str | int | None) -> str:
    dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if not (dated or is_numeric(kind)):
        raise InputError(f"`incremental.cursor` needs times or numbers, but {column!r} holds {kind}.")
    if lag and isinstance(lag, str) != dated:
        needed = "a length of time, such as `1 hour`" if dated else "a number"
        raise InputError(f"The cursor {column!r} holds {kind}, so `incremental.lag` must be {needed}.")
    if not dated:
        return "number"
    return "date" if pa.types.is_date(kind) else "zoned time" if kind.tz else "time"


def _source_digest(run: RunContext) -> str:
    table = run.job.table
    return digest(mask({"source": table.source.model_dump(exclude_defaults=True)}), table.incremental.cursor)
