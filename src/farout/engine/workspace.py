"""Where a run does its work: a pool of workers, and a store for what one pass leaves to the next."""

from __future__ import annotations

import operator
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

from farout.engine.buffers import Buffers
from farout.engine.threads import Progress, in_turn, side_by_side

T = TypeVar("T")
R = TypeVar("R")
Key = tuple[str, int]
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Runs a function on each item elsewhere, such as on a cluster, and returns the results in order."""

_STORE_SHARE = 0.3
_BASE_BYTES = 400 << 20  # the interpreter, its libraries and the pieces in flight


def default_memory_limit() -> int:
    """Half of the memory of the machine or container."""
    import psutil

    total: int = psutil.virtual_memory().total
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total // 2


def default_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workspace:
    """With a `mapper`, the work runs elsewhere and everything stored goes to `scratch`, which is shared."""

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
        self._held: dict[Key, tuple[Any, int]] = {}
        self._room = 0 if mapper else int(self.memory_limit * _STORE_SHARE)
        self._lock = threading.RLock()
        self.buffers = Buffers()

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
        free = self.memory_limit * (1 - _STORE_SHARE)
        return int(max(free - _BASE_BYTES, free / 4) / self.threads)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`work(item)` for each item, in parallel. The results keep the items' order."""
        if self.mapper:
            return self.mapper(work, items)
        return side_by_side(work, items, self.threads, self.progress)

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Do unrelated jobs at once, so that each uses the cores which another leaves idle."""
        return side_by_side(operator.call, jobs, 1 if self.mapper else self.threads)

    def put(self, key: Key, value: Any, nbytes: int) -> None:
        """Store a value of about `nbytes`: in memory while there is room, and on disk after that."""
        with self._lock:
            self._room += self._held.pop(key, (None, 0))[1]
            if fits := self._room > nbytes:
                self._room -= nbytes
        if fits:
            self._held[key] = (
                self.buffers.lasting(key[0], value) if type(value) is np.ndarray else value,
                nbytes,
            )
            return
        # Written aside and renamed, since a worker may die midway and its piece be done again.
        partial = self._path(key).with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with partial.open("wb") as file:
            pickle.dump(value, file, protocol=5)
        partial.replace(self._path(key))

    def get(self, key: Key) -> Any:
        if key in self._held:
            return self._held[key][0]
        with self._path(key).open("rb") as file:
            return pickle.load(file)

    def take(self, key: Key) -> Any:
        """Get a value for the last time, which frees its memory for the next."""
        value = self.get(key)
        with self._lock:
            self._room += self._held.pop(key, (None, 0))[1]
        return value

    def discard(self, name: str) -> None:
        """Free the memory of everything stored under a name."""
        self.buffers.release(name)
        with self._lock:
            for key in [key for key in self._held if key[0] == name]:
                self._room += self._held.pop(key)[1]

    def __reduce__(self) -> tuple[Callable[..., Workspace], tuple[Path, int, int]]:
        return _on_worker, (self.scratch, self.memory_limit, self.threads)

    def _path(self, key: Key) -> Path:
        return self.scratch / f"{key[0]}-{key[1]}.spill"


def _on_worker(scratch: Path, memory_limit: int, threads: int) -> Workspace:
    return Workspace(scratch, memory_limit, threads, in_turn)
