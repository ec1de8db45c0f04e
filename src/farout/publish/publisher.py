"""Make a table's target hold what its record says: publish, repair and roll back."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farout.engine.workspace import default_memory_limit
from farout.errors import InputError
from farout.publish.content import PARTITION, Content
from farout.publish.history_tables import HISTORY, incidents_update, runs_update
from farout.publish.mark import Mark
from farout.publish.registry import target_of
from farout.publish.target import Patch, Update
from farout.schemas.config import Job
from farout.store.folder import RunFolder
from farout.store.ledger import WHOLE, Ledger, Publication
from farout.store.partitions import Partitioning, in_order
from farout.store.record import Entry, Record
from farout.store.staging import Stage, locked

ALWAYS_COUNTED_ROWS = 100_000
"""A larger target is not counted while its stamp is unchanged. A stamp can lag by some seconds."""


@dataclass(frozen=True)
class Published:
    target: str
    """The target's label."""
    notices: tuple[str, ...] = ()


class Publisher:
    """Get one from `publishing`, while the table is `locked`."""

    def __init__(self, job: Job, record: Record, ledger: Ledger) -> None:
        self.job, self.record, self.target = job, record, target_of(job)
        self.ledger = ledger.catch_up(record, job.name)

    def check(self) -> list[Mark | None]:
        """Refuse a target that may not be replaced, and return its tables' marks.

        If the last publish died between its switch and its entry in the record, the entry is added now.
        """
        marks, wanted = self.target.inspect(), self.ledger.wanted
        if (mark := marks[0]) is None or mark.names(self.ledger.current):
            return marks
        if wanted and mark.names(wanted):
            self._append("publish", self._fields("publish", wanted) | {"recorded_late": True})
        elif mark.run_id not in self.ledger.runs:
            self._refuse_unknown(mark)
        return marks

    def publish(self, scratch: Path, memory: int, checked: Collection[str] = ()) -> Published | None:
        """Publish all that has been accepted, and repair what differs. Return None if nothing was due.

        `checked` are runs whose files need no hashing, since they were only just written.
        """
        marks, current, wanted = self.check(), self.ledger.current, self.ledger.wanted
        damage = self._damage(marks[0], wanted) if wanted else {}
        of_rows = [
            mark for suffix, mark in zip(self.target.suffixes, marks, strict=True) if suffix not in HISTORY
        ]
        in_step = wanted == current and not damage and all(mark and mark.names(current) for mark in of_rows)
        if wanted is None or in_step:
            self.publish_history(scratch, memory, marks)
            return None
        kind = "repair" if wanted == current else "publish"
        self._write(kind, self._content(wanted, checked), damage, scratch, memory)
        notices = [f"Repaired {self.target.label()}: {describe(damage)}."] if damage else []
        return Published(self.target.label(), tuple(notices))

    def publish_history(self, scratch: Path, memory: int, marks: Sequence[Mark | None] | None = None) -> None:
        """Add the runs since the last publish, which were blocked or failed, to the tables that list runs."""
        if not (set(HISTORY) & set(self.target.suffixes) and self.ledger.runs):
            return
        newest = [entry["run_id"] for entry in self.record.stream(self.job.name, "run", skipped=False)][-1]
        tables = zip(self.target.suffixes, marks or self.check(), strict=True)
        due = [
            suffix for suffix, mark in tables if suffix in HISTORY and not (mark and mark.run_id == newest)
        ]
        if due:
            access = RunFolder(self.record.output / self.job.name / max(self.ledger.runs)).access
            updates = [self._history(suffix) for suffix in due]
            replace(self.target, access=access).write(Mark(self.job.name, newest), updates, scratch, memory)

    def roll_back(self, to: str | None, scratch: Path, memory: int) -> Entry:
        mark, name = self.check()[0], self.job.name
        run_ids = self.ledger.published_runs
        if len(run_ids) < 2:
            state = "has no earlier publish to go back to" if run_ids else "has not been published yet"
            raise InputError(f"The table {name!r} {state}. `farout run --force` publishes a new run.")
        if to is not None and to not in run_ids[1:]:
            recent = ", ".join(run_ids[1:6])
            raise InputError(f"{to!r} is not an earlier published run of {name!r}. The latest are: {recent}.")
        steps = run_ids.index(to, 1) if to else 1
        earlier = next(islice(self.ledger.publications(), steps, None))
        damage, position = self._damage(mark, earlier), len(run_ids) - 1 - steps
        return self._write("rollback", self._content(earlier), damage, scratch, memory, position=position)

    def _refuse_unknown(self, mark: Mark) -> None:
        """Refuse a target from another output folder, if the source and config cannot rebuild it."""
        facts = {"partitions": mark.partitions or self.job.table.partition_by, "reviews": mark.reviews}
        if lacking := [name for name, count in facts.items() if count]:
            raise InputError(
                f"{self.target.label()} holds run {mark.run_id}, and may rest on {' and '.join(lacking)} "
                f"that the record in {self.record.location} lacks. Set `output` to the folder with that run, "
                "and keep that folder between runs. To start afresh, delete the target."
            )

    def _damage(self, mark: Mark | None, to: Publication) -> dict[str, tuple[int, int]]:
        """Return the rows found and expected in each partition that differs, unless it is being replaced."""
        current = self.ledger.current
        if not (current and mark and mark.names(current)) or current.by != to.by:
            return {}
        replaced = to.changes_from(current)
        if WHOLE in replaced and not to.by:
            return {}
        staying = {label: run_id for label, run_id in current.suppliers.items() if label not in replaced}
        expected = self._content(replace(current, suppliers=staying)).counts()
        stamp = (self.ledger.last_publish or {}).get("stamp")
        if stamp and sum(expected.values()) > ALWAYS_COUNTED_ROWS and stamp == self.target.stamp():
            return {}
        found = self.target.count(Partitioning.of(current.by))
        return differences({label: rows for label, rows in found.items() if label not in replaced}, expected)

    def _content(self, publication: Publication, checked: Collection[str] = ()) -> Content:
        return Content(self.record.output / self.job.name, self.ledger, publication, set(checked))

    def _write(
        self, kind: str, content: Content, damaged: Collection[str], scratch: Path, memory: int, **more: Any
    ) -> Entry:
        fields = self._fields(kind, content.publication) | more
        fields |= {"repaired": in_order(damaged)} if damaged else {}
        coming = {"kind": kind, "time": datetime.now(UTC).isoformat()} | fields
        updates = [
            self._history(suffix, coming)
            if suffix in HISTORY
            else Update(
                suffix,
                partial(content.rows, suffix),
                partial(self._patch, content, damaged, suffix),
                partial(self._old_columns, suffix),
            )
            for suffix in self.target.suffixes
        ]
        mark = Mark.of(self.job.name, content.publication, self.ledger.review_count)
        stamp = replace(self.target, access=content.access()).write(mark, updates, scratch, memory)
        return self._append(kind, fields | ({"stamp": stamp} if stamp else {}))

    def _history(self, suffix: str, *coming: Entry) -> Update:
        if suffix == "_incidents":
            return incidents_update(self.record.output / self.job.name, self.ledger)
        return runs_update(chain(self.record.stream(self.job.name, skipped=False), coming))

    def _patch(
        self, content: Content, damaged: Collection[str], suffix: str, mark: Mark | None
    ) -> Patch | None:
        current, to = self.ledger.current, content.publication
        if not (current and mark and mark.names(current) and to.by and to.by == current.by):
            return None
        labels = {*to.changes_from(current), *damaged}
        by = Partitioning(PARTITION) if suffix else content.by
        return Patch(content.rows(suffix, labels), by, in_order(labels))

    def _old_columns(self, suffix: str, mark: Mark) -> list[str]:
        for publication in islice(self.ledger.publications(), 2):
            if mark.names(publication):
                with suppress(InputError):  # its folders are gone
                    return list(self._content(publication).schema(suffix).names)
        return []

    def _fields(self, kind: str, to: Publication) -> dict[str, Any]:
        current = self.ledger.current
        fields = {"target": self.target.label(), "replaces": current and current.run_id, "run_id": to.run_id}
        if kind != "rollback" and current and to.by and to.by == current.by:
            return fields | {"partition_by": to.by, "changes": to.changes_from(current)}
        return fields | {"partition_by": to.by, "partitions": to.suppliers if to.by else None}

    def _append(self, kind: str, fields: dict[str, Any]) -> Entry:
        entry = self.record.append(kind, self.job.name, **fields)
        self.ledger.catch_up(self.record, self.job.name)
        return entry


