"""Which rows a run cleans: the whole source, or some partitions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from farout.engine.snapshot import Snapshot
from farout.incremental.due import Comparison
from farout.incremental.keys import Departures
from farout.incremental.streams import Stream
from farout.reports.words import listing
from farout.schemas.manifest import RecordedPartitioning, ScopeSummary
from farout.schemas.record import PartitionContents
from farout.store.partitions import Partitioning, in_order


@dataclass(frozen=True)
class Scope:
    source: Snapshot
    """What was read of the source."""
    snapshot: Snapshot
    """The rows to clean."""
    partitions: Comparison | None = None
    """The source's partitions and the ledger's. None if the table is cleaned whole each time."""
    contents: dict[str, PartitionContents] = field(default_factory=dict)
    """Of each partition in `snapshot`, in order. One that is to be removed has no rows."""
    departures: Departures = field(default_factory=Departures)

    @classmethod
    def whole(cls, source: Snapshot) -> Scope:
        return cls(source, source)

    @property
    def by(self) -> Partitioning:
        return self.partitions.source.by if self.partitions else Partitioning()

    @property
    def due(self) -> Sequence[str]:
        return list(self.contents)

    @property
    def unchanged(self) -> set[str]:
        """The run's partitions whose rows are those of their accepted version."""
        accepted = self.partitions.accepted if self.partitions else {}
        return {
            label
            for label, now in self.contents.items()
            if label in accepted and accepted[label].contents.get("checksum") == now["checksum"]
        }

    @property
    def vanished(self) -> list[str]:
        """The partitions that have left the source, and whose cleaned rows are kept."""
        labels = self.partitions.vanished if self.partitions else []
        return [label for label in labels if label not in self.contents or self.contents[label]["rows"]]

    def accepted_rows(self, labels: Collection[str] | None = None) -> list[Stream]:
        """Return the rows of these accepted partitions, by default of those outside the run."""
        if self.partitions is None:
            return []
        accepted = self.partitions.accepted
        labels = accepted.keys() - self.contents.keys() if labels is None else labels
        return self.partitions.stored([accepted[label] for label in labels])

    def uncleaned_rows(self) -> list[Stream]:
        """Return the source's partitions that no run has cleaned, and that this narrowed one leaves out."""
        if self.partitions is None:
            return []
        known = {*self.partitions.accepted, *self.partitions.held, *self.contents}
        labels = self.partitions.in_source - known
        return self.partitions.source.streams(labels) if labels else []

    @property
    def notices(self) -> list[str]:
        """Say which rows leave the table or change partitions, and which partitions have left the source."""
        left, notices = self.departures, []
        for counts, what in (
            (left.lost, "are no longer in the source"),
            (left.moved, "have moved to others"),
        ):
            if counts and self.by.column:
                parts = [f"{label} ({counts[label]:,})" for label in in_order(counts)]
                notices.append(f"Rows of these partitions {what}: {listing(parts)}.")
        if vanished := self.vanished:
            notices.append(
                f"No longer in the source: partition {listing(vanished)}. What was cleaned of it is kept."
            )
        return notices

    @property
    def summary(self) -> ScopeSummary:
        if self.by.column is None:
            return {"partitions": None}
        by: RecordedPartitioning = {"column": self.by.column, "every": self.by.every}
        others = len(self.partitions.accepted.keys() - self.due - {*self.vanished}) if self.partitions else 0
        return {"partitions": list(self.due), "partition_by": by, "vanished": self.vanished, "others": others}
