"""Decide which partitions a run must clean, by comparing the source with the ledger."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.context import RunContext
from farout.errors import InputError
from farout.incremental.digests import Digests, digest
from farout.incremental.keys import among
from farout.incremental.source_partitions import SourcePartitions
from farout.incremental.streams import Stream, stored_streams
from farout.store.column_types import common_schema, conform
from farout.store.history import folder_of
from farout.store.ledger import WHOLE, Ledger, Version
from farout.store.partitions import NULL, in_order, select
from farout.store.record import Entry, Record


@dataclass(frozen=True)
class Comparison:
    run: RunContext
    record: Record
    ledger: Ledger
    source: SourcePartitions
    digests: Digests

    @property
    def merges(self) -> bool:
        return self.run.job.table.incremental.merges

    @property
    def is_recut(self) -> bool:
        """Whether `partition_by` has changed since the accepted partitions were cleaned."""
        return bool(self.ledger.accepted and self.source.labels) and self.ledger.by != self.source.by.recorded

    @cached_property
    def in_source(self) -> set[str]:
        return set(self.source.labels)

    @cached_property
    def accepted(self) -> dict[str, Version]:
        """The accepted versions that are cut as the source is, and whose folder is there. So with `held`."""
        return self._usable(self.ledger.accepted)

    @cached_property
    def held(self) -> dict[str, Version]:
        return self._usable(self.ledger.held)

    @cached_property
    def rolled_back(self) -> dict[str, Version]:
        """The versions that a rollback has put in the target in place of the accepted ones."""
        suppliers = self.ledger.wanted.suppliers if self.ledger.rolled_back and self.ledger.wanted else {}
        labels = [label for label in self.ledger.rolled_back if label in suppliers]
        return self._usable({label: Version(label, self.ledger.runs[suppliers[label]]) for label in labels})

    @property
    def vanished(self) -> list[str]:
        """The accepted partitions that a source which should have them all has not."""
        return [] if self.merges else in_order(self.accepted.keys() - self.in_source)

    def digest(self, label: str, totals: list[int]) -> str:
        """Return the digest of all that decides a partition's cleaned rows, apart from the baseline."""
        marks = self.source.repeats.marks
        totals = [*totals, marks[label]] if label in marks else totals
        return digest(self.digests.cleaning, totals, [entry["hash"] for entry in self.reviews(label)])[:16]

    def reviews(self, label: str) -> list[Entry]:
        return self.ledger.reviews.get(None if label == WHOLE else label, [])

    def due(self) -> set[str]:
        """Return the partitions to clean, as far as that is known before their rows' keys are looked up."""
        options, latest = self.run.options, self.accepted | self.held
        labels = in_order({*self.in_source, *latest})
        if options.partition and self.is_recut:
            raise InputError("`partition_by` has changed, so every row is due. Run once without --partition.")
        asked = select(labels, options.partition) if options.partition else labels
        due = {label for label in asked if self._is_outdated(label, latest.get(label))}
        if self.merges:
            due |= self._with_new_rows({*asked} - due, latest)
        if options.force:
            due.update(asked if self.merges or options.partition else self.in_source)
        # A partition that waits only for others is free to go once their holds have ended.
        blocked = self.ledger.linked(label for label, each in self.held.items() if not each.waits)
        due.update(label for label in asked if label in self.held and label not in blocked)
        if due:
            due.update(label for label in asked if label in self.held and self.held[label].hold.get("retry"))
            due |= self._unsettled(asked, due)
        return self.with_linked({*labels} if due and self.is_recut else due)

    def with_linked(self, labels: Collection[str]) -> set[str]:
        """Add the held partitions that must be accepted together with these."""
        return {*labels, *self.ledger.linked(label for label in labels if label in self.held)}

    def stored(self, versions: Collection[Version], *, checked: bool = False) -> list[Stream]:
        return stored_streams(self.record, versions, checked=checked)

    def _unsettled(self, asked: Sequence[str], due: set[str]) -> set[str]:
        """Return the partitions whose treated ends of series get their later neighbours in this run."""
        last = max((at for at, label in enumerate(asked) if label in due and label != NULL), default=0)
        labels = self.accepted.keys() & asked[:last]
        unsettled = {label for label in labels if self.accepted[label].contents.get("unsettled")}
        return unsettled and unsettled - {*self.held, *self.ledger.rolled_back}

    def _is_outdated(self, label: str, version: Version | None) -> bool:
        if version is None:
            return True
        if label in self.held and (
            version.entry.get("settings") != self.digests.settings or self.ledger.predates_rollback(version)
        ):
            return True
        if label in self.in_source or self.merges:
            if self.run.job.table.publish and self.ledger.is_ungated(label):
                return True
            if not self.merges:
                return version.digest != self.digest(label, self.source.totals[label])
            if version.entry.get("cleaning") != self.digests.cleaning:
                return True
        seen = sum(entry["number"] < version.entry["number"] for entry in self.reviews(label))
        return len(self.reviews(label)) != int(version.contents.get("reviews", seen))

    def _with_new_rows(self, labels: set[str], latest: dict[str, Version]) -> set[str]:
        """Return those of the partitions in which the source has a row that the latest version lacks."""
        totals, surveyor = self.source.totals, self.source.surveyor
        differing = {label for label in labels & self.in_source if totals[label] != latest[label].totals}
        if not differing:
            return set()
        old, new = self.stored([latest[label] for label in differing]), self.source.streams(differing)
        schema = common_schema([stream.schema for stream in (*new, *old)])
        hashes = [surveyor.hashes(conform(table, schema)) for stream in old for table in stream.tables()]
        known, found = np.sort(np.concatenate([np.empty(0, np.uint64), *hashes])), set[str]()
        for table in (table for stream in new for table in stream.tables()):
            unknown = ~among(surveyor.hashes(conform(table, schema)), known)
            found.update(surveyor.by.labels(table).filter(unknown).cast("string").unique().to_pylist())
        return found

    def _usable(self, versions: dict[str, Version]) -> dict[str, Version]:
        by = self.source.by.recorded
        entries = {version.run_id: version.entry for version in versions.values() if version.by == by}
        present = {run_id for run_id, entry in entries.items() if folder_of(self.record, entry).is_dir()}
        return {label: version for label, version in versions.items() if version.run_id in present}