def differences(found: Mapping[str, int], expected: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """Return the rows found and expected in each partition where the two differ."""
    pairs = {label: (found.get(label, 0), expected.get(label, 0)) for label in in_order({*found, *expected})}
    return {label: pair for label, pair in pairs.items() if pair[0] != pair[1]}


def describe(damage: Mapping[str, tuple[int, int]]) -> str:
    parts = [
        f"{'it' if label == WHOLE else f'partition {label}'} had {found:,} rows for the record's {expected:,}"
        for label, (found, expected) in islice(damage.items(), 3)
    ]
    return "; ".join(parts) + (f"; and {len(damage) - 3:,} more differed" if len(damage) > 3 else "")


@contextmanager
def publishing(job: Job, record: Record, ledger: Ledger | None = None) -> Iterator[Publisher]:
    """Lock the target. The table's lock is not enough: a Dask worker may outlive the process that has it."""
    with record.lock(f".publish-{job.name}"):
        yield Publisher(job, record, ledger or Ledger())


@contextmanager
def outside_a_run(job: Job, action: str) -> Iterator[tuple[Record, Path]]:
    """Lock a table for a command other than `run`, and yield its record and a scratch folder."""
    assert job.output
    with locked(job.output, job.name) as record:
        scratch = Stage(record, job.name, action).root
        scratch.mkdir(parents=True)
        yield record, scratch


def roll_back(job: Job, to: str | None = None) -> Entry:
    """Go back to the publication before the current one, or to that of the run `to`."""
    target_of(job)  # refuses a table that is not published, before anything is created
    with outside_a_run(job, "rollback") as (record, scratch), publishing(job, record) as publisher:
        return publisher.roll_back(to, scratch, default_memory_limit())
