"""Where a run does its work: a pool of workers, and a store for what one pass leaves to the next."""

from __future__ import annotations

import operator
import os
import pickle
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from farout.engine.threads import Progress, in_turn, side_by_side

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Runs a function on each item elsewhere, such as on a cluster, and returns the results in order."""

_STORE_SHARE = 0.375
"""Of the memory above `_BASE_BYTES`, the share for `PerPiece` values. Workers have the rest."""
_BASE_BYTES = 400 << 20  # the interpreter, its libraries and the pieces in flight
_LEAST_PIECE_BYTES = 24 << 20


def default_memory_limit() -> int:
    """Return half of the memory of the machine or container."""
    import psutil

    total: int = psutil.virtual_memory().total
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total // 2


def default_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workspace:
    """A run's workers, memory budget and scratch folder. A `mapper` runs the work on a cluster."""

    def __init__(
        self,
        scratch: Path | None = None,
        memory_limit: int = 0,
        threads: int = 0,
        mapper: Mapper | None = None,
    ) -> None:
        self.memory_limit = memory_limit or default_memory_limit()
        self.threads = threads or max(1, min(default_threads(), self.memory_limit >> 28))
        self.mapper = mapper
        self.progress: Progress | None = None
        self._scratch = scratch
        self._spare = max(self.memory_limit - _BASE_BYTES, self.memory_limit // 4)
        self._room = 0 if mapper else int(self._spare * _STORE_SHARE)
        self._lock = threading.RLock()
        # Once glibc has seen a block this large freed, it reuses smaller ones and no longer returns each
        # to the system: see M_MMAP_THRESHOLD in mallopt(3).
        np.empty(31 << 20, np.uint8)

    @property
    def scratch(self) -> Path:
        """A private folder that is gone when the run ends."""
        with self._lock:
            if self._scratch is None:
                self._temporary = TemporaryDirectory(prefix="farout-")
                self._scratch = Path(self._temporary.name)
            self._scratch.mkdir(mode=0o700, exist_ok=True)
            return self._scratch

    @property
    def worker_bytes(self) -> int:
        """What one worker may hold at a time."""
        return int(self._spare * (1 - _STORE_SHARE) / self.threads)

    @property
    def piece_bytes(self) -> int:
        """The largest piece that a worker can take. Flagging and writing one takes several times its size."""
        return max((self.memory_limit - _BASE_BYTES // 2) // (8 * self.threads), _LEAST_PIECE_BYTES)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call `work` on each item, in parallel. The results keep the items' order."""
        if self.mapper:
            return self.mapper(work, items)
        return side_by_side(work, items, self.threads, self.progress)

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Do unrelated jobs at once, so that each uses the cores which another leaves idle."""
        return side_by_side(operator.call, jobs, 1 if self.mapper else self.threads)

    def run_on_worker(self, function: Callable[P, R], *arguments: P.args, **keys: P.kwargs) -> R:
        """Call a function on a cluster worker, or here if there is no cluster.

        Use it for work that streams a whole table. The call is repeated if its worker dies.
        """
        result: R = self.map(operator.call, [partial(function, *arguments, **keys)])[0]
        return result

    def reserve(self, nbytes: int) -> bool:
        """Take memory from the budget for stored values, if that much is left."""
        with self._lock:
            if fits := self._room > nbytes:
                self._room -= nbytes
            return fits

    def free(self, nbytes: int) -> None:
        with self._lock:
            self._room += nbytes

    def __reduce__(self) -> tuple[Callable[..., Workspace], tuple[Path, int, int, Mapper]]:
        return Workspace, (self.scratch, self.memory_limit, self.threads, in_turn)


class PerPiece(Generic[T]):
    """One value for each piece of a table, by the piece's index. One pass fills it and later ones read it.

    Values stay in memory while the workspace's budget lasts, and spill to its scratch folder after that.
    """

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._name = os.urandom(8).hex()
        self._held: dict[int, tuple[T, int]] = {}
        weakref.finalize(self, _free_all, work, self._held).atexit = False

    def put(self, index: int, value: T, nbytes: int) -> None:
        """Store a value that takes about `nbytes`."""
        self._forget(index)
        if self._work.reserve(nbytes):
            self._held[index] = value, nbytes
            return
        # Written aside and renamed, since a worker may die midway and its piece be done again.
        draft = self._path(index).with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with draft.open("wb") as file:
            pickle.dump(value, file, protocol=5)
        draft.replace(self._path(index))

    def __getitem__(self, index: int) -> T:
        if index in self._held:
            return self._held[index][0]
        with self._path(index).open("rb") as file:
            value: T = pickle.load(file)
        return value

    def pop(self, index: int) -> T:
        """Return a value and free its memory."""
        value = self[index]
        self._forget(index)
        return value

    def clear(self) -> None:
        """Free the memory of all values."""
        for index in list(self._held):
            self._forget(index)

    def _forget(self, index: int) -> None:
        self._work.free(self._held.pop(index, (None, 0))[1])

    def _path(self, index: int) -> Path:
        return self._work.scratch / f"{self._name}-{index}.spill"


def _free_all(work: Workspace, held: dict[int, tuple[Any, int]]) -> None:
    work.free(sum(nbytes for _, nbytes in held.values()))
