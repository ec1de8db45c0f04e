"""Before `apply`: find the run's loads, so that its pass over the rows can sample them too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from farout.cleaning.decisions import Decisions
from farout.cleaning.flag import Findings
from farout.context import RunContext
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.engine.workspace import PerPiece
from farout.errors import InputError
from farout.methods.batch import Batch
from farout.monitor import storage
from farout.monitor.history import ENOUGH
from farout.monitor.loads import Layout, Split, is_dated, lay_out
from farout.monitor.sampling import Sample, draw
from farout.monitor.storage import Memory
from farout.pipeline.steps.extract import Extracted
from farout.reports.words import listing
from farout.schemas.sections.monitor import PERIODS_WITHIN, Monitor
from farout.store.ledger import Ledger
from farout.store.partitions import Partitioning


@dataclass(frozen=True)
class Loads:
    layout: Layout
    samples: PerPiece[Sample]
    """Filled by `sample_piece`."""
    memory: Memory
    ledger: Ledger


def find_loads(run: RunContext, extracted: Extracted, data: Dataset) -> Loads | None:
    """Return None if there is nothing to judge, or nothing to judge it by."""
    if not ((settings := run.job.table.monitor) and data.snapshot.rows):
        return None
    ledger, memory = extracted.ledger, Memory()
    if run.record:
        folder = run.record.output / run.job.name
        if extracted.scope.by.column:
            memory = storage.recall_partitions(folder, ledger, {*extracted.scope.due})
        else:
            memory = storage.recall_table(folder, ledger)
    split = _split(extracted.scope.by, settings, data, memory)
    if not (run.record or split.column):
        return None
    return Loads(lay_out(data, split, run.run_id, run.started), PerPiece(run.work), memory, ledger)


def sample_piece(
    data: Dataset,
    layout: Layout,
    findings: PerPiece[Findings],
    decisions: Mapping[str, Decisions],
    samples: PerPiece[Sample],
    piece: Piece,
    batch: Batch,
) -> None:
    found = findings[piece.index].found
    extreme = {name: own.flags.position[own.flags.extreme] for name, own in found.items()}
    corrected = {name: np.full(len(batch), np.nan) for name in decisions if name in found}
    for name, values in corrected.items():
        position, _, correction = decisions[name].within(piece)
        values[position] = correction
        extreme[name] = np.setdiff1d(extreme[name], position[~np.isnan(correction)])
    sample = draw(data, layout, piece, batch, extreme, corrected)
    samples.put(piece.index, sample, sample.nbytes)


def _split(by: Partitioning, settings: Monitor, data: Dataset, memory: Memory) -> Split:
    column = by.column or (None if settings.period == "run" else data.order_by)
    if not (column and is_dated(data.schema.field(column).type)):
        if by.column and settings.period:
            raise InputError("`monitor.period` cannot cut partitions that are not dates. Remove it.")
        if settings.period not in (None, "run"):
            raise InputError("`monitor.period` needs dates or times in `order_by`. Set that, or remove it.")
        return Split(by.column, partitioned=bool(by.column))
    split = Split(column, None, bool(by.column), (by.every or "day") if by.column else None)
    if split.every and settings.period not in (None, *PERIODS_WITHIN[split.every]):
        choices = listing(PERIODS_WITHIN[split.every])
        raise InputError(
            f"A load must lie within one partition. For `monitor.period`, choose from {choices}."
        )
    if settings.period and settings.period != "run":
        return replace(split, period=settings.period)
    # A period that was picked from the data stays, or a change of volume would discard the history.
    settled = memory.split and replace(memory.split, period=None) == split and len(memory.loads) >= ENOUGH
    return memory.split if memory.split and settled else split
