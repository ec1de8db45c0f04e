"""Turn batches of text into a typed snapshot, usually in one pass.

The first batch suggests the types, and every batch is tallied as it is converted. If the whole tally
calls for other types, the text is read once more. So a type never depends on where in the file a value is.
"""

from __future__ import annotations

import shutil
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import match_column
from farout.engine.snapshot import REJECTS, Snapshot
from farout.sources.request import DataFile, Request, check_width
from farout.sources.roles import names_a_postcode, names_an_identifier
from farout.sources.text.cells import MISSING, Cells
from farout.sources.text.inference import Hints, Reading, Text, infer
from farout.sources.text.tally import Tally

_BATCHES_AHEAD = 3


@dataclass(frozen=True)
class Block:
    """Rows of a file. Columns of text are given a type, and any others pass through."""

    cells: pa.RecordBatch
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The reason and the text of each row that is no row of the table, by its place in the block."""


@dataclass(frozen=True)
class Part:
    """The table in one file."""

    file: DataFile
    names: Sequence[str]
    blocks: Callable[[], Iterator[Block]]
    details: dict[str, Any] = field(default_factory=dict)
    unnamed: Collection[str] = ()
    """Columns that had no name. They are left out if they are empty as well."""


def read_parts(parts: Sequence[Part], request: Request, hints: Hints) -> Snapshot:
    """One table from several files, with every column of any of them."""
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    folders = list(dict.fromkeys(name for part in parts for name in part.file.partition if name not in names))
    check_width(len(names), parts[0].file.name)

    def blocks() -> Iterator[Block]:
        for part in parts:
            for block in part.blocks():
                own = dict(zip(part.names, block.cells.columns, strict=True))
                for name in {*names, *folders} - set(own):
                    value = pa.scalar(part.file.partition.get(name), pa.string())
                    own[name] = pa.repeat(value, block.cells.num_rows)
                yield Block(pa.record_batch({name: own[name] for name in names + folders}), block.faults)

    schema = pa.schema(dict.fromkeys(names + folders, pa.string()))
    request = replace(request, labels=[*request.labels, *folders])
    snapshot = read_blocks(schema, blocks, request, hints, {name for part in parts for name in part.unnamed})
    details = dict(parts[0].details)
    # Files that were read like the first need no entry of their own.
    if others := {part.file.name: part.details for part in parts if part.details != details}:
        details["other_files"] = others
    return replace(snapshot, details=details | snapshot.details)


def read_blocks(
    schema: pa.Schema,
    blocks: Callable[[], Iterator[Block]],
    request: Request,
    hints: Hints,
    unnamed: Collection[str] = (),
) -> Snapshot:
    """`hints` are what the format knows, to which the config's settings are added."""
    source = request.source
    types = {match_column(name, schema.names, "types"): kind for name, kind in source.types.items()}
    folded = {tuple(label.casefold().split()) for label in request.labels}
    hints = replace(
        hints,
        types={**hints.types, **types},
        labels=[name for name in schema.names if tuple(name.casefold().split()) in folded],
        decimal=source.decimal,
        date_order=source.date_order,
    )
    with ThreadPoolExecutor(request.work.threads) as pool:
        table = _Table(schema, hints, source.null_values, unnamed, pool)
        tallied = map(table.tally, blocks())
        first = [block] if (block := next(tallied, None)) else []
        guess, folder = table.plan(final=False), Path(mkdtemp(dir=request.work.scratch))
        snapshot = table.write(chain(first, tallied), guess, folder)
        for _ in tallied:
            pass
        plan = table.plan(final=True)
        if snapshot is None or plan != guess:
            shutil.rmtree(folder)
            folder.mkdir()
            snapshot = table.write(map(table.examine, blocks()), plan, folder)
    assert snapshot is not None
    return snapshot


_Examined = tuple[Block, dict[str, Cells]]
_Plan = dict[str, Reading]


