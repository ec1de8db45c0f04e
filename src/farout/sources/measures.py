"""Choose the columns to assess when the config names none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.engine.snapshot import Snapshot, decoded
from farout.sources.parsing.cells import MISSING, WITHHELD, Cells
from farout.sources.parsing.numbers import NUMBER
from farout.sources.parsing.units import CURRENCY
from farout.sources.roles import names_a_coordinate, names_a_postcode, names_an_identifier, words
from farout.sources.storable import TYPE_KEY
from farout.stats.floats import as_floats
from farout.stats.types import is_numeric, is_text

NO_VALUES = "it has no values"

_CLOCK = r"^(?:\d+ days? )?\d+:\d\d:\d\d(?:\.\d+)?$"
_END_ROWS = 2_000
_ENOUGH_ROWS = 20
"""Fewer values than this may look like years or ids by chance."""

_LEAST_NEIGHBOURS = 30
"""Among a measure's values, this many pairs that differ by 1 would come with about half as many ties."""

_CALENDAR = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 60, "second": 60}
_CALENDAR |= {"weekday": 7, "dow": 7, "dayofweek": 7, "dayofmonth": 31, "dayofyear": 366, "doy": 366}


def choose_measures(
    snapshot: Snapshot, taken: Collection[str], *, or_guess: bool = True
) -> tuple[list[str], dict[str, str]]:
    """Return the measures among the columns not `taken`, and why each other candidate was left out."""
    fields = [f for f in snapshot.schema if f.name not in taken and (is_numeric(f.type) or is_text(f.type))]
    ends = _ends(snapshot, [field.name for field in fields])
    left_out, guessed = {}, []
    for field in fields:
        if is_text(field.type):
            reason = _numbers_as_text(field.name, ends[field.name])
        else:
            column = _Numbers(snapshot, field.name, as_floats(ends[field.name]))
            if not (reason := _by_name(column)) and (reason := _by_values(column)):
                guessed.append(field.name)
        if reason:
            left_out[field.name] = reason
    chosen = [field.name for field in fields if is_numeric(field.type) and field.name not in left_out]
    # Values alone are weak evidence, and do not outweigh being the only numbers in the table.
    chosen = chosen or (guessed if or_guess else [])
    for field in snapshot.schema:
        if field.name not in taken and _is_duration(field):
            left_out[field.name] = f"a duration; {conversion_advice(field.name, pa.duration('s'))}"
    return chosen, {name: reason for name, reason in left_out.items() if name not in chosen}


def conversion_advice(name: str, kind: pa.DataType) -> str:
    """Say how to get numbers from a column that holds something else."""
    column = sql.identifier(name)
    if is_text(kind):
        return f"convert it with `types: {{{name}: number}}` in `source`, or under `derived`"
    value = f"epoch({column}::interval)" if pa.types.is_duration(kind) else f"{column}::double"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        value = f"epoch({column})"
    return f"assess `{value}` under `derived`"


def _is_duration(field: pa.Field) -> bool:
    """A database's intervals are stored as text."""
    is_interval = (field.metadata or {}).get(TYPE_KEY, b"").lower().startswith(b"interval")
    return bool(is_interval or pa.types.is_duration(field.type) or pa.types.is_interval(field.type))


@dataclass
class _Numbers:
    snapshot: Snapshot
    name: str
    ends: np.ndarray

    @cached_property
    def seen(self) -> np.ndarray:
        return self.ends[~np.isnan(self.ends)]  # type: ignore[no-any-return]

    @cached_property
    def whole(self) -> bool:
        return bool((self.seen == np.floor(self.seen)).all())

    @cached_property
    def extent(self) -> tuple[float, float, bool]:
        """The least and the greatest value of the whole column, and whether all are whole numbers."""
        low, high, whole = np.inf, -np.inf, True
        for piece in self.snapshot.pieces:
            values = as_floats(self.snapshot.read(piece, [self.name])[self.name])
            low, high = np.fmin.reduce(values, initial=low), np.fmax.reduce(values, initial=high)
            whole &= not (values > np.floor(values)).any()
        return low, high, whole

    def within(self, low: float, high: float) -> bool:
        """Tell whether all are whole numbers in a range. The whole column is read only if its ends are."""
        if not (self.whole and ((self.seen >= low) & (self.seen <= high)).all()):
            return False
        return self.extent[2] and low <= self.extent[0] <= self.extent[1] <= high


