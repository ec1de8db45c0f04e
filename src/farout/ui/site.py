"""One output folder, and what the app has read of it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from starlette.exceptions import HTTPException

from farout.store.record import Record
from farout.ui.actions.rerun import Reruns
from farout.ui.lookup import Lookup
from farout.ui.table import Table


class Site:
    def __init__(self, record: Record, reruns: Reruns | None) -> None:
        self.record, self.reruns, self.lookup = record, reruns, Lookup(str(record.output))
        self._tables: dict[str, Table] = {}
        self._last_entry = self._record_size = 0
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        """Return the names of the tables that have been run."""
        with self._lock:
            if (size := self.record.size()) < self._record_size:  # the folder was started afresh
                self._tables, self._last_entry = {}, 0
            if size != self._record_size:
                for entry in self.record.stream(None, "run", after=self._last_entry):
                    if entry["table"] not in self._tables:
                        self._tables[entry["table"]] = Table(self.record, entry["table"])
                    self._last_entry = entry["number"]
                self._record_size = size
            return sorted(self._tables)

    def check(self, name: str) -> None:
        if name not in self.names():
            raise HTTPException(404, f"This output folder has no runs of {name!r}.")

    def table(self, name: str) -> AbstractContextManager[Table]:
        """Hold a table, brought up to date, for the length of a block."""
        self.check(name)
        return self._tables[name].fresh()

    @contextmanager
    def deciding(self, name: str) -> Iterator[Table]:
        """The same, while no other app on this folder can decide anything."""
        with self.table(name) as table, self.record.lock(".decisions"), table.fresh():
            yield table
