"""Convert batches of text into a typed snapshot, usually in one pass.

The first batch suggests the types, and every batch is counted as it is converted. If the final counts
call for other types, the text is read once more. So a type never depends on where in the file a value is.
"""

from __future__ import annotations

import re
import shutil
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import folded, match_column
from farout.engine.snapshot import REJECTS, Snapshot
from farout.sources import roles
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.cells import MISSING, WITHHELD, Cells, as_mask
from farout.sources.parsing.counts import CellCounts, Role
from farout.sources.parsing.inference import (
    Hints,
    Parser,
    TextParser,
    choose_parsers,
    writes_back,
)
from farout.sources.parsing.notices import notices
from farout.sources.parsing.read_ahead import map_ahead, read_ahead
from farout.sources.request import Request

_PARALLEL_ROWS = 20_000
"""With shorter batches, as a wide table has, a second thread would mostly wait for the interpreter."""
_MEMORY_SHARE = 0.1
"""A table that takes no more of the memory limit is not written to scratch space."""


@dataclass(frozen=True)
class _Examined:
    """A batch, with the shapes and the values of those columns that have been needed so far."""

    batch: TextBatch
    footnote: str
    columns: dict[str, Cells] = field(default_factory=dict)
    values: dict[str, pa.Array] = field(default_factory=dict)

    def cells(self, name: str) -> Cells:
        if name not in self.columns:
            self.columns[name] = Cells.of(self.batch.cells[name], self.footnote)
        return self.columns[name]


def convert(
    schema: pa.Schema,
    batches: Callable[[], Iterator[TextBatch]],
    request: Request,
    hints: Hints,
    unnamed: Collection[str] = (),
) -> Snapshot:
    """Give each text column of `schema` a type. `unnamed` columns are left out if they are empty."""
    types = {match_column(name, schema.names, "types"): kind for name, kind in request.source.types.items()}
    footnote = "|".join([hints.footnote, *map(re.escape, request.source.footnotes)])
    hints = replace(hints, types={**hints.types, **types}, footnote=footnote)
    folder = Path(mkdtemp(dir=request.work.scratch))
    converter = _Converter(schema, request, hints, unnamed)
    text = map(converter.examine, batches())
    first = list(map(converter.count, islice(text, 1)))
    guess = converter.parsers(final=False)
    is_long = first and first[0].batch.cells.num_rows >= _PARALLEL_ROWS
    threads = request.work.threads if is_long else 1
    with closing(map_ahead(partial(_parse, guess), text, threads)) as parsed:
        counted = map(converter.count, parsed)
        snapshot = converter.write(chain(map(partial(_parse, guess), first), counted), guess, folder)
        deque(counted, maxlen=0)
    if not converter.is_sure():
        converter, snapshot = _Converter(schema, request, hints, unnamed, skips_text=False), None
        deque(map(converter.count, map(converter.examine, batches())), maxlen=0)
    parsers = converter.parsers(final=True)
    if snapshot is None or parsers != guess:
        del snapshot
        shutil.rmtree(folder)
        folder.mkdir()
        with closing(
            map_ahead(partial(_parse, parsers), map(converter.examine, batches()), threads)
        ) as parsed:
            snapshot = converter.write(parsed, parsers, folder)
    assert snapshot is not None
    return snapshot


def _parse(parsers: dict[str, Parser], examined: _Examined) -> _Examined:
    for name, parser in parsers.items():
        if parser.type != pa.string():
            examined.values[name] = parser.convert(examined.cells(name))
    return examined


def _roles(names: list[str], request: Request) -> dict[str, Role]:
    labels, measures = set(map(folded, request.labels)), set(map(folded, request.measures or ()))
    found = {}
    for name in names:
        label = folded(name) in labels or roles.names_an_identifier(name) or roles.names_a_postcode(name)
        measure = folded(name) in measures and folded(name) not in labels
        by_default = request.measures is None and not (label or roles.names_a_coordinate(name, ()))
        found[name] = Role(label, measure, roles.names_a_quantity(name), not (measure or by_default))
    return found


