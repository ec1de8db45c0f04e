"""What the app knows of one table. All of it is read from the record and the run folders, and cached."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.audit.verify import check_for_review
from farout.reports.content import Json
from farout.reports.sections.loads import LoadHistory, load_history
from farout.stats.arrays import Bools, Ints
from farout.store import history
from farout.store.folder import RunFolder
from farout.store.ledger import Ledger, read_ledger
from farout.store.loads import read_loads
from farout.store.record import Entry, Record
from farout.store.reviewed_cells import reviewed_cells
from farout.store.reviews import Review, apply_entry
from farout.ui.flags import read_flags
from farout.ui.queue import Queue

_OPEN_FOLDERS = 32

Version = tuple[int, str, str, float | None]
"""What tells one review of a cell from another: the cell's hash, time, decision and correction."""


@dataclass(frozen=True)
class CurrentRun:
    """A run that holds the newest rows of the table, or of some of its partitions."""

    run_id: str
    partitions: frozenset[str] | None


@dataclass(frozen=True)
class _Contents:
    flags: pa.Table
    outcomes: dict[Version, str]


class Table:
    """Use it within `with table.fresh()`."""

    def __init__(self, record: Record, name: str) -> None:
        self.record, self.name, self.url = record, name, f"/tables/{quote(name, safe='')}"
        self.runs: list[Json] = []
        """As `history.runs` gives them, newest first."""
        self.ledger = Ledger()
        self.loads = LoadHistory()
        self.current: list[CurrentRun] = []
        self.manifest: Json = {}
        """That of the newest run with a folder. Its settings decide what is shown."""
        self.reviews: dict[str, Review] = {}
        """Those in force, oldest first. Each has the number of its record `entry`, and its `cell`'s hash."""
        self.queue = Queue({}, by_impact=False)
        self.undecided: Bools = np.zeros(0, bool)
        """A mask over the queue's flags."""
        self.unapplied = 0
        """How many cells have been decided, or had a decision undone, since they were last run."""
        self.folder = lru_cache(_OPEN_FOLDERS)(self._open)
        self._contents: dict[CurrentRun, _Contents] = {}
        self._outcomes: dict[Version, str] = {}
        self._applied = np.zeros(0, np.uint64)
        self._checked: set[str] = set()
        self._lock = threading.RLock()
        self._last_entry = self._record_size = 0

    @contextmanager
    def fresh(self) -> Iterator[Table]:
        """Take in the record's new entries, and keep other threads out until the block ends."""
        with self._lock:
            if (size := self.record.size()) != self._record_size:
                if entries := self.record.entries(self.name, after=self._last_entry):
                    self._take_in(entries)
                    self._last_entry = entries[-1]["number"]
                self._record_size = size
            yield self

    def awaiting(self, finding: int) -> Ints:
        """The positions of a finding's undecided flags."""
        positions = self.queue.positions(finding)
        return positions[self.undecided[positions]]

    def outcome(self, review: Review) -> str | None:
        """What the current runs made of a review in force. None if it came after them."""
        return self._outcomes.get(_version(review["cell"], review))

    def report_url(self, run_id: str) -> str:
        return f"/files/{quote(self.name, safe='')}/{quote(run_id, safe='')}/report.html"

    def _open(self, run_id: str) -> RunFolder:
        if run_id not in self._checked:
            check_for_review(self.record, self.ledger, self.name, run_id)
            self._checked.add(run_id)
        return RunFolder(self.record.output / self.name / run_id)

    def _take_in(self, entries: list[Entry]) -> None:
        if any(entry["kind"] != "review" for entry in entries):
            self._read_runs()
        for entry in entries:
            if entry["kind"] == "review":
                self._read_reviews(entry)
        reviewed = np.fromiter((review["cell"] for review in self.reviews.values()), np.uint64)
        self.undecided = ~self.queue.decided(reviewed)
        waiting = sum(self.outcome(review) is None for review in self.reviews.values())
        self.unapplied = waiting + int(np.isin(self._applied, reviewed, invert=True).sum())

    def _read_reviews(self, entry: Entry) -> None:
        reviews = zip(entry["reviews"], reviewed_cells(entry["reviews"]).tolist(), strict=True)
        marked = [review | {"entry": entry["number"], "cell": cell} for review, cell in reviews]
        apply_entry(self.reviews, entry | {"reviews": marked})

    def _read_runs(self) -> None:
        self.runs = history.runs(self.record, self.name, skipped=False)
        self.ledger = read_ledger(self.record, self.name)
        self.loads = load_history(read_loads(self.runs))
        current = _current_runs(self.ledger, self.runs)
        if current == self.current:
            return
        manifest = self.folder(current[0].run_id).manifest if current else {}
        known = (
            self._contents if manifest.get("hidden_columns") == self.manifest.get("hidden_columns") else {}
        )
        self._contents = {run: known.get(run) or self._read_run(run, current[0]) for run in current}
        flags = {run.run_id: contents.flags for run, contents in self._contents.items()}
        self.queue = Queue(flags, by_impact=bool(manifest.get("impact")))
        self._outcomes = {k: v for run in reversed(current) for k, v in self._contents[run].outcomes.items()}
        self._applied = np.array([k[0] for k, v in self._outcomes.items() if v == "applied"], np.uint64)
        self.current, self.manifest = current, manifest

    def _read_run(self, run: CurrentRun, newest: CurrentRun) -> _Contents:
        folder = self.folder(run.run_id)
        flags, reviews = read_flags(folder, self.folder(newest.run_id)), folder.reviews
        if run.partitions is not None and run.partitions < set(folder.manifest["scope"]["partitions"]):
            flags = flags.filter(pc.is_in(flags["partition"], pa.array(run.partitions, pa.string())))
            reviews = [review for review in reviews if review.get("partition") in run.partitions]
        cells = zip(reviewed_cells(reviews).tolist(), reviews, strict=True)
        return _Contents(flags, {_version(cell, review): review["outcome"] for cell, review in cells})


def _version(cell: int, review: Review) -> Version:
    return cell, review["time"], review["decision"], review["correction"]


def _current_runs(ledger: Ledger, runs: list[Json]) -> list[CurrentRun]:
    """Return the runs that hold the newest version of any partition, held or not. Newest first."""
    labels = ledger.latest_runs
    return [
        CurrentRun(run["run_id"], None if run["partitions"] is None else labels[run["run_id"]])
        for run in runs
        if run["path"] and run["run_id"] in labels
    ]