class _Table:
    def __init__(
        self,
        schema: pa.Schema,
        hints: Hints,
        null_values: Sequence[str],
        unnamed: Collection[str],
        pool: ThreadPoolExecutor,
    ) -> None:
        self._schema, self._hints, self._unnamed, self._pool = schema, hints, unnamed, pool
        self._nulls = pa.array(null_values, pa.string())
        self._tallies = {
            name: Tally(label=name in hints.labels or names_an_identifier(name) or names_a_postcode(name))
            for name in (field.name for field in schema if field.type == pa.string())
        }

    def examine(self, block: Block) -> _Examined:
        def cells(name: str) -> Cells:
            text = block.cells[name]
            if len(self._nulls):
                text = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), self._nulls), None, text)
            return Cells.of(text)

        return block, dict(zip(self._tallies, self._pool.map(cells, self._tallies), strict=True))

    def tally(self, block: Block) -> _Examined:
        _, columns = self.examine(block)

        def add(name: str) -> None:
            cells = Cells.of(columns[name].written.filter(_sound(block))) if block.faults else columns[name]
            self._tallies[name].add(cells, self._hints.date_order)

        list(self._pool.map(add, columns))
        return block, columns

    def plan(self, *, final: bool) -> _Plan:
        kept = {name: t for name, t in self._tallies.items() if t.written or name not in self._unnamed}
        return infer(kept, self._hints, final=final)

    def write(self, examined: Iterator[_Examined], plan: _Plan, folder: Path) -> Snapshot | None:
        """None if the tally, as it grows, calls for another plan."""
        kept = (f for f in self._schema if f.name in plan or f.name not in self._tallies)
        schema = pa.schema(f.with_type(plan[f.name].type) if f.name in plan else f for f in kept)
        rejects: list[pa.Table] = []
        abandoned = False

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal abandoned
            first_row = 1
            for block, columns in examined:
                converted = self._pool.map(
                    lambda way, cells: way.convert(cells), plan.values(), map(columns.get, plan)
                )
                typed = dict(zip(plan, converted, strict=True))
                if found := list(_rejects(block, columns, typed, plan, first_row)):
                    if abandoned := self.plan(final=False) != plan:
                        return
                    rejects.extend(found)
                first_row += block.cells.num_rows
                arrays = [typed[name] if name in typed else block.cells[name] for name in schema.names]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

        with closing(_ahead(batches())) as typed_batches:
            snapshot = Snapshot.write(schema, typed_batches, folder)
        described = {name: {"type": str(reading.type)} | reading.describe() for name, reading in plan.items()}
        rejected = pa.concat_tables(rejects).sort_by("row") if rejects else None
        return None if abandoned else replace(snapshot, rejects=rejected, details={"columns": described})


def _ahead(batches: Iterator[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
    """The same batches, of which the next few are made while these are written."""
    with ThreadPoolExecutor(1) as maker:
        coming = deque(maker.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(maker.submit(next, batches, None))
            yield batch


def _sound(block: Block) -> np.ndarray:
    sound = np.ones(block.cells.num_rows, bool)
    sound[list(block.faults)] = False
    return sound


def _rejects(
    block: Block, columns: dict[str, Cells], typed: dict[str, pa.Array], plan: _Plan, first_row: int
) -> Iterator[pa.Table]:
    if block.faults:
        reasons, raws = zip(*block.faults.values(), strict=True)
        yield pa.table([[first_row + place for place in block.faults], reasons, raws], schema=REJECTS)
    for name, values in typed.items():
        cells, reading = columns[name], plan[name]
        if isinstance(reading, Text) or values.null_count == cells.text.null_count:
            continue
        lost = values.is_null().to_numpy(zero_copy_only=False) & ~cells.among(MISSING)[cells.codes]
        if len(places := np.flatnonzero(lost & _sound(block))):
            reasons = pc.utf8_replace_slice(reading.faults(cells, places), 0, 0, f"{name} ")
            yield pa.table([first_row + places, reasons, cells.written.take(places)], schema=REJECTS)
