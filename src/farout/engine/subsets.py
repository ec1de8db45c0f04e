"""Snapshots of some of a snapshot's rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from farout.engine.snapshot import Piece, Snapshot, decoded
from farout.engine.workspace import Workspace
from farout.stats.arrays import Bools

Chooser = Callable[[Piece], Bools | None]
"""Which rows of a piece to take. None takes none, without reading it."""


def subset(whole: Snapshot, work: Workspace, *choosers: Chooser) -> Snapshot:
    """Copy the first chooser's rows in their order, then the next one's. They are numbered from 1."""
    return work.run_on_worker(_subset, whole, work, *choosers)


def _subset(whole: Snapshot, work: Workspace, *choosers: Chooser) -> Snapshot:
    rejects: list[pa.Table] = []

    def batches() -> Iterator[pa.RecordBatch]:
        taken = 0
        for choose in choosers:
            for piece in whole.pieces:
                if (chosen := choose(piece)) is None or not chosen.any():
                    continue
                if whole.rejects is not None:
                    rejects.append(_renumbered(whole, piece, chosen, taken))
                table = whole.read(piece)
                table = decoded(table if chosen.all() else table.filter(chosen), whole.schema)
                taken += table.num_rows
                yield from pa.Table.from_arrays(table.columns, schema=whole.schema).to_batches()

    part = Snapshot.write(whole.schema, batches(), work.scratch)
    kept = pa.concat_tables(rejects) if rejects else None
    return replace(part, rejects=kept, fingerprint=whole.fingerprint, details=whole.details)


def _renumbered(whole: Snapshot, piece: Piece, chosen: Bools, before: int) -> pa.Table:
    """Return the rejects of a piece's chosen rows, by their numbers in the subset."""
    position, rejects = whole.rejects_in(piece)
    rejects = rejects.set_column(0, rejects.field(0), [before + chosen.cumsum()[position]])
    return rejects.filter(chosen[position])
