"""The rows of a baseline's period, fixed or rolling."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.engine.expressions import Expressions
from farout.engine.names import is_numeric, is_text, match_column
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.subsets import Chooser
from farout.errors import InputError
from farout.incremental.scope import Scope
from farout.methods.times import as_time
from farout.schemas.duration import as_timedelta
from farout.schemas.record import RunEntry
from farout.schemas.reprocessing import Baseline, Bound
from farout.schemas.table import Table
from farout.stats.arrays import Bools, Floats

_DAY = 86_400.0


@dataclass(frozen=True)
class Period:
    choose: Chooser
    description: str
    newest: float | None = None
    """The time of the newest row, from which the next run's rolling period is counted."""


@dataclass(frozen=True)
class Clock:
    """Reads a source or derived column as numbers: seconds, for dates and times."""

    whole: Snapshot
    column: str
    expressions: Expressions
    dated: bool

    @classmethod
    def of(cls, table: Table, source: Snapshot, baseline: Baseline) -> Clock:
        schema = source.schema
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
        return cls(source, column, expressions, dated)

    def read(self, piece: Piece) -> Floats:
        if not self.expressions.texts:
            return as_time(self.whole.read(piece, [self.column])[0])
        return as_time(
            self.expressions.evaluate(self.whole.read(piece, self.expressions.needs.names))[self.column]
        )

    def days(self, choose: Chooser | None, piece: Piece) -> Floats:
        """The first and last time of each day in some rows of a piece."""
        chosen = choose(piece) if choose else slice(None)
        times = np.empty(0) if chosen is None else self.read(piece)[chosen]
        times = np.sort(times[np.isfinite(times)])
        edges = np.flatnonzero(np.diff(times // _DAY, prepend=-np.inf, append=np.inf))
        return np.concatenate([times[edges[:-1]], times[edges[1:] - 1]])


def fixed_period(run: RunContext, scope: Scope, baseline: Baseline) -> Period:
    clock = Clock.of(run.job.table, scope.source, baseline)
    start = -np.inf if baseline.start is None else _number(baseline.start)
    end = np.inf if baseline.end is None else _number(baseline.end)
    whole_day = isinstance(baseline.end, str) and len(baseline.end) <= 10

    def choose(piece: Piece) -> Bools:
        times = clock.read(piece)
        return (times >= start) & (times < end + _DAY if whole_day else times <= end)

    bounds = (("from", baseline.start), ("to", baseline.end))
    span = " ".join(f"{word} {bound}" for word, bound in bounds if bound is not None)
    return Period(choose, f"the rows with {clock.column} {span}")


def rolling_period(run: RunContext, scope: Scope, baseline: Baseline, earlier: list[RunEntry]) -> Period:
    """The rows that lead up to the new data, and none of the new data itself."""
    assert baseline.last
    clock, length = (
        Clock.of(run.job.table, scope.source, baseline),
        as_timedelta(baseline.last).total_seconds(),
    )
    newest = None
    if scope.partitions:
        others, times = scope.chooser(scope.others), _times(run, clock, scope.chooser(scope.due))
        starts = times[np.diff(times // _DAY, prepend=-np.inf) > 0]
    else:
        others, times = None, _times(run, clock, None)
        # A row dated next century must not become the newest for good.
        past = times[times <= run.started.timestamp() + _DAY]
        times = past if len(past) else times
        starts = times[-1:] // _DAY * _DAY
        if len(times):
            newest = float(times[-1])
            seen = [
                e["newest"] for e in earlier if e["status"] == "passed" and e.get("newest", newest) < newest
            ]
            starts = np.nextafter([max(seen)], np.inf) if seen else starts
    starts = np.append(starts, np.inf)
    # Late data near the start of the table has too little before it, so it borrows from after.
    first = _times(run, clock, None)[0] if scope.partitions and len(starts) > 1 else -np.inf
    borrowed = first + length if starts[0] < first + length else -np.inf

    def choose(piece: Piece) -> Bools | None:
        if (outside := others(piece) if others else True) is None:
            return None
        times = clock.read(piece)
        following = starts[np.minimum(np.searchsorted(starts, times, "right"), len(starts) - 1)]
        chosen: Bools = outside & np.isfinite(times) & ((times >= following - length) | (times < borrowed))
        return chosen

    return Period(choose, f"the {baseline.last} of {clock.column} before the new data", newest)


def _times(run: RunContext, clock: Clock, choose: Chooser | None) -> Floats:
    return np.unique(np.concatenate(run.work.map(partial(clock.days, choose), clock.whole.pieces)))


def _number(bound: Bound) -> float:
    if not isinstance(bound, str):
        return bound
    moment = datetime.fromisoformat(bound)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
