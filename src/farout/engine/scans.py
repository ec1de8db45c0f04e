"""Read a table once for several consumers, each of which says what columns it needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch

T = TypeVar("T")
Reader = Callable[[Piece, Batch], T]
"""Summarises one piece. It may run on another machine, so it must pickle."""


class Consumer(Protocol[T]):
    """Work that needs one pass over some columns. It sees the pieces in rounds, and in order."""

    @property
    def columns(self) -> Sequence[str]: ...

    @property
    def most_pieces(self) -> int:
        """The number of summaries that it can take in the next round."""

    def reader(self) -> Reader[T]:
        """Return the function for the next round, which may use what the earlier rounds found."""

    def add(self, summaries: list[T]) -> None: ...


def scan(data: Dataset, consumers: Sequence[Consumer[Any]]) -> None:
    """Decode each piece once, and hand it to every consumer."""
    columns = [name for consumer in consumers for name in consumer.columns]
    pieces = data.snapshot.pieces
    while consumers and pieces:
        size = max(min(consumer.most_pieces for consumer in consumers), data.work.threads)
        read = partial(_read, data, columns, [consumer.reader() for consumer in consumers])
        found, pieces = data.work.map(read, pieces[:size]), pieces[size:]
        for consumer, summaries in zip(consumers, zip(*found, strict=True), strict=True):
            consumer.add(list(summaries))


def _read(data: Dataset, columns: Sequence[str], readers: Sequence[Reader[Any]], piece: Piece) -> list[Any]:
    batch = data.batch(piece, columns)
    return [read(piece, batch) for read in readers]
