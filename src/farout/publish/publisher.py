"""Bring a table's target into line with its record, forwards or backwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from farout.engine.workspace import default_memory_limit
from farout.errors import InputError
from farout.publish.content import Content
from farout.publish.history import KINDS, History, Publication
from farout.publish.registry import target_of
from farout.publish.runs_table import runs_delivery
from farout.schemas.config import Job
from farout.store.record import Entry, Record
from farout.store.staging import Stage, locked


class Publisher:
    """Get one from `publishing`, while the table is `locked`."""

    def __init__(self, job: Job, record: Record) -> None:
        self.job, self.record, self.target = job, record, target_of(job)
        self.history = History(record.entries(job.name, *KINDS))

    def is_current(self) -> bool:
        """Whether every passed run has been published, and the target still holds the last publication."""
        current = self.history.current
        if current is None or self.history.pending:
            return False
        return all(run_id == current.run_id for run_id in self.target.inspect())

    def publish(self, run_id: str, scratch: Path, memory: int, *, backfill: bool) -> None:
        """Publish the run that was just committed, and any partitions that earlier ones left unpublished.

        A `backfill` is a run of chosen partitions, which cannot stand in for the whole table.
        """
        if (held := self._catch_up()) == run_id:  # a retry, after a switch whose answer was lost
            return
        wanted, known = self.history.wanted(), self.history.find(held)
        assert wanted and wanted.run_id == run_id
        if backfill and held and (known is None or known.partition_by != wanted.partition_by):
            raise InputError(
                f"{self.target.label()} holds run {held}, whose partitions are not on record here, so they "
                "cannot be replaced one by one. Run once without --partition."
            )
        self._switch("publish", wanted, {run_id}, scratch, memory)

    def roll_back(self, to: str | None, scratch: Path, memory: int) -> Entry:
        self._catch_up()
        name, standing = self.job.name, self.history.standing
        earlier = {each.run_id: each for each in reversed(standing[:-1])}
        if not earlier:
            state = "has no earlier publish to go back to" if standing else "has not been published yet"
            raise InputError(f"The table {name!r} {state}. `farout run --force` publishes a new run.")
        if to is not None and to not in earlier:
            recent = ", ".join(list(earlier)[:5])
            raise InputError(f"{to!r} is not an earlier published run of {name!r}. The latest are: {recent}.")
        return self._switch("rollback", earlier[to] if to else standing[-2], set(), scratch, memory)

    def _catch_up(self) -> str | None:
        """The run that the target holds. If its process died right after the switch, it is recorded now."""
        held = self.target.inspect()[0]
        if any(entry["run_id"] == held for entry in self.history.pending):
            done = self.history.wanted(up_to=held)
            assert done
            entry = self.record.append("publish", self.job.name, **self._fields(done), recorded_late=True)
            self.history = History([*self.history.entries, entry])
        return held

    def _switch(self, kind: str, to: Publication, trusted: set[str], scratch: Path, memory: int) -> Entry:
        fields = self._fields(to)
        content = Content(self.record.output / self.job.name, self.history, to, trusted)
        after = History(
            [*self.history.entries, {"kind": kind, "time": datetime.now(UTC).isoformat()} | fields]
        )
        deliveries = [
            runs_delivery(after) if suffix == "_runs" else content.delivery(suffix)
            for suffix in self.target.suffixes
        ]
        replace(self.target, access=content.access()).deliver(to.run_id, deliveries, scratch, memory)
        return self.record.append(kind, self.job.name, **fields)

    def _fields(self, publication: Publication) -> dict[str, Any]:
        current = self.history.current
        return {"target": self.target.label(), "replaces": current and current.run_id} | asdict(publication)


@contextmanager
def publishing(job: Job, record: Record) -> Iterator[Publisher]:
    """The table's own lock is not enough: a Dask worker may outlive the process that holds it."""
    with record.lock(f".publish-{job.name}"):
        yield Publisher(job, record)


def roll_back(job: Job, to: str | None = None) -> Entry:
    """Go back to the publication before the current one, or to that of the run `to`."""
    assert job.output
    target_of(job)  # refuses a table that is not published, before anything is created
    with locked(job.output, job.name) as record:
        scratch = Stage(record, job.name, "rollback").root
        scratch.mkdir(parents=True)
        with publishing(job, record) as publisher:
            return publisher.roll_back(to, scratch, default_memory_limit())
