"""A weighted sample of rows that keeps the rare huge values which a uniform one would miss.

All rows are sampled evenly. Rows that are flagged or far out get a second chance by priority sampling
(Duffield, Lund and Thorup, 2007): the larger a row's value, the surer its place.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.flag import Findings
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece, decoded
from farout.engine.workspace import PerPiece
from farout.methods.batch import Batch
from farout.methods.flags import Flags
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.sampling import spread_rows, uniform

_FAR = 3
"""In standard deviations of the unflagged values."""


@dataclass(frozen=True)
class Sample:
    batch: Batch
    flags: dict[str, Flags]
    size: Floats
    """How far out each row is; 0 for an ordinary one."""
    priority: Floats
    even: Bools
    """Whether the even sample has the row."""

    @classmethod
    def concat(cls, parts: Sequence[Sample]) -> Sample:
        starts = np.cumsum([0, *(len(part.batch) for part in parts[:-1])])
        flags = {
            column: Flags.concat(
                [
                    replace(part.flags[column], position=part.flags[column].position + start)
                    for part, start in zip(parts, starts, strict=True)
                ]
            )
            for column in parts[0].flags
        }
        size, priority, even = (
            np.concatenate([getattr(p, n) for p in parts]) for n in ("size", "priority", "even")
        )
        return cls(Batch.concat([part.batch for part in parts]), flags, size, priority, even)

    def above(self, threshold: float) -> Sample:
        kept = self.even | (self.priority > threshold)
        positions = np.flatnonzero(kept)
        flags = {column: _among(own, kept, positions) for column, own in self.flags.items()}
        return Sample(
            self.batch.take(positions), flags, self.size[kept], self.priority[kept], self.even[kept]
        )


def draw(
    cleaned: Cleaned, columns: Sequence[str], scales: Mapping[str, tuple[float, float]], rows: int | None
) -> tuple[Sample, Floats]:
    """About `rows` rows by each way of sampling, or with None every row; and the rows that each stands for.

    `scales` has the mean and the standard deviation of the unflagged values in the columns to watch.
    """
    data = cleaned.data
    stride = 1.0 if rows is None else int(data.group_sizes.sum()) / rows
    pieces, wave = data.snapshot.pieces, max(4 * data.work.threads, len(data.snapshot.pieces) // 16)
    held: list[Sample] = []
    threshold = 0.0
    for first in range(0, len(pieces), wave):  # each wave raises the priority that the next must beat
        of_piece = partial(_of_piece, data, cleaned.findings, columns, scales, stride, threshold)
        sample = Sample.concat([*held, *data.work.map(of_piece, pieces[first : first + wave])])
        if rows is not None and len(sample.priority) > rows:
            threshold = max(threshold, float(np.partition(sample.priority, -rows - 1)[-rows - 1]))
            sample = sample.above(threshold)
        held = [sample]
    second_chance = np.minimum(sample.size / threshold, 1) if threshold else np.sign(sample.size)
    return sample, 1 / (1 - (1 - 1 / stride) * (1 - second_chance))


@np.errstate(all="ignore")
def _of_piece(
    data: Dataset,
    findings: PerPiece[Findings],
    columns: Sequence[str],
    scales: Mapping[str, tuple[float, float]],
    stride: float,
    threshold: float,
    piece: Piece,
) -> Sample:
    batch, found = data.batch(piece, columns), findings[piece.index].found
    values = {column: as_floats(batch.table[column]) for column in scales}
    far = np.zeros(piece.rows, bool)
    for column, (mean, sd) in scales.items():
        far |= values[column] > mean + _FAR * sd
        far |= values[column] < mean - _FAR * sd
        far[found[column].flags.position] = True
    remarkable = np.flatnonzero(far)
    size = np.ones(len(remarkable))
    for column, (mean, sd) in scales.items():
        distance = np.abs(values[column][remarkable] - mean) / sd
        if column in batch.hidden:
            distance[batch.hidden[column][remarkable]] = 0
        size = np.fmax(size, np.minimum(distance, 1e100))
    priority = size / (1 - uniform(remarkable + piece.first_row, data.seed))
    even = np.zeros(piece.rows, bool)
    even[spread_rows(piece.first_row, piece.rows, stride, data.seed)] = True
    kept = even.copy()
    kept[remarkable] |= priority > threshold
    if batch.valid is not None:
        kept &= batch.valid
    positions, stays = np.flatnonzero(kept), kept[remarkable]
    sizes, priorities = np.zeros((2, len(positions)))
    sizes[far[positions]], priorities[far[positions]] = size[stays], priority[stays]
    part = batch.take(positions)
    flags = {column: _among(found[column].flags, kept, positions) for column in scales}
    return Sample(
        replace(part, table=decoded(part.table, data.schema)), flags, sizes, priorities, even[positions]
    )


def _among(flags: Flags, kept: Bools, positions: Ints) -> Flags:
    own = flags.take(np.flatnonzero(kept[flags.position]))
    return replace(own, position=np.searchsorted(positions, own.position))
