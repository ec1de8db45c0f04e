"""A weighted sample of rows that keeps the rare huge values which a uniform one would miss.

All rows are sampled evenly. Rows that are flagged or far out get a second chance by priority sampling
(Duffield, Lund and Thorup, 2007): the larger a row's value, the likelier it is drawn.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.flag import Findings
from farout.engine.dataset import Dataset
from farout.engine.scans import Reader
from farout.engine.snapshot import Piece, decoded
from farout.engine.workspace import PerPiece
from farout.methods.batch import Batch
from farout.methods.flags import Flags
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.sampling import spread_rows, uniform

_FAR = 3
"""In standard deviations of the unflagged values."""
_GROWTH = 4
"""The pieces in the first round. A later round has this many for each piece that came before it."""


@dataclass(frozen=True)
class Sample:
    """The drawn rows, with their flags."""

    batch: Batch
    flags: dict[str, Flags]
    size: Floats
    """How far out each row is; 0 for an ordinary one."""
    priority: Floats
    even: Bools
    """Whether the even sample has the row."""

    @classmethod
    def concat(cls, samples: Sequence[Sample]) -> Sample:
        starts = np.cumsum([0, *(len(sample.batch) for sample in samples[:-1])])
        flags = {
            column: Flags.concat(
                [
                    replace(sample.flags[column], position=sample.flags[column].position + start)
                    for sample, start in zip(samples, starts, strict=True)
                ]
            )
            for column in samples[0].flags
        }
        size, priority, even = (
            np.concatenate([getattr(s, n) for s in samples]) for n in ("size", "priority", "even")
        )
        return cls(Batch.concat([sample.batch for sample in samples]), flags, size, priority, even)

    def above(self, threshold: float) -> Sample:
        """Keep the even sample, and the rows whose priority is above `threshold`."""
        kept = self.even | (self.priority > threshold)
        positions = np.flatnonzero(kept)
        flags = {column: _among(found, kept, positions) for column, found in self.flags.items()}
        return Sample(
            self.batch.take(positions), flags, self.size[kept], self.priority[kept], self.even[kept]
        )


class Sampler:
    """Draws about `rows` rows in each way, or every row if that is None, as a `Consumer` of a scan.

    `scales` has the mean and the standard deviation of the unflagged values in the columns to watch.
    """

    def __init__(
        self,
        cleaned: Cleaned,
        columns: Sequence[str],
        scales: Mapping[str, tuple[float, float]],
        rows: int | None,
    ) -> None:
        self.columns, self.scales, self.rows = columns, scales, rows
        self.most_pieces = _GROWTH
        self._data, self._findings = cleaned.data, cleaned.findings
        self._stride = 1.0 if rows is None else int(cleaned.data.group_sizes.sum()) / rows
        self._threshold = 0.0
        self._held: list[Sample] = []

    def reader(self) -> Reader[Sample]:
        return partial(
            _sample_piece,
            self._data,
            self._findings,
            self.columns,
            self.scales,
            self._stride,
            self._threshold,
        )

    def add(self, summaries: list[Sample]) -> None:
        """Raise the threshold. Later pieces then yield fewer rows, so the next round can be longer."""
        sample, rows = Sample.concat([*self._held, *summaries]), self.rows
        if rows is not None and len(sample.priority) > rows:
            self._threshold = max(self._threshold, float(np.partition(sample.priority, -rows - 1)[-rows - 1]))
            sample = sample.above(self._threshold)
        self._held = [sample]
        self.most_pieces += _GROWTH * len(summaries)

    def result(self) -> tuple[Sample, Floats]:
        """Return the sample, and each row's weight."""
        sample, threshold = self._held[0], self._threshold
        second_chance = np.minimum(sample.size / threshold, 1) if threshold else np.sign(sample.size)
        return sample, 1 / (1 - (1 - 1 / self._stride) * (1 - second_chance))


@np.errstate(all="ignore")
def _sample_piece(
    data: Dataset,
    findings: PerPiece[Findings],
    columns: Sequence[str],
    scales: Mapping[str, tuple[float, float]],
    stride: float,
    threshold: float,
    piece: Piece,
    batch: Batch,
) -> Sample:
    values, found = {column: batch.floats(column) for column in scales}, findings[piece.index].found
    far = np.zeros(piece.rows, bool)
    for column, (mean, sd) in scales.items():
        far |= values[column] > mean + _FAR * sd
        far |= values[column] < mean - _FAR * sd
        far[found[column].flags.position] = True
    unusual = np.flatnonzero(far)
    size = np.ones(len(unusual))
    for column, (mean, sd) in scales.items():
        distance = np.abs(values[column][unusual] - mean) / sd
        if column in batch.hidden:
            distance[batch.hidden[column][unusual]] = 0
        size = np.fmax(size, np.minimum(distance, 1e100))
    priority = size / (1 - uniform(unusual + piece.first_row, data.seed))
    even = np.zeros(piece.rows, bool)
    even[spread_rows(piece.first_row, piece.rows, stride, data.seed)] = True
    kept = even.copy()
    kept[unusual] |= priority > threshold
    if batch.valid is not None:
        kept &= batch.valid
    positions, stays = np.flatnonzero(kept), kept[unusual]
    sizes, priorities = np.zeros((2, len(positions)))
    sizes[far[positions]], priorities[far[positions]] = size[stays], priority[stays]
    drawn = batch.select(columns).take(positions)
    flags = {column: _among(found[column].flags, kept, positions) for column in scales}
    return Sample(
        replace(drawn, table=decoded(drawn.table, data.schema)), flags, sizes, priorities, even[positions]
    )


def _among(flags: Flags, kept: Bools, positions: Ints) -> Flags:
    """Keep the flags of the `kept` rows, and renumber them by their place in `positions`."""
    flags = flags.take(np.flatnonzero(kept[flags.position]))
    return replace(flags, position=np.searchsorted(positions, flags.position))
