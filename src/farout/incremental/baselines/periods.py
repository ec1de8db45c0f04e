"""The rows of a baseline's period, fixed or rolling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.engine.expressions import Expressions
from farout.engine.names import match_column
from farout.errors import InputError
from farout.incremental.scope import Scope
from farout.incremental.streams import Stream, snapshot_stream
from farout.schemas.duration import as_timedelta
from farout.schemas.sections.reprocessing import Baseline, Bound
from farout.schemas.table import Table
from farout.stats.arrays import Bools, Floats
from farout.stats.floats import as_time
from farout.stats.types import is_numeric, is_text
from farout.store.record import Entry

_DAY = 86_400.0


@dataclass(frozen=True)
class Period:
    rows: list[Stream]
    description: str
    newest: float | None = None
    """The time of the newest row, from which the next run's rolling period is counted."""


@dataclass(frozen=True)
class TimeColumn:
    """Reads a source or derived column as numbers: seconds, for dates and times."""

    name: str
    expressions: Expressions

    @classmethod
    def of(cls, table: Table, schema: pa.Schema, baseline: Baseline) -> TimeColumn:
        name = baseline.column or table.order_by or (table.partition_by and table.partition_by.column)
        if not name:
            raise InputError(
                "A baseline period needs a column of times. Set `baseline.column` or `order_by`."
            )
        column = match_column(name, [*schema.names, *table.derived], "baseline")
        expressions = Expressions.bind(table.derived if column in table.derived else {}, schema)
        kind = (expressions.schema if column in table.derived else schema).field(column).type
        dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        given = [bound for bound in (baseline.start, baseline.end, baseline.last) if bound is not None]
        if not (dated or is_numeric(kind)) or any(isinstance(bound, str) != dated for bound in given):
            advice = "Convert it under `derived`" if is_text(kind) else "Make the two agree"
            needs = "dates or times" if isinstance(given[0], str) else "numbers"
            raise InputError(f"The baseline's period needs {needs}, but {column!r} holds {kind}. {advice}.")
        return cls(column, expressions)

    @property
    def needs(self) -> list[str]:
        return self.expressions.needs.names if self.expressions.texts else [self.name]

    def read(self, table: pa.Table) -> Floats:
        return as_time((self.expressions.evaluate(table) if self.expressions.texts else table)[self.name])

    def days(self, streams: Sequence[Stream]) -> Floats:
        """Return ascending times that include the first and the last of each day."""
        found = [np.empty(0)]
        for table in (table for each in streams if each.has(self.needs) for table in each.tables(self.needs)):
            times = self.read(table)
            times = np.sort(times[np.isfinite(times)])
            edges = np.flatnonzero(np.diff(times // _DAY, prepend=-np.inf, append=np.inf))
            found += [times[edges[:-1]], times[edges[1:] - 1]]
        return np.unique(np.concatenate(found))

    def select(self, streams: Sequence[Stream], test: Callable[[Floats], Bools]) -> list[Stream]:
        timed = (each for each in streams if each.has(self.needs))
        return [each.where(lambda table: test(self.read(table)), self.needs) for each in timed]


def fixed_period(run: RunContext, scope: Scope, baseline: Baseline) -> Period:
    """Return the rows in a period that the config names, whether or not they have been cleaned yet."""
    column = TimeColumn.of(run.job.table, scope.snapshot.schema, baseline)
    start = -np.inf if baseline.start is None else _number(baseline.start)
    end = np.inf if baseline.end is None else _number(baseline.end)
    whole_day = isinstance(baseline.end, str) and len(baseline.end) <= 10

    def within(times: Floats) -> Bools:
        return (times >= start) & (times < end + _DAY if whole_day else times <= end)

    streams = [*scope.accepted_rows(), *scope.uncleaned_rows(), snapshot_stream(scope.snapshot)]
    bounds = (("from", baseline.start), ("to", baseline.end))
    span = " ".join(f"{word} {bound}" for word, bound in bounds if bound is not None)
    return Period(column.select(streams, within), f"the rows with {column.name} {span}")


def rolling_period(run: RunContext, scope: Scope, baseline: Baseline, passed: Sequence[Entry]) -> Period:
    """Return the rows that lead up to the new data, and none of the new data itself."""
    assert baseline.last
    column = TimeColumn.of(run.job.table, scope.snapshot.schema, baseline)
    length = as_timedelta(baseline.last).total_seconds()
    streams = [snapshot_stream(scope.snapshot)]
    times, newest, first = column.days(streams), None, -np.inf
    if scope.by.column:
        streams = scope.accepted_rows() or scope.uncleaned_rows()
        starts = times[np.diff(times // _DAY, prepend=-np.inf) > 0]
        first = min([*times[:1], *column.days(streams)[:1]]) if len(starts) else first
    else:
        # A row dated next century must not become the newest for good.
        past = times[times <= run.started.timestamp() + _DAY]
        times = past if len(past) else times
        starts = times[-1:] // _DAY * _DAY
        if len(times):
            newest = float(times[-1])
            seen = [entry["newest"] for entry in passed if entry.get("newest", newest) < newest]
            starts = np.nextafter([max(seen)], np.inf) if seen else starts
    starts = np.append(starts, np.inf)
    # Late data near the start of the table has too little before it, so it borrows from after.
    borrowed = first + length if starts[0] < first + length else -np.inf

    def within(times: Floats) -> Bools:
        following = starts[np.minimum(np.searchsorted(starts, times, "right"), len(starts) - 1)]
        chosen: Bools = np.isfinite(times) & ((times >= following - length) | (times < borrowed))
        return chosen

    description = f"the {baseline.last} of {column.name} before the new data"
    return Period(column.select(streams, within), description, newest)


def _number(bound: Bound) -> float:
    if not isinstance(bound, str):
        return bound
    moment = datetime.fromisoformat(bound)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
