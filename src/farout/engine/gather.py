"""Bring a column into group order, a range of groups at a time, and hand it over in blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa

from farout.engine.external_sort import sorted_on_disk
from farout.engine.groups import Groups
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.threads import side_by_side
from farout.engine.workspace import Mapper, Workspace
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_time
from farout.stats.series import Series
from farout.stats.slices import Slices

T = TypeVar("T")
Task = tuple[str, int, int]
"""A column, and a range of groups: the unit of work of a fit."""

Block = tuple[int, slice, Ints]
"""Within a range: the number of a block's first group, its rows, and its groups' offsets among those."""

BLOCK_ROWS = 1 << 20


TieBreak = tuple[str, Callable[[pa.Table], Ints]]
"""A column, and a function that ranks rows by it. The rank orders equal times before the row number does."""
_RANK = 2**36
"""A row's number stays below this, so that one float can hold both."""


class Grouped(Protocol):
    """What gathering needs of a `Dataset`."""

    @property
    def snapshot(self) -> Snapshot: ...
    @property
    def work(self) -> Workspace: ...
    @property
    def groups(self) -> Groups: ...
    @property
    def order_by(self) -> str | None: ...
    @property
    def tie_break(self) -> TieBreak | None: ...
    def batch(self, piece: Piece, columns: Sequence[str], *, grouped: bool = True) -> Batch: ...
    def valid(self, piece: Piece) -> Bools | None: ...
    def valid_rows(self, piece: Piece) -> int: ...
    def slots(self, piece: Piece) -> Ints: ...


def ranges(offsets: Ints, rows: int) -> Iterator[tuple[int, int]]:
    """Yield ranges of whole groups that hold at most `rows` rows each, or one larger group."""
    first = 0
    while first < len(offsets) - 1:
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + rows, "right")) - 1)
        yield first, last
        first = last


def over_slices(data: Grouped, work: Callable[[str, Slices], T], threads: int, task: Task) -> list[T]:
    """Sort each group of a task, and call `work` on each block, within the memory of `threads` workers."""
    column, first, last = task
    offsets = data.groups.offsets[first : last + 1]
    room = data.work.worker_bytes * threads
    if (offsets[-1] - offsets[0]) * 8 > room:

        def chunks() -> Iterator[Floats]:
            for piece in data.snapshot.pieces:
                batch = data.batch(piece, [column])
                values = batch.numbers(column)
                yield values[(batch.group == first) & ~np.isnan(values)]

        with sorted_on_disk(chunks(), room // 2, data.work.scratch) as values:
            return [work(column, Slices.of_sorted(values, np.array([0, len(values)]), first))]
    each = partial(side_by_side, threads=threads)
    (values,) = _gather(data, each, [column], offsets, 1, lambda batch: [batch.numbers(column)])

    def of_block(block: Block) -> T:
        at, part, bounds = block
        if bounds[-1] <= BLOCK_ROWS:
            return work(column, Slices.sort(values[part], bounds, first + at))
        _sort_in_parts(values[part], threads)
        return work(column, Slices.of_sorted(values[part], bounds, first + at))

    return each(of_block, _blocks(offsets))


def over_series(
    data: Grouped, work: Callable[[str, Series], T], threads: int, task: Task, beside: Sequence[str]
) -> list[T]:
    column, first, last = task
    assert data.order_by is not None
    order_by, offsets = data.order_by, data.groups.offsets[first : last + 1]
    each = partial(side_by_side, threads=threads)

    def fields(batch: Batch) -> list[Floats]:
        rows = batch.rows + _RANK * data.tie_break[1](batch.table) if data.tie_break else batch.rows
        return [as_time(batch.table[order_by]), rows.astype(float), *map(batch.numbers, (column, *beside))]

    columns = [column, order_by, *beside, *(data.tie_break[:1] if data.tie_break else ())]
    gathered = _gather(data, each, columns, offsets, 3 + len(beside), fields)

    def of_block(block: Block) -> T:
        at, part, bounds = block
        return work(column, _series([array[part] for array in gathered], bounds, first + at))

    return each(of_block, _blocks(offsets))


def _sort_in_parts(values: Floats, threads: int) -> None:
    if threads == 1:
        values.sort()
        return
    middle = len(values) // 2
    values.partition(middle)
    side_by_side(partial(_sort_in_parts, threads=threads // 2), [values[:middle], values[middle:]], 2)


def _gather(
    data: Grouped,
    each: Mapper,
    columns: Sequence[str],
    offsets: Ints,
    count: int,
    fields: Callable[[Batch], list[Floats]],
) -> list[Floats]:
    """Return `count` arrays of the rows between the first and the last offset, in group order."""
    start, size, pieces = int(offsets[0]), int(offsets[-1] - offsets[0]), data.snapshot.pieces
    gathered = [np.empty(size + 1) for _ in range(count)]
    single = len(data.groups) == 1
    filled = np.cumsum([0, *map(data.valid_rows, pieces if single else ())])

    def place(piece: Piece) -> None:
        arrays = fields(data.batch(piece, columns, grouped=False))
        places: Ints | slice
        if single:
            if (valid := data.valid(piece)) is not None:
                arrays = [array[valid] for array in arrays]
            places = slice(*filled[piece.index : piece.index + 2])
        else:
            slot = data.slots(piece)
            if size < data.snapshot.rows:
                # Unsigned, so rows before the range wrap around: all rows outside it land in one spare cell.
                slot = np.minimum(slot - slot.dtype.type(start), size)
            places = slot.astype(np.intp)
        for target, array in zip(gathered, arrays, strict=True):
            target[places] = array

    each(place, pieces)
    return [array[:size] for array in gathered]


def _blocks(offsets: Ints) -> list[Block]:
    """Split a range of groups into blocks, so that a method's temporary arrays stay small."""
    spans = ((first, offsets[first : last + 1]) for first, last in ranges(offsets, BLOCK_ROWS))
    return [
        (at, slice(bounds[0] - offsets[0], bounds[-1] - offsets[0]), bounds - bounds[0])
        for at, bounds in spans
    ]


def _series(fields: list[Floats], offsets: Ints, first: int) -> Series:
    """`fields` are the times, the rows, the values, and those of any columns beside."""
    usable = ~(np.isnan(fields[0]) | np.isnan(fields[2]))
    if not usable.all():
        offsets = np.concatenate([[0], np.cumsum(usable)])[offsets]
        fields = [array[usable] for array in fields]
    times, rows = fields[:2]
    # Rows in a coarser grouping come by their finer groups, so equal times need their rows compared too.
    back = (times[1:] < times[:-1]) | ((times[1:] == times[:-1]) & (rows[1:] < rows[:-1]))
    if not np.isin(np.flatnonzero(back) + 1, offsets).all():
        order = np.lexsort((rows, times, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))))
        fields = [array[order] for array in fields]
    times, rows, values, *beside = fields
    return Series(values, times, rows.astype(np.int64) & (_RANK - 1), offsets, first, tuple(beside))
