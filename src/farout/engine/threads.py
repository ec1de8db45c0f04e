"""Run a function on each item: in turn, or on several threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], None]
"""Called with the items done and the items in all."""


def in_turn(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [work(item) for item in items]


def side_by_side(
    work: Callable[[T], R], items: Sequence[T], threads: int, progress: Progress | None = None
) -> list[R]:
    """The results in the items' order, or the error of the first item that fails.

    The calling thread is one of the workers. A run has dozens of short passes, and in each a thread that only
    waited would leave its core idle until the system had moved a new thread there.
    """
    if len(items) < 2 or threads < 2:
        return in_turn(work, items)
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}
    turns, ended = count(), Event()

    def serve(tell: Progress | None) -> None:
        while not (errors or ended.is_set()) and (index := next(turns)) < len(items):
            try:
                results[index] = work(items[index])
            except Exception as error:
                errors[index] = error
            if tell:
                tell(len(results), len(items))

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(serve, None) for _ in range(min(threads, len(items)) - 1)]
        try:
            serve(progress)
        finally:
            ended.set()  # after an interrupt, the others begin no further item
        for other in others:
            other.result()
    if errors:
        raise errors[min(errors)]
    if progress:
        progress(len(items), len(items))
    return [results[index] for index in range(len(items))]