class _Converter:
    def __init__(
        self,
        schema: pa.Schema,
        request: Request,
        hints: Hints,
        unnamed: Collection[str],
        skips_text: bool = True,
    ) -> None:
        self._schema, self._request, self._hints = schema, request, hints
        self._unnamed, self._skips_text = unnamed, skips_text
        self._nulls = pa.array(request.source.null_values, pa.string())
        text = [field.name for field in schema if field.type == pa.string()]
        self._counts = {name: CellCounts(role) for name, role in _roles(text, request).items()}

    def examine(self, batch: TextBatch) -> _Examined:
        """Apply `null_values` to a batch."""
        if len(self._nulls):
            columns = [
                pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), self._nulls), None, text)
                if name in self._counts
                else text
                for name, text in zip(self._schema.names, batch.cells.columns, strict=True)
            ]
            batch = replace(batch, cells=pa.record_batch(columns, names=self._schema.names))
        return _Examined(batch, self._hints.footnote)

    def count(self, examined: _Examined) -> _Examined:
        """Add a batch to the counts, without its bad rows."""
        batch = examined.batch
        good = _Examined(batch.filter(batch.good()), examined.footnote) if batch.bad_rows else examined
        for name, counts in self._counts.items():
            text, wanted = batch.cells[name], self._hints.types.get(name)
            filled = len(text) - text.null_count
            is_plainly_text = self._skips_text and not wanted and counts.is_text(filled)
            if is_plainly_text or (wanted == "text" and counts.filled):
                counts.skipped += filled
            else:
                counts.add(good.cells(name), self._request.source.date_order)
        return examined

    def is_sure(self) -> bool:
        """Tell whether the columns that were not counted in full are text whatever the rest holds."""
        return all(
            c.is_text() for name, c in self._counts.items() if c.skipped and name not in self._hints.types
        )

    def parsers(self, *, final: bool) -> dict[str, Parser]:
        kept = {name: c for name, c in self._counts.items() if c.filled or name not in self._unnamed}
        return choose_parsers(kept, self._hints, self._request.source, final=final)

    def write(self, parsed: Iterator[_Examined], parsers: dict[str, Parser], folder: Path) -> Snapshot | None:
        """Store parsed batches. Return None as soon as the counts call for other parsers."""
        kept = (f for f in self._schema if f.name in parsers or f.name not in self._counts)
        schema = pa.schema(f.with_type(parsers[f.name].type) if f.name in parsers else f for f in kept)
        rejects: list[pa.Table] = []
        with_strays: set[str] = set()
        abandoned = False

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal abandoned
            first_row = 1
            for examined in parsed:
                batch, typed = examined.batch, examined.values
                found, names = _rejects(batch, examined.columns, typed, parsers, first_row)
                if abandoned := bool(found) and self.parsers(final=False) != parsers:
                    return
                rejects.extend(found)
                with_strays.update(names)
                first_row += batch.cells.num_rows
                arrays = [typed[name] if name in typed else batch.cells[name] for name in schema.names]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

        work = self._request.work
        memory = 0 if work.mapper else int(_MEMORY_SHARE * work.memory_limit)
        with closing(read_ahead(batches())) as typed_batches:
            snapshot = Snapshot.write(schema, typed_batches, folder, memory)
        if abandoned:
            return None
        columns = [(name, self._counts[name], parser) for name, parser in parsers.items()]
        rejected = pa.concat_tables(rejects).sort_by("row") if rejects else None
        return replace(
            snapshot,
            rejects=rejected,
            details={"columns": {name: _describe(counts, parser) for name, counts, parser in columns}},
            notices=notices(columns, rejected),
            inexact=tuple(
                name for name, c, parser in columns if name in with_strays or not writes_back(c, parser)
            ),
        )


def _describe(counts: CellCounts, parser: Parser) -> dict[str, Any]:
    marks = (
        {} if isinstance(parser, TextParser) else {"withheld": counts.marks, "footnotes": counts.footnotes}
    )
    return {"type": str(parser.type), **parser.describe(), **{k: dict(v) for k, v in marks.items() if v}}


def _rejects(
    batch: TextBatch,
    columns: dict[str, Cells],
    typed: dict[str, pa.Array],
    parsers: dict[str, Parser],
    first_row: int,
) -> tuple[list[pa.Table], list[str]]:
    """Return what a batch must quarantine, and the columns whose stray text costs a row of data."""
    rejects, strays = [], {}
    if batch.bad_rows:
        reasons, texts = zip(*batch.bad_rows.values(), strict=True)
        rejects.append(pa.table([[first_row + at for at in batch.bad_rows], reasons, texts], schema=REJECTS))
    parsed = {name: parser for name, parser in parsers.items() if not isinstance(parser, TextParser)}
    for name, parser in parsed.items():
        cells = columns[name]
        if typed[name].null_count == cells.text.null_count:
            continue
        stated = ~(cells.like(MISSING) | cells.like(WITHHELD))
        if len(at := np.flatnonzero(as_mask(typed[name].is_null()) & stated[cells.codes] & batch.good())):
            why = [f"{name} {reason}" for reason in parser.reasons(cells, at)]
            rejects.append(pa.table([first_row + at, why, cells.written.take(at)], schema=REJECTS))
            strays[name] = at
    if not strays:
        return rejects, []
    # A row with several strays and no value, such as a row of units, is no data.
    is_data = np.bincount(np.concatenate(list(strays.values())), minlength=batch.cells.num_rows) < 2
    for name in parsed:
        is_data |= as_mask(typed[name].is_valid())
    return rejects, [name for name, at in strays.items() if is_data[at].any()]
