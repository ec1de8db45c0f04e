"""Which rows of the source a run cleans: all of them, or some partitions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from farout.context import RunContext
from farout.engine.snapshot import Snapshot
from farout.engine.subsets import Chooser, subset
from farout.incremental.moved import moved_partitions
from farout.incremental.partitioning import Partitions
from farout.reports.words import listing
from farout.schemas.manifest import ScopeSummary
from farout.store.partitions import in_order


@dataclass(frozen=True)
class Scope:
    source: Snapshot
    """The whole source."""
    snapshot: Snapshot
    """The rows to clean."""
    partitions: Partitions | None = None
    """All partitions of the source. None if the table has no `partition_by`."""
    due: Sequence[str] = ()
    """The partitions in `snapshot`."""
    moved: Sequence[str] = ()
    """The partitions that are gone because all their rows are now in others."""

    @classmethod
    def whole(cls, source: Snapshot) -> Scope:
        return cls(source, source)

    @classmethod
    def of_partitions(cls, run: RunContext, partitions: Partitions, due: Sequence[str]) -> Scope:
        source = snapshot = partitions.whole
        # Many small files are quicker to clean once they are joined.
        if len(due) < len(partitions.digests) or len(source.pieces) > max(16, source.rows // 20_000):
            choose = partial(partitions.within, {*due})
            snapshot = subset(source, run.work, choose)
            if partitions.repeats.marks:
                chosen = ((piece, choose(piece)) for piece in source.pieces)
                origin = [
                    piece.first_row + np.flatnonzero(rows) for piece, rows in chosen if rows is not None
                ]
                snapshot = partitions.repeats.rejecting(snapshot, np.concatenate(origin), run.work)
        moved = moved_partitions(run, snapshot, partitions, due)
        return cls(source, snapshot, partitions, due, in_order(moved))

    @property
    def others(self) -> set[str]:
        """The partitions of the source that the run does not clean."""
        return self.partitions.digests.keys() - self.due if self.partitions else set()

    def chooser(self, labels: Sequence[str] | set[str]) -> Chooser:
        """Return a function that picks the source's rows in these partitions."""
        assert self.partitions
        return partial(self.partitions.within, {*labels})

    @property
    def vanished(self) -> list[str]:
        """The partitions that have left the source, and whose cleaned rows are kept."""
        return (
            [label for label in self.partitions.vanished if label not in self.moved]
            if self.partitions
            else []
        )

    @property
    def summary(self) -> ScopeSummary:
        if self.partitions is None:
            return {"partitions": None}
        return {"partitions": list(self.due), "partition_by": self.partitions.by, "vanished": self.vanished}

    @property
    def notices(self) -> list[str]:
        removed = f"Removed, as all its rows have moved to others: partition {listing(self.moved)}."
        return [*([removed] if self.moved else []), *vanished_notices(self.vanished)]


def vanished_notices(labels: Sequence[str]) -> list[str]:
    if not labels:
        return []
    return [f"No longer in the source: partition {listing(labels)}. What was cleaned of it is kept."]
