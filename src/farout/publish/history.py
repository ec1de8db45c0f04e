"""What the record says was published, and what should be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from farout.store.record import Entry

KINDS = ("run", "publish", "rollback", "prune")
"""The entries that bear on publishing."""


@dataclass(frozen=True)
class Publication:
    """One state of a target. It goes by the id of its newest run."""

    run_id: str
    partition_by: dict[str, Any] | None = None
    partitions: dict[str, str] | None = None
    """The run that supplies each partition. None where one run supplies the whole table."""

    @classmethod
    def of(cls, entry: Entry) -> Publication:
        return cls(entry["run_id"], entry["partition_by"], entry["partitions"])

    @property
    def runs(self) -> set[str]:
        return {self.run_id, *(self.partitions or {}).values()}

    def changed_since(self, older: Publication) -> list[str] | None:
        """The partitions that were added, removed or replaced, or None where the whole table was."""
        if self.partitions is None or older.partitions is None or self.partition_by != older.partition_by:
            return None
        return sorted({label for label, _ in self.partitions.items() ^ older.partitions.items()})


@dataclass(frozen=True)
class History:
    entries: Sequence[Entry]
    """One table's, oldest first."""

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["kind"] in kinds]

    @property
    def standing(self) -> list[Publication]:
        """The publications that no rollback has undone. The last is the current one."""
        stack: list[Publication] = []
        for entry in self.of_kind("publish", "rollback"):
            if entry["kind"] == "rollback":
                del stack[[each.run_id for each in stack].index(entry["run_id"]) :]
            stack.append(Publication.of(entry))
        return stack

    @property
    def current(self) -> Publication | None:
        return next(map(Publication.of, reversed(self.of_kind("publish", "rollback"))), None)

    @property
    def pending(self) -> list[Entry]:
        """The passed runs that came after the last one to be published."""
        published = {entry["run_id"] for entry in self.of_kind("publish")}
        pruned = {run_id for entry in self.of_kind("prune") for run_id in entry["runs"]}
        waiting: list[Entry] = []
        for entry in self.of_kind("run", "rollback"):
            if entry["kind"] == "rollback" or entry["run_id"] in published:
                waiting.clear()
            elif entry["status"] == "passed" and entry["run_id"] not in pruned:
                waiting.append(entry)
        return waiting

    def wanted(self, up_to: str | None = None) -> Publication | None:
        """The current publication with the pending runs laid over it, as far as the run `up_to`."""
        state = self.current
        for entry in self.pending:
            run_id, by = str(entry["run_id"]), entry.get("partition_by")
            earlier = (state.partitions or {}) if state and state.partition_by == by else {}
            earlier = {label: run for label, run in earlier.items() if label not in entry.get("moved", ())}
            state = Publication(
                run_id, by, earlier | dict.fromkeys(entry["partitions"], run_id) if by else None
            )
            if run_id == up_to:
                break
        return state

    def find(self, run_id: str | None) -> Publication | None:
        return next((Publication.of(e) for e in self.of_kind("publish") if e["run_id"] == run_id), None)


def needed_runs(entries: Iterable[Entry]) -> set[str]:
    """The runs of one table that are published, are about to be, or that a rollback would publish."""
    history = History(list(entries))
    if not (standing := history.standing):
        return set()
    return {run for each in (*standing[-2:], history.wanted()) if each for run in each.runs}
