"""Check the age of the newest row. A table can come to fail this gate without changing."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farout.context import RunContext
from farout.engine.dataset import Dataset
from farout.engine.expressions import Expressions
from farout.engine.names import match_column
from farout.engine.snapshot import Piece, Snapshot
from farout.errors import InputError
from farout.incremental.scope import Scope
from farout.schemas.duration import as_timedelta
from farout.schemas.manifest import Gate
from farout.store.history import folder_of, read_manifest

_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def check_age(run: RunContext, scope: Scope, data: Dataset) -> Iterator[Gate]:
    """Check `max_age` against the whole source, of which `data` may hold only some partitions."""
    table = run.job.table
    if table.gates.max_age is None:
        return
    column = match_column(table.gates.age_column or table.order_by or "", data.schema.names, "age_column")
    kind = data.schema.field(column).type
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_null(kind)):
        raise InputError(
            f"`max_age` needs dates or times, but {column!r} holds {kind}. "
            "Set `gates.age_column`, to a `derived` column if it needs converting."
        )
    # One row dated next century would hide a dead feed for good. A day allows for any time zone.
    horizon = run.started + _DAY
    found = run.work.map(partial(_newest_here, data, column, horizon), data.snapshot.pieces)
    if (state := scope.partitions) is not None:  # a run of old partitions says nothing about the feed
        if (source := scope.source).content is not scope.snapshot.content and source.rows:
            found += run.work.map(
                partial(_newest_anywhere, source, data.expressions, column, horizon), source.pieces
            )
        if state.source.is_partial or state.merges:
            folders = (folder_of(state.record, entry) for entry in reversed(state.ledger.runs.values()))
            known = (_recorded(read_manifest(folder)) for folder in islice(folders, 3) if folder.is_dir())
            found.append(next(filter(None, known), None))
    gate = _judge(run, max(filter(None, found), default=None))
    yield {**gate, "retry": True} if scope.partitions and not gate["passed"] else gate


def has_gone_stale(run: RunContext, manifest: dict[str, Any]) -> bool:
    """Return whether the newest row of the run with this manifest has become too old since."""
    newest = _recorded(manifest)
    return bool(run.job.table.gates.max_age and newest and not _judge(run, newest)["passed"])


def _recorded(manifest: dict[str, Any]) -> datetime | None:
    newest = next((gate["newest"] for gate in manifest["gates"] if gate["name"] == "max_age"), None)
    return datetime.fromisoformat(newest) if newest else None


def _newest_here(data: Dataset, column: str, horizon: datetime, piece: Piece) -> datetime | None:
    return _newest(data.read(piece, [column])[column], horizon)


def _newest_anywhere(
    whole: Snapshot, expressions: Expressions, column: str, horizon: datetime, piece: Piece
) -> datetime | None:
    if column in expressions.texts:
        return _newest(expressions.evaluate(whole.read(piece, expressions.needs.names))[column], horizon)
    return _newest(whole.read(piece, [column])[column], horizon)


def _newest(times: pa.ChunkedArray, horizon: datetime) -> datetime | None:
    whole_days = pa.types.is_date(times.type)
    seconds = times.cast(pa.timestamp("s", getattr(times.type, "tz", None)), safe=False).cast(pa.int64())
    known = pc.and_(pc.greater(seconds, -(2**35)), pc.less_equal(seconds, int(horizon.timestamp())))
    newest = pc.max(seconds.filter(known)).as_py()
    return None if newest is None else _EPOCH + timedelta(seconds=newest + whole_days * 86_399)


def _judge(run: RunContext, newest: datetime | None) -> Gate:
    limit = run.job.table.gates.max_age or ""
    if newest is None:
        message = "No row has a date or time up to now, so its age is unknown."
        return {"name": "max_age", "limit": limit, "newest": None, "passed": False, "message": message}
    age = max(run.started - newest, timedelta())
    shown = f"{age / _DAY:,.1f} days" if age >= 2 * _DAY else f"{age / timedelta(hours=1):.1f} hours"
    message = f"The newest row, of {newest:%Y-%m-%d %H:%M} UTC, is {shown} old; the limit is {limit}."
    passed = age <= as_timedelta(limit)
    return {
        "name": "max_age",
        "limit": limit,
        "newest": newest.isoformat(),
        "passed": passed,
        "message": message,
    }
