"""Run a function on each item: in turn, or on several threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import count
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
U = TypeVar("U")
Progress = Callable[[int, int], None]
"""Called with the items done and the items in all."""
_INTERRUPTED: ContextVar[Event | None] = ContextVar("interrupted", default=None)
"""Shared with the calls nested in an item, so that Ctrl-C need not wait for a whole pass."""


def in_turn(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [work(item) for item in items]


def side_by_side(
    work: Callable[[T], R], items: Sequence[T], threads: int, progress: Progress | None = None
) -> list[R]:
    """Map `work` over the items on threads. Return the results in order, or raise the first item's error.

    The calling thread is one of the workers. A run has dozens of short passes, and in each a thread that only
    waited would leave its core idle until the system had moved a new thread there.
    """
    if len(items) < 2 or threads < 2:
        return in_turn(work, items)
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}
    turns, interrupted = count(), _INTERRUPTED.get() or Event()

    def serve(tell: Progress | None) -> None:
        _INTERRUPTED.set(interrupted)
        while not (errors or interrupted.is_set()) and (index := next(turns)) < len(items):
            try:
                results[index] = work(items[index])
            except Exception as error:
                errors[index] = error
            if tell:
                tell(len(results), len(items))

    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            others = [pool.submit(serve, None) for _ in range(min(threads, len(items)) - 1)]
            copy_context().run(serve, progress)
            for other in others:
                other.result()
        except BaseException:
            interrupted.set()
            raise
    if interrupted.is_set():
        raise CancelledError
    if errors:
        raise errors[min(errors)]
    if progress:
        progress(len(items), len(items))
    return [results[index] for index in range(len(items))]


def finished_in_order(
    begin: Callable[[T], U], finish: Callable[[U], R], items: Sequence[T], threads: int
) -> list[R]:
    """Call `begin` on the items side by side, and `finish` on its results one at a time, in their order."""
    ended = [Event() for _ in items]

    def both(index: int) -> R:
        try:
            try:
                begun = begin(items[index])
            finally:
                if index:
                    ended[index - 1].wait()
            return finish(begun)
        finally:
            ended[index].set()

    return side_by_side(both, range(len(items)), threads)


def on_daemon_thread(call: Callable[[], R]) -> Future[R]:
    """Start a call in a copy of this context. A pool's thread would keep the process alive."""
    future: Future[R] = Future()

    def perform() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(perform,), daemon=True).start()
    return future
