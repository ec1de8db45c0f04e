"""A table's state, as its record gives it: which partitions are accepted, held and published.

A run cleans whole partitions, and so makes a new version of each. A version that passes its gates, or is
approved, is accepted. A publication names the run that supplies each partition of the target. A table with
no `partition_by` has the one partition `WHOLE`.

This module imports no table library, so that commands which only read the record start quickly.
"""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from farout.store.record import Entry, Record

WHOLE = "(all)"
WAITS = "linked"
"""In place of a gate's name: the partition passed, and waits for one that it shares rows with."""
By = dict[str, Any] | None
"""A `partition_by` as the record holds it."""
Changes = dict[str, str | None]
"""For each partition that changes, the run that now supplies it, or None if it is removed."""


@dataclass(frozen=True, slots=True)
class Version:
    """One partition, as one run cleaned it."""

    label: str
    entry: Entry
    """The run's entry in the record."""
    approved: tuple[str, ...] = ()
    """The gates that it failed, if it was approved."""

    @property
    def run_id(self) -> str:
        return str(self.entry["run_id"])

    @property
    def by(self) -> By:
        return self.entry.get("partition_by")

    @property
    def digest(self) -> str | None:
        """The digest of its rows, its reviews and the cleaning settings."""
        digest: str | None = self.entry.get("partitions", {}).get(self.label)
        return digest

    @property
    def contents(self) -> dict[str, Any]:
        """Its `PartitionContents`. Release 0.4 did not record them."""
        if "partitions" not in self.entry:
            rows, checksum = self.entry["rows"], self.entry["fingerprint"]
            return {"rows": rows["source"], "treated": rows["treated"], "checksum": checksum}
        return dict(self.entry.get("contents", {}).get(self.label, {}))

    @property
    def rows(self) -> int | None:
        return self.contents.get("rows")

    @property
    def totals(self) -> list[int] | None:
        """The count of its rows and the sum of their hashes, where they are known."""
        contents = self.entry.get("contents", {}).get(self.label)
        return [contents["rows"], int(contents["checksum"], 16)] if contents else None

    @property
    def waits(self) -> bool:
        return self.gates == [WAITS]

    @property
    def hold(self) -> dict[str, Any]:
        """Why its run held it: a `Hold`. Empty if it was not held."""
        if "held" in self.entry:
            return dict(self.entry["held"].get(self.label, {}))
        if self.entry["status"] != "blocked":
            return {}
        gates = self.entry["failed_gates"]
        return {"gates": gates, "reasons": [f"It failed {', '.join(gates)}."]}

    @property
    def gates(self) -> list[str]:
        return list(self.hold.get("gates", ()))

    @property
    def reasons(self) -> list[str]:
        return list(self.hold.get("reasons", ()))


@dataclass(frozen=True)
class Publication:
    """One state of a target."""

    run_id: str
    """The run that led to it."""
    by: By
    suppliers: Mapping[str, str]
    """The run that supplies each partition."""

    @property
    def runs(self) -> set[str]:
        return {self.run_id, *self.suppliers.values()}

    @property
    def state(self) -> str | None:
        """A digest of the partitions. One run can lead to several publications, through approvals."""
        text = json.dumps([self.by, sorted(self.suppliers.items())])
        return hashlib.sha256(text.encode()).hexdigest()[:12] if self.by else None

    def changes_from(self, older: Publication) -> Changes:
        labels = {label for label, _ in self.suppliers.items() ^ older.suppliers.items()}
        return {label: self.suppliers.get(label) for label in sorted(labels)}


