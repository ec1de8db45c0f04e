"""Split a table's rows into loads: by partition, by period of a time column, or not at all."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
import pyarrow as pa

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.schemas.manifest import Every
from farout.schemas.sections.monitor import PERIODS_WITHIN, Period
from farout.stats.arrays import Bools, Ints
from farout.store import partitions
from farout.store.ledger import WHOLE

EPOCH = datetime(1970, 1, 1)
_FEWEST_ROWS: dict[Period, int] = {"day": 5, "week": 20, "month": 20}
"""The period that is picked from the data is the shortest that usually has this many rows, or else a year."""
_DAYS: dict[Period, int] = {"day": 1, "week": 7, "month": 31, "year": 366}
_LABELS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NO_TIME = np.iinfo(np.int64).min
_YEARS = (datetime(1000, 1, 1) - EPOCH).total_seconds(), (datetime(9000, 1, 1) - EPOCH).total_seconds()


@dataclass(frozen=True)
class Load:
    label: str
    """Its partition, its period, or the id of the run that it is."""
    start: datetime | None = None
    end: datetime | None = None
    open: bool = False
    """Its period is not over, so more rows may come."""

    @cached_property
    def weekday(self) -> int:
        """0 for Monday, or -1 unless the load is one day. An hour counts its hour of the day instead."""
        if not (self.start and self.end):
            return -1
        by_length = {timedelta(days=1): self.start.weekday(), timedelta(hours=1): self.start.hour}
        return by_length.get(self.end - self.start, -1)


@dataclass(frozen=True)
class Split:
    """How rows are divided into loads. With no column, the run is one load."""

    column: str | None = None
    period: Period | None = None
    """For dates and times. None picks one from the data."""
    partitioned: bool = False
    every: Every | None = None
    """The period of a partition, where that is of dates. It is `period`, or a whole number of them."""

    def partition_of(self, label: str) -> str:
        """Return the partition that a load lies in."""
        if not self.partitioned:
            return WHOLE
        return label[: partitions.LENGTHS[self.every]] if self.every and label != partitions.NULL else label

    @property
    def description(self) -> str:
        return f"{self.period or 'partition'} of {self.column}" if self.column else "run"


@dataclass(frozen=True)
class Stretch:
    """Rows of one load that lie together once their piece is in load order."""

    load: int
    rows: int
    offset: int
    """How many of the load's rows come before these."""


@dataclass(frozen=True)
class Layout:
    """Where each load's rows are."""

    split: Split
    loads: list[Load]
    rows: list[int]
    stretches: list[list[Stretch]]
    """By piece."""
    in_order: list[bool]
    """By piece, whether its rows are in load order already."""

    def order(self, piece: Piece, table: pa.Table, data_rows: Bools | None) -> Ints | None:
        """The positions that put a piece in load order, with totals last. None if it is so already."""
        if self.split.column is None:
            return None if data_rows is None else np.flatnonzero(data_rows)
        if self.in_order[piece.index]:
            return None
        codes, names = _units(table[self.split.column], self.split)
        codes = _without_totals(codes, len(names), data_rows)
        return np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")


def is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def seconds(column: pa.ChunkedArray, per: int = 1) -> Ints:
    """Dates or times as whole multiples of `per` seconds since 1970 in UTC. NULL is the lowest integer."""
    column = column.cast(pa.timestamp("s")) if pa.types.is_date(column.type) else column
    ticks = column.cast(pa.int64())
    counted: Ints = ticks.fill_null(0).to_numpy() // (per * _TICKS[column.type.unit])
    return np.where(ticks.is_null().to_numpy(), _NO_TIME, counted) if ticks.null_count else counted


def lay_out(data: Dataset, split: Split, run_id: str, now: datetime) -> Layout:
    """Count each load's rows in each piece. This reads the splitting column alone."""
    pieces = data.snapshot.pieces
    if split.column is None:
        masks = map(data.snapshot.data_rows, pieces)
        sizes = [
            piece.rows if mask is None else int(mask.sum()) for piece, mask in zip(pieces, masks, strict=True)
        ]
        whole = [[Stretch(0, size, end - size)] for size, end in zip(sizes, accumulate(sizes), strict=True)]
        return Layout(split, [Load(run_id)], [sum(sizes)], whole, [True] * len(pieces))
    counted = data.work.map(partial(_count, data, split), pieces)
    totals = Counter[int | str]()
    for counts, _ in counted:
        totals.update(counts)
    kind = data.schema.field(split.column).type
    if is_dated(kind):
        times = dict(sorted((unit, rows) for unit, rows in totals.items() if isinstance(unit, int)))
        split = replace(split, period=split.period or _pick_period(times, split.every))
        # A time without a zone is taken to be this machine's local time.
        clock = (now.astimezone(UTC) if getattr(kind, "tz", None) else now.astimezone()).replace(tzinfo=None)
        load_of = _periods(list(times), split, clock)
    else:
        load_of = {}
    load_of |= {
        label: _partition(label) for label in partitions.in_order(u for u in totals if isinstance(u, str))
    }
    numbers = {load: number for number, load in enumerate(dict.fromkeys(load_of.values()))}
    rows, offsets = [0] * len(numbers), {}
    for unit, load in load_of.items():
        offsets[unit] = rows[numbers[load]]
        rows[numbers[load]] += totals[unit]
    stretches = []
    for counts, _ in counted:
        stretches.append([Stretch(numbers[load_of[unit]], n, offsets[unit]) for unit, n in counts.items()])
        offsets |= {unit: offsets[unit] + n for unit, n in counts.items()}
    return Layout(split, list(numbers), rows, stretches, [in_order for _, in_order in counted])


