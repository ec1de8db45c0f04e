"""Prepare the next items of a stream on other threads, while the caller works on the current one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """Yield the result of `work` for each item, in order. The next `threads` items are under way."""
    with ThreadPoolExecutor(threads) as pool:
        started = (pool.submit(work, item) for item in items)
        coming = deque(islice(started, threads))
        while coming:
            coming.extend(islice(started, 1))
            yield coming.popleft().result()


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Yield the same items, while another thread makes the next."""
    with closing(map_ahead(lambda _: next(items, None), repeat(None), 1)) as made:
        while (item := next(made)) is not None:
            yield item