@dataclass
class Ledger:
    """Get one from `read_ledger`."""

    runs: dict[str, Entry] = field(default_factory=dict)
    """The entries of the runs that made a folder, by id, oldest first."""
    accepted: dict[str, Version] = field(default_factory=dict)
    held: dict[str, Version] = field(default_factory=dict)
    approvals: set[tuple[str, str]] = field(default_factory=set)
    """The run and the partition of each approval."""
    aged_out: set[str] = field(default_factory=set)
    """The partitions that a run has found gone from the source, and has kept."""
    reviews: dict[str | None, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    """The review entries that concern each partition. None stands for those made with no partitions."""
    review_count: int = 0
    last_publish: Entry | None = None
    """The entry of the last publish, rollback or repair."""
    _last_accepted: Entry | None = None
    _number: int = 0
    _last_rollback: int = 0
    _pending: Changes = field(default_factory=dict)
    _suppliers: dict[str, str] = field(default_factory=dict)
    _steps: list[tuple[str, By, Changes]] = field(default_factory=list)
    """The publications that no rollback has undone, each with the changes that undo it."""

    @property
    def by(self) -> By:
        """How the accepted partitions are cut."""
        return self._last_accepted.get("partition_by") if self._last_accepted else None

    @property
    def latest(self) -> dict[str, Version]:
        """The newest version of each partition, held or accepted."""
        return self.accepted | {label: held for label, held in self.held.items() if held.by == self.by}

    @property
    def latest_runs(self) -> dict[str, frozenset[str]]:
        """The runs that have the newest version of any partition, held or not, with those. Newest first."""
        recut = any(version.by != self.by for version in self.held.values())
        labels = defaultdict[str, set[str]](set)
        for label, version in (self.held if recut else self.latest).items():
            labels[version.run_id].add(label)
        return {run_id: frozenset(labels[run_id]) for run_id in reversed(self.runs) if run_id in labels}

    @property
    def current(self) -> Publication | None:
        """What the target should hold now."""
        return next(self.publications(), None)

    @property
    def wanted(self) -> Publication | None:
        """What the target should hold once all that has been accepted is published."""
        current = self.current
        if not (self._pending and self._last_accepted):
            return current
        if current and current.by == self.by:
            suppliers = dict(current.suppliers)
            _apply(self._pending, suppliers)
        else:
            suppliers = {label: version.run_id for label, version in self.accepted.items()}
        return Publication(self._last_accepted["run_id"], self.by, suppliers)

    @property
    def rolled_back(self) -> list[str]:
        """The partitions that a rollback keeps from their accepted version."""
        if (wanted := self.wanted) is None:
            return []
        accepted = {label: version.run_id for label, version in self.accepted.items()}
        return list(Publication("", self.by, accepted).changes_from(wanted))

    @property
    def published_runs(self) -> list[str]:
        """The run of each of `publications`."""
        return [run_id for run_id, _, _ in reversed(self._steps)]

    @property
    def needed_runs(self) -> set[str]:
        """The runs that are published, are about to be, or that one rollback would publish."""
        needed = (*islice(self.publications(), 2), self.wanted) if self._steps else ()
        return {run_id for publication in needed if publication for run_id in publication.runs}

    @property
    def is_held_as_one(self) -> bool:
        """Whether several partitions are held, all by one run for one reason, such as a new schema."""
        return len(self.held) > 1 and len({(v.run_id, *v.reasons) for v in self.held.values()}) == 1

    def linked(self, labels: Iterable[str]) -> set[str]:
        """Return the held ones of these partitions, and any that can only be accepted together with them."""
        links = {label: (v.run_id, v.hold.get("link", label)) for label, v in self.held.items()}
        wanted = {links[label] for label in labels if label in links}
        return {label for label, link in links.items() if link in wanted}

    def predates_rollback(self, version: Version) -> bool:
        """Return whether a held partition was compared with rows that a rollback has since replaced."""
        return bool(version.by) and version.entry["number"] < self._last_rollback

    def is_undone(self, run_id: str) -> bool:
        """Return whether a rollback has gone back to before a run, and nothing has been published since."""
        return self.runs[run_id]["number"] < self._last_rollback and self._steps[-1][0] < run_id

    def holds_nothing(self, entry: Entry) -> bool:
        """Return whether all of a run's partitions passed, or were approved."""
        held = entry.get("held", entry.get("partitions") or [WHOLE]) if entry["status"] == "blocked" else ()
        return all((entry["run_id"], label) in self.approvals for label in held)

    def is_ungated(self, label: str) -> bool:
        """Return whether a partition was accepted before there was a target, and so without its gates."""
        return not self._steps and label in self.accepted and not self.accepted[label].entry.get("publishes")

    def publications(self) -> Iterator[Publication]:
        """Yield the current publication, and then each one that a further rollback would bring back."""
        suppliers = dict(self._suppliers)
        for run_id, by, undo in reversed(self._steps):
            yield Publication(run_id, by, dict(suppliers))
            _apply(undo, suppliers)

    def catch_up(self, record: Record, table: str) -> Ledger:
        """Add the entries that the record has gained since the last one that was added."""
        for entry in record.stream(table, skipped=False, after=self._number):
            self.add(entry)
        return self

    def add(self, entry: Entry) -> None:
        """Take the record's next entry into account."""
        self._number = entry["number"]
        match entry["kind"]:
            case "run" if "manifest" in entry:
                self._add_run(entry)
            case "approval":
                for label in entry["partitions"]:
                    held = self.held.pop(label)
                    self.approvals.add((held.run_id, label))
                    self._accept(Version(label, held.entry, tuple(held.gates)))
            case "withdrawal":
                for label in entry["partitions"]:
                    del self.held[label]
            case "review":
                self.review_count += len(entry["reviews"])
                for label in {review.get("partition") for review in entry["reviews"]}:
                    self.reviews[label].append(entry)
            case "publish" | "rollback":
                self._add_publication(entry)
            case "repair":
                self.last_publish = entry

    def _add_run(self, entry: Entry) -> None:
        self.runs[entry["run_id"]] = entry
        if any(held.by != entry.get("partition_by") for held in self.held.values()):
            self.held.clear()
        for label in entry.get("partitions", [WHOLE]):
            version = Version(label, entry, tuple(entry.get("approved", {}).get(label, ())))
            self.held.pop(label, None)
            self.aged_out.discard(label)
            if version.hold:
                self.held[label] = version
                if entry.get("publishes") and self.is_ungated(label):
                    del self.accepted[label], self._pending[label]
            else:
                self._accept(version)
        self.aged_out.update(entry.get("aged_out", ()))
        if entry["status"] == "passed":
            for label in entry.get("moved", ()):  # how release 0.4 removed a partition
                self._remove(label)

    def _accept(self, version: Version) -> None:
        if version.by != self.by:
            self.accepted, self._pending, self.aged_out = {}, {}, set()
        self._last_accepted = version.entry
        if version.rows == 0 and version.label != WHOLE:
            self._remove(version.label)
        else:
            self.accepted[version.label], self._pending[version.label] = version, version.run_id

    def _remove(self, label: str) -> None:
        self.accepted.pop(label, None)
        self._pending[label] = None

    def _add_publication(self, entry: Entry) -> None:
        """A publish lists its `changes`. A first one, a rollback and release 0.4 list all `partitions`."""
        if entry["kind"] == "rollback":
            self._last_rollback = entry["number"]
            kept = entry.get("position", [run_id for run_id, _, _ in self._steps].index(entry["run_id"]))
            while len(self._steps) > kept:
                _apply(self._steps.pop()[2], self._suppliers)
        if (changes := entry.get("changes")) is None:
            listed = entry["partitions"] if entry["partition_by"] else {WHOLE: entry["run_id"]}
            changes = Publication("", None, listed).changes_from(Publication("", None, self._suppliers))
        undo = {label: self._suppliers.get(label) for label in changes}
        _apply(changes, self._suppliers)
        self._steps.append((entry["run_id"], entry["partition_by"], undo))
        self._pending, self.last_publish = {}, entry


def _apply(changes: Changes, suppliers: dict[str, str]) -> None:
    for label, run_id in changes.items():
        if run_id is None:
            suppliers.pop(label, None)
        else:
            suppliers[label] = run_id


def count_rows(versions: Iterable[Version]) -> int:
    """Count the versions' rows. Release 0.4 recorded only each run's, so those are shared out evenly."""
    return sum(
        v.rows or v.entry["rows"]["source"] // len(v.entry.get("partitions", [WHOLE])) for v in versions
    )


def read_ledger(record: Record, table: str) -> Ledger:
    return Ledger().catch_up(record, table)
