"""Wait for a database in a way that Ctrl-C and a time limit can end.

Drivers block in native code. There a signal is put off until the call returns or, in ADBC, is turned into
an ordinary error. So their calls run on another thread, while the calling thread only waits.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from farout.engine.threads import on_daemon_thread

T = TypeVar("T")

_CANCEL_SECONDS = 3
_POLL_SECONDS = 0.1
_FETCH_BYTES = 8 << 20


def within(seconds: float, call: Callable[[], T]) -> T:
    """Return `call()`, or raise `TimeoutError` and leave it behind."""
    future = on_daemon_thread(call)
    if not _finishes([future], seconds):
        raise TimeoutError(f"connecting timed out after {seconds:g} seconds")
    return future.result()


class Waiter:
    """Makes the calls of one connection. Ctrl-C cancels the one that is running, and is then raised."""

    def __init__(self) -> None:
        self._abandoned = False

    def call(self, call: Callable[[], T], cancel: Callable[[], object]) -> T:
        if self._abandoned:  # even closing a connection may crash under a call that still runs
            raise KeyboardInterrupt
        future = on_daemon_thread(call)
        try:
            _finishes([future])
        except BaseException:
            self._abandoned = True
            self._abandoned = not _finishes([future, on_daemon_thread(cancel)], _CANCEL_SECONDS)
            raise
        return future.result()

    def stream(
        self, begin: Callable[[], pa.RecordBatchReader], cancel: Callable[[], object]
    ) -> pa.RecordBatchReader:
        """Begin a stream of batches, which are waited for as a call is."""
        reader = self.call(begin, cancel)

        def batches() -> Iterator[pa.RecordBatch]:
            while fetched := self.call(partial(_next_batches, reader), cancel):
                yield from fetched

        return pa.RecordBatchReader.from_batches(reader.schema, batches())


class Interruptible:
    """An ADBC connection or cursor whose calls all go through a `Waiter`."""

    def __init__(self, wrapped: Any, waiter: Waiter | None = None) -> None:
        self._wrapped, self._waiter = wrapped, waiter or Waiter()

    def cursor(self) -> Interruptible:
        return Interruptible(self._wrapped.cursor(), self._waiter)

    def fetch_record_batch(self) -> pa.RecordBatchReader:
        return self._waiter.stream(self._wrapped.fetch_record_batch, self._wrapped.adbc_cancel)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._wrapped, name)
        return partial(self._call, found) if callable(found) else found

    def __enter__(self) -> Interruptible:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        result = self._waiter.call(partial(method, *arguments, **keywords), self._wrapped.adbc_cancel)
        return self if result is self._wrapped else result


def _next_batches(reader: pa.RecordBatchReader) -> list[pa.RecordBatch]:
    """Fetch several small batches in one call, since each call starts a thread."""
    batches, size, deadline = [], 0, time.monotonic() + _POLL_SECONDS
    for batch in reader:
        batches.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= _FETCH_BYTES or time.monotonic() > deadline:
            break
    return batches


def _finishes(futures: list[Future[Any]], seconds: float = math.inf) -> bool:
    """Wait for calls, and return whether they all ended in time.

    It waits in short spells, since a signal does not end a wait once a native library has its own handler.
    """
    deadline = time.monotonic() + seconds
    while wait(futures, _POLL_SECONDS).not_done:
        if time.monotonic() > deadline:
            return False
    return True
