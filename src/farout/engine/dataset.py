"""A validated table, as the methods and the later steps see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa

from farout.engine import gather
from farout.engine.expressions import Expressions
from farout.engine.groups import Groups, Membership
from farout.engine.keys import Dictionaries, KeyCodes
from farout.engine.snapshot import Piece, Snapshot, decoded
from farout.engine.threads import in_turn, side_by_side
from farout.engine.workspace import PerPiece, Workspace
from farout.methods.batch import Batch
from farout.stats.arrays import Bools, Ints
from farout.stats.floats import as_floats
from farout.stats.sampling import spread_rows, uniform
from farout.stats.series import Series
from farout.stats.slices import Slices

T = TypeVar("T")
_Over = Callable[[gather.Grouped, Callable[..., Any], int, gather.Task], list[Any]]
_BUNDLES = 32
"""Opening a piece takes time in proportion to its width, so a wide table is read in this many bundles."""
_THREADED_ROWS = 30_000
"""A shorter column takes more time in Python than in NumPy, so threads would only wait for each other."""


@dataclass(frozen=True)
class Dataset:
    """The valid rows of a table, with their groups and derived columns. It implements `FitData`."""

    snapshot: Snapshot
    work: Workspace
    expressions: Expressions
    derived: PerPiece[pa.Table]
    """The values of the expressions."""
    passed: PerPiece[Bools | None]
    """Which rows passed the contract; None for all."""
    groups: Groups
    membership: Membership | None = None
    """None without `group_by`."""
    measures: Sequence[str] = ()
    others: Sequence[str] = ()
    order_by: str | None = None
    min_group_size: int = 1
    small_groups: Literal["skip", "parent"] = "skip"
    seed: int = 0
    placeholders: Mapping[str, Sequence[float]] = field(default_factory=dict)
    exemptions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Per column, the names of the expressions that exempt a cell."""
    places: Mapping[str, int | None] = field(default_factory=dict)
    """The precision of each measure."""
    tie_break: gather.TieBreak | None = None
    renumber: Ints | None = None
    """In a coarser view, the coarse number of each of the finest groups."""
    conceal: Callable[[Piece, Batch], Batch] | None = None
    """In a view that leaves out more rows or cells, the function that does so."""

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([*self.snapshot.schema, *self.expressions.schema])

    @property
    def group_keys(self) -> pa.Table:
        return self.groups.keys

    @property
    def group_sizes(self) -> Ints:
        return self.groups.sizes

    def read(self, piece: Piece, columns: Sequence[str]) -> pa.Table:
        """Read source and derived columns of a piece, quarantined rows included."""
        names = list(dict.fromkeys(columns))
        table = self.snapshot.read(piece, [name for name in names if name not in self.expressions.texts])
        if table.num_columns < len(names):
            derived = self.derived[piece.index]
            table = pa.table({n: (derived if n in self.expressions.texts else table)[n] for n in names})
        return table

    def valid(self, piece: Piece) -> Bools | None:
        return self.passed[piece.index]

    def valid_rows(self, piece: Piece) -> int:
        return piece.rows if (valid := self.valid(piece)) is None else int(np.count_nonzero(valid))

    def group_numbers(self, piece: Piece) -> Ints:
        """Return each row's group in the finest grouping, without opening the source."""
        if self.membership is None or len(self.groups) == 1:
            return np.zeros(piece.rows, np.uint8)
        return self.membership.number[piece.index]

    def slots(self, piece: Piece) -> Ints:
        """Return each row's position when the rows are in group order. The table must be grouped."""
        assert self.membership
        return self.membership.slot[piece.index]

    def encode_keys(self, codes: KeyCodes, piece: Piece) -> Dictionaries:
        return codes.encode(piece.index, self.read(piece, codes.names))

    def batch(self, piece: Piece, columns: Sequence[str], *, grouped: bool = True) -> Batch:
        """Read a piece as a method sees it. Unless `grouped`, every row is in group 0, which is quicker."""
        table = self.read(piece, columns)
        group: Ints
        if len(self.groups) == 1 or not grouped:
            group = np.broadcast_to(np.intp(0), piece.rows)
        else:
            group = self.group_numbers(piece).astype(np.intp)
            group = group if self.renumber is None else self.renumber.take(group)
        hidden = {}
        for column in table.column_names:
            masks = [*self.exempt(piece, column).values(), self.placeholder(table, column)]
            if present := [mask for mask in masks if mask is not None]:
                hidden[column] = np.logical_or.reduce(present)
        rows = range(piece.first_row, piece.first_row + piece.rows)
        batch = Batch(table, rows, group, self.valid(piece), hidden)
        return self.conceal(piece, batch) if self.conceal else batch

    def exempt(self, piece: Piece, column: str) -> dict[str, Bools]:
        """Return the cells of a column that each of its exemptions covers."""
        return {
            name: self.derived[piece.index][name].fill_null(False).to_numpy()
            for name in self.exemptions.get(column, ())
        }

    def placeholder(self, table: pa.Table, column: str) -> Bools | None:
        if not (values := self.placeholders.get(column)):
            return None
        single = pa.types.is_float32(table[column].type)
        return np.isin(as_floats(table[column]), np.array(values, np.float32 if single else float))

    def summed(self, piece: Piece, table: pa.Table, column: str) -> Bools | None:
        """Return the cells in a column's total as read: no placeholder or subtotal. None means all."""
        rows, placeholder = self.snapshot.data_rows(piece), self.placeholder(table, column)
        if placeholder is None:
            return rows
        return ~placeholder if rows is None else rows & ~placeholder

    def coarser(self, depth: int | None = None) -> tuple[Dataset, Ints]:
        """Return the table grouped by its first `depth` keys: by default, all but the last."""
        depth = max(self.groups.keys.num_columns - 1, 0) if depth is None else depth
        groups, parent = self.groups.coarser(depth)
        renumber = parent if self.renumber is None else parent[self.renumber]
        smallest = self.min_group_size if depth else 1
        return replace(self, groups=groups, renumber=renumber, min_group_size=smallest), parent

    def map_slices(self, columns: Sequence[str], work: Callable[[str, Slices], T]) -> dict[str, list[T]]:
        return self._map_ranges(columns, gather.over_slices, work, 8)

    def map_series(
        self, columns: Sequence[str], work: Callable[[str, Series], T], beside: Sequence[str] = ()
    ) -> dict[str, list[T]]:
        return self._map_ranges(
            columns, partial(gather.over_series, beside=beside), work, 24 + 8 * len(beside)
        )

    def map_batches(self, columns: Sequence[str], work: Callable[[Batch], T]) -> list[T]:
        return self.work.map(partial(self._on_batch, columns, work), self.snapshot.pieces)

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        return side_by_side(work, items, self.work.threads, self.work.progress)

    def sample(self, columns: Sequence[str], size: int, *, per_group: bool = False) -> Batch:
        return Batch.concat(self.map_batches(columns, partial(self.sample_batch, size, per_group)))

    def head(self, columns: Sequence[str], size: int) -> Batch:
        pieces = [piece for piece in self.snapshot.pieces if piece.first_row <= size]
        read = partial(self._on_batch, columns, partial(self._head_of_batch, size))
        return Batch.concat(self.work.map(read, pieces))

    def decimals(self, column: str) -> int | None:
        return self.places.get(column)

    def _map_ranges(
        self, columns: Sequence[str], over: _Over, work: Callable[..., Any], row_bytes: int
    ) -> dict[str, list[Any]]:
        """Call `over` on each column and range of groups, as many at once as memory allows."""
        offsets, room = self.groups.offsets, self.work.worker_bytes
        threads, rows = self.work.threads, int(offsets[-1])
        is_long = not self.work.mapper and rows > 2 * threads * gather.BLOCK_ROWS
        size = min(
            len(self.snapshot.schema) // _BUNDLES, room // (4 * row_bytes * max(self.snapshot.rows, 1))
        )
        if size > 1 and not is_long:
            bundles = [columns[first : first + size] for first in range(0, len(columns), size)]
            mapper = self.work.map if rows >= _THREADED_ROWS or self.work.mapper else in_turn
            found = mapper(partial(self._map_bundle, over, work), bundles)
            return dict(zip(columns, chain.from_iterable(found), strict=True))
        ranges = list(gather.ranges(offsets, max(room * (threads if is_long else 1) // row_bytes, 1)))
        tasks = [(column, first, last) for column in columns for first, last in ranges]
        if is_long:
            # Each needs a large array, so only two run at once, and fill each other's idle time.
            at_once = 2 if rows * row_bytes <= room * (threads // 2) else 1
            found = side_by_side(partial(over, self, work, threads), tasks, at_once, self.work.progress)
            done = dict(zip(tasks, found, strict=True))
        else:
            done = {}
            large = [task for task in tasks if (offsets[task[2]] - offsets[task[1]]) * row_bytes > room]
            for together in filter(None, ([t for t in tasks if t not in large], *([t] for t in large))):
                each = partial(over, self, work, max(threads // len(together), 1))
                done |= zip(together, self.work.map(each, together), strict=True)
        return {
            column: [block for first, last in ranges for block in done[column, first, last]]
            for column in columns
        }

    def _map_bundle(self, over: _Over, work: Callable[..., Any], columns: Sequence[str]) -> list[list[Any]]:
        data = replace(
            self, snapshot=self.snapshot.holding(self.snapshot.pieces, {*columns, self.order_by or ""})
        )
        return [over(data, work, 1, (column, 0, len(self.groups))) for column in columns]

    def _on_batch(self, columns: Sequence[str], work: Callable[[Batch], T], piece: Piece) -> T:
        return work(self.batch(piece, columns))

    def sample_batch(self, size: int, per_group: bool, batch: Batch) -> Batch:
        """Draw one batch's share of a `sample`."""
        chosen: Ints
        if per_group:
            chosen = np.flatnonzero(uniform(batch.rows, self.seed) * self.groups.sizes[batch.group] < size)
        else:
            chosen = spread_rows(batch.first_row, len(batch), self.groups.offsets[-1] / size, self.seed)
        return self._valid_among(batch, chosen)

    def _head_of_batch(self, size: int, batch: Batch) -> Batch:
        return self._valid_among(batch, np.arange(min(len(batch), size + 1 - batch.first_row)))

    def _valid_among(self, batch: Batch, chosen: Ints) -> Batch:
        part = batch.take(chosen if batch.valid is None else chosen[batch.valid[chosen]])
        return replace(part, table=decoded(part.table, self.schema))
