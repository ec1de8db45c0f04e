"""Notice changed sources, new reviews, and approvals and rollbacks upstream. Nothing here imports Prefect."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from farout import secrets
from farout.engine.snapshot import identity
from farout.errors import InputError
from farout.schemas.config import Job
from farout.schemas.duration import as_timedelta
from farout.sources.connection import FILE_DRIVERS, Database
from farout.sources.extract import files_state, locations
from farout.store.record import Entry, Record

_ENTRIES_SETTLE_SECONDS = 2


@dataclass
class Watcher:
    """Asks for one run each time that what it looks at has changed, and then stayed the same."""

    table: str
    reason: str
    look: Callable[[], object]
    """None while there is nothing to see."""
    handled: object
    settle: float
    interval: float = 1
    _seen: object = None
    _since: float = 0

    def poll(
        self, request: Callable[[str, str], object], clock: Callable[[], float] = time.monotonic
    ) -> None:
        before, seen = clock(), self.look()
        if seen != self._seen:
            self._seen, self._since = seen, clock()
        elif seen not in (None, self.handled) and before - self._since >= self.settle:
            request(self.table, self.reason)
            self.handled = seen  # only now, so that a request that fails is made again

    def run(self, request: Callable[[str, str], object], stopping: threading.Event) -> None:
        complaint = None
        while not stopping.wait(max(self.interval, 0.1)):
            try:
                self.poll(request)
                complaint = None
            except Exception as error:  # a source may be missing or half written, and a server restarted
                if complaint != (complaint := secrets.scrub(f"farout: watching {self.table}: {error}")):
                    logging.getLogger(__name__).warning(complaint)


def watchers(jobs: Sequence[Job]) -> list[Watcher]:
    """Create the jobs' watchers. They start from each table's last run, and so catch up after downtime."""
    found = []
    for job in jobs:
        assert job.output
        record = Record(job.output)
        runs = [entry for entry in record.entries(job.name, "run") if entry["status"] != "failed"]
        last_run = runs[-1] if runs else {}
        if job.table.watch:
            found.append(_source_watcher(job, last_run))
        if job.table.after_review:
            reviews = partial(record.stream, job.name, "review")
            found.append(_record_watcher(job, "a review", record, reviews, last_run))
        for earlier in (each for each in jobs if each.name in job.table.after):
            reason, changes = (
                f"an approval or a rollback of {earlier.name}",
                partial(_changes, record, earlier),
            )
            found.append(_record_watcher(job, reason, record, changes, last_run))
    return found


def _source_watcher(job: Job, last_run: Entry) -> Watcher:
    source, watch = job.table.source, job.table.watch
    assert watch
    look: Callable[[], object]
    if source.url:
        database = Database.at(source.url, job.base, source.driver, source.options)
        if database.driver not in FILE_DRIVERS:
            raise InputError(
                f"{job.name}: only files can be watched. Give a database a `schedule`, which skips it while "
                "it is unchanged, or call `farout trigger` from the job that loads it."
            )
        look = lambda: _database_state(database.location)  # noqa: E731
    else:
        look = lambda: files_state(source, job.base)  # noqa: E731
    remote = source.catalog or any("://" in secrets.expand(each) for each in locations(source, job.base))
    settle, interval = (as_timedelta(t) for t in (watch.settle, watch.interval or ("1m" if remote else "1s")))
    handled = last_run.get("fingerprint")
    return Watcher(
        job.name, "the source changed", look, handled, settle.total_seconds(), interval.total_seconds()
    )


def _database_state(path: str) -> object:
    """Return the state of a database file and its write-ahead log. An empty log counts as none."""
    states = (identity(Path(path + suffix)) for suffix in ("", ".wal", "-wal"))
    return [state[:3] for state in states if state and state[1]] or None


def _changes(record: Record, job: Job) -> Iterator[Entry]:
    """Yield the entries by which a table's clean rows changed outside a run, which sends no event."""
    previous = None
    for entry in record.stream(job.name, "run", "approval", "publish", "rollback", skipped=False):
        # An approval takes effect with the publish that follows it.
        approval = (previous, entry["kind"]) == ("approval", "publish")
        if approval or entry["kind"] == ("rollback" if job.table.publish else "approval"):
            yield entry
        previous = entry["kind"]


def _record_watcher(
    job: Job, reason: str, record: Record, entries: Callable[[], Iterable[Entry]], last_run: Entry
) -> Watcher:
    known: tuple[object, Entry] = None, {}

    def newest() -> Entry:
        nonlocal known
        if known[0] != (state := identity(record.current())):
            known = state, [{}, *entries()][-1]
        return known[1]

    # An entry's time is in whole seconds, so one in the second that a run began counts as not applied.
    applied = newest().get("time", "")[:19] < str(last_run.get("started", ""))[:19]
    handled = newest().get("number") if applied else None
    return Watcher(job.name, reason, lambda: newest().get("number"), handled, _ENTRIES_SETTLE_SECONDS)