def _count(data: Dataset, split: Split, piece: Piece) -> tuple[dict[int | str, int], bool]:
    assert split.column
    codes, names = _units(data.read(piece, [split.column])[split.column], split)
    codes = _without_totals(codes, len(names), data.snapshot.data_rows(piece))
    if in_order := bool((codes[1:] >= codes[:-1]).all()):
        counts = np.diff(np.searchsorted(codes, np.arange(len(names) + 1)))
    else:
        counts = np.bincount(codes, minlength=len(names))[: len(names)]
    return {names[code]: int(counts[code]) for code in np.flatnonzero(counts)}, in_order


def _without_totals(codes: Ints, units: int, data_rows: Bools | None) -> Ints:
    """Give a file's totals and subtotals a code past the last, since they belong to no load."""
    return codes if data_rows is None else np.where(data_rows, codes, units)


def _units(column: pa.ChunkedArray, split: Split) -> tuple[Ints, list[int | str]]:
    """Each row's code, and what each code stands for: a day or an hour since 1970, or a partition."""
    if not len(column):
        return np.empty(0, np.int64), []
    if not is_dated(column.type):
        coded = partitions.labels(column, None)
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()
    per = _unit_seconds(split)
    units = seconds(column, per)
    first, last = int(units.min()), int(units.max())
    if last - first < 1000 and _YEARS[0] < first * per and last * per < _YEARS[1]:
        return units - first, list(range(first, last + 1))
    known = (units > _YEARS[0] // per) & (units < _YEARS[1] // per)
    distinct, codes = np.unique(np.where(known, units, _NO_TIME), return_inverse=True)
    return codes, [partitions.NULL if unit == _NO_TIME else unit for unit in distinct.tolist()]


def _unit_seconds(split: Split) -> int:
    return 3600 if split.period == "hour" else 86_400


def _spacing(days: list[int]) -> float:
    """The usual number of days from one day with rows to the next."""
    return float(np.median(np.diff(days))) if len(days) > 1 else 1.0


def _pick_period(rows_by_day: dict[int, int], every: Every | None) -> Period:
    spacing, rows = _spacing(list(rows_by_day)), np.median([*rows_by_day.values()] or [_FEWEST_ROWS["day"]])
    fitting = (p for p, fewest in _FEWEST_ROWS.items() if _DAYS[p] >= spacing * max(fewest / rows, 1))
    return next((p for p in fitting if every is None or p in PERIODS_WITHIN[every]), every or "year")


def _periods(units: list[int], split: Split, clock: datetime) -> dict[int | str, Load]:
    assert split.period
    step = timedelta(seconds=_unit_seconds(split))
    starts = [EPOCH + unit * step for unit in units]
    # A week or a month that is loaded day by day is open until its last day has come.
    arrived = max((start for start in starts if start <= clock), default=clock)
    reached = min(clock, arrived + _spacing(units) * step + timedelta(days=3) * (_spacing(units) > 27))
    loads: dict[int | str, Load] = {}
    for unit, moment in zip(units, starts, strict=True):
        load = period_load(moment, split.period)
        loads[unit] = replace(load, open=True) if load.end and load.end > reached else load
    return loads


def period_load(moment: datetime, period: Period) -> Load:
    """The load of the period in which a day or an hour begins."""
    if period in ("month", "year"):
        start = moment.replace(day=1, month=1 if period == "year" else moment.month)
        end = (start + timedelta(days=_DAYS[period])).replace(day=1)
    else:
        start = moment - timedelta(days=moment.weekday() * (period == "week"))
        end = start + (timedelta(hours=1) if period == "hour" else timedelta(days=_DAYS[period]))
    return Load(f"{start:{_LABELS[period]}}", start, end)


def _partition(label: str) -> Load:
    """Text such as 2024-03-01 or 2024-03 is a period too."""
    periods: tuple[Period, ...] = ("day", "month")
    for period in periods:
        with suppress(ValueError, OverflowError):
            if (load := period_load(datetime.strptime(label, _LABELS[period]), period)).label == label:
                return load
    return Load(label)
