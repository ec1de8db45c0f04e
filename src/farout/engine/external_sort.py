"""Sort one group that is larger than memory: in runs that fit, which are then merged."""

from __future__ import annotations

import mmap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from farout.stats.arrays import Floats
from farout.stats.mapped import release_pages

_RELEASE_SECONDS = 0.005
_LEAST_VALUES = 1 << 10
_WRITTEN = 1 << 13
"""Values in one write. Linux may cache a write as one block, and map all of it when one value is read."""


@contextmanager
def sorted_on_disk(chunks: Iterable[Floats], memory: int, scratch: Path) -> Iterator[Floats]:
    """Give all the values of `chunks`, ascending, mapped from a file. The sort holds about `memory` bytes.

    No value may be NaN.
    """
    room = max(memory // 8, _LEAST_VALUES)
    with TemporaryFile(dir=scratch) as file:
        with TemporaryFile(dir=scratch) as runs:
            sizes = [runs.write(run.data) // 8 for run in _sorted_runs(chunks, room)]
            for values in _merged(runs, sizes, room // 4):
                file.writelines(values.data[at : at + _WRITTEN] for at in range(0, len(values), _WRITTEN))
        file.flush()
        if not file.tell():
            yield np.empty(0)
            return
        mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        with _releasing_pages(mapped):
            yield mapped


def _sorted_runs(chunks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """Yield the values, sorted `size` at a time. Each run overwrites the one before it."""
    run, filled = np.empty(size), 0
    for chunk in chunks:
        while len(taken := chunk[: size - filled]):
            run[filled : filled + len(taken)] = taken
            chunk, filled = chunk[len(taken) :], (filled + len(taken)) % size
            if not filled:
                run.sort()
                yield run
    run[:filled].sort()
    yield run[:filled]


def _merged(runs: IO[bytes], sizes: list[int], room: int) -> Iterator[Floats]:
    """Yield the values of a file's sorted runs in order, from the first `room` that are left among them."""
    left = [range(*ends) for ends in pairwise([0, *accumulate(sizes)])]
    step = max(room // len(left), _LEAST_VALUES)
    while left := [run for run in left if run]:
        heads = []
        for run in left:
            runs.seek(8 * run.start)
            heads.append(np.frombuffer(runs.read(8 * len(run[:step]))))
        bound = min(head[-1] for head in heads)  # no unread value lies below it
        heads = [head[: head.searchsorted(bound, "right")] for head in heads]
        left = [run[len(head) :] for run, head in zip(left, heads, strict=True)]
        values = np.concatenate(heads)
        values.sort()
        yield values


@contextmanager
def _releasing_pages(mapped: Floats) -> Iterator[None]:
    """Keep unmapping the pages that were read. They count as the process's memory, on which Dask acts."""
    done = threading.Event()

    def release() -> None:
        while not done.wait(_RELEASE_SECONDS):
            release_pages(mapped)

    threading.Thread(target=release, daemon=True).start()
    try:
        yield
    finally:
        done.set()