def _by_name(column: _Numbers) -> str | None:
    parts, seen = words(column.name) or [""], column.seen
    if not len(seen) and column.extent[0] > column.extent[1]:
        return NO_VALUES
    if names_a_coordinate(column.name, (field.name for field in column.snapshot.schema)):
        return "a coordinate"
    if not column.whole:
        return None
    if names_a_postcode(column.name):
        return "a postcode or a telephone number"
    if names_an_identifier(column.name):
        return "an id"
    if not {"year", "yr", "yyyy"}.isdisjoint(parts) and "per" not in parts:
        # Slips and placeholders among the years do not make them a measure.
        stated = seen[seen > 0]
        if ((stated >= 1500) & (stated <= 2100)).sum() > 0.8 * len(stated) or (
            len(parts) == 1 and column.within(0, 99)
        ):
            return "a year"
    unit = "".join(parts) if "".join(parts) in _CALENDAR else parts[-1] if len(parts) == 2 else ""
    if unit in _CALENDAR and parts[0] != "per" and column.within(0, _CALENDAR[unit]):
        return "part of a date or a time"
    if parts[-1] in ("date", "dt", "timestamp", "ts", "epoch") and len(seen) and np.median(seen) > 10_000:
        return "a date or a time"
    on_the_clock = len(seen) >= _ENOUGH_ROWS and np.median(seen) > 300 and (seen % 100 < 60).all()
    return "a time of day" if parts[-1] == "time" and on_the_clock and column.within(0, 2400) else None


def _by_values(column: _Numbers) -> str | None:
    seen = column.seen
    if column.within(0, 1):
        return "a 0/1 flag"
    if not column.whole or len(seen) < 5:
        return None
    counting = (np.diff(seen) > 0).all() and seen[-1] - seen[0] + 1 == column.snapshot.rows
    if counting and column.within(seen[0], seen[-1]):
        return "a year" if 1900 <= seen[0] <= 2050 else "a row counter"
    if len(seen) < _ENOUGH_ROWS:
        return None
    if column.within(1900, 2050):
        return "a year"
    if _are_dates(seen):
        return "a date or a time"
    if _are_serial_numbers(seen):
        return "an id: its values are serial numbers"
    digits = len(f"{seen[0]:.0f}")
    if 10 <= digits <= 38 and column.within(10.0 ** (digits - 1), 10.0**digits):
        return f"an id or a time: every value has {digits} digits"
    return None


def _are_dates(values: np.ndarray) -> bool:
    """Tell whether all the values read as yyyymm, or all as yyyymmdd."""
    if (values > 999_999).all():
        if not ((values % 100 >= 1) & (values % 100 <= 31)).all():
            return False
        values = values // 100
    return bool(
        ((values >= 190_001) & (values <= 210_012) & (values % 100 >= 1) & (values % 100 <= 12)).all()
    )


def _are_serial_numbers(values: np.ndarray) -> bool:
    """Tell whole numbers that were handed out from those that were measured.

    Measured values that lie close together also tie, unevenly. Serial numbers lie close together and
    each occur equally often; or they start at 0 or 1, and each new one is the highest so far plus 1.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if np.count_nonzero(np.diff(distinct) == 1) < _LEAST_NEIGHBOURS:
        return False
    # The first and the last rows may each cut one id's rows short.
    if np.count_nonzero(counts != np.median(counts)) <= 2:
        return True
    highest = np.maximum.accumulate(values[:_END_ROWS])
    return bool(highest[0] in (0, 1) and highest[-1] > _LEAST_NEIGHBOURS and (np.diff(highest) <= 1).all())


def _numbers_as_text(name: str, column: pa.ChunkedArray) -> str | None:
    cells = Cells.of(column.cast(pa.string()).combine_chunks())
    counts, present = cells.counts, ~cells.like(f"{MISSING}|{WITHHELD}")
    worded = cells.like(r" [A-Za-z]{3,}$") & ~cells.like(f"(?:{CURRENCY})$")  # as in 2024 JAN
    numbers, values = counts[cells.like(NUMBER) & present & ~worded].sum(), counts[present].sum()
    if 2 * counts[cells.like(_CLOCK)].sum() > values:
        return f"a duration or a time of day; {conversion_advice(name, pa.duration('s'))}"
    if 2 * numbers <= values:
        return None
    if names_an_identifier(name) or names_a_postcode(name):
        return "an id"
    zeros = pc.any(pc.match_substring_regex(cells.shapes, r"^0\d")).as_py()
    cause = "has leading zeros" if zeros else "is text"
    return f"it {cause}, though most of it looks like numbers; {conversion_advice(name, column.type)}"


def _ends(snapshot: Snapshot, names: Sequence[str]) -> pa.Table:
    """Read the first and the last rows."""
    parts = []
    for start, stop in ((0, _END_ROWS), (max(snapshot.rows - _END_ROWS, _END_ROWS), snapshot.rows)):
        for piece in snapshot.pieces:
            low, high = max(start - piece.first_row + 1, 0), min(stop - piece.first_row + 1, piece.rows)
            if low < high:
                parts.append(decoded(snapshot.read(piece, names)[low:high], snapshot.schema))
    return pa.concat_tables(parts) if parts else snapshot.schema.empty_table()
