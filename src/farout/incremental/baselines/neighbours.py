"""The rows around a run's partitions, for methods that judge a value by its neighbours in time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from farout.engine.dataset import Dataset
from farout.incremental.scope import Scope
from farout.incremental.streams import Stream
from farout.stats.arrays import Ints
from farout.store.ledger import count_rows
from farout.store.partitions import Partitioning, in_order

LEAST_ROWS = 100_000
"""The fewest rows to take on each side of a run's partitions, where those are periods of time."""


def neighbouring_rows(scope: Scope, needed: int) -> list[Stream]:
    """Return other partitions' rows. `needed` is a method's reach, times the number of groups."""
    if not (scope.partitions and scope.by.column):
        return []
    accepted = scope.partitions.accepted
    if not pa.types.is_temporal(scope.snapshot.schema.field(scope.by.column).type):
        return [*scope.accepted_rows(), *scope.uncleaned_rows()]
    labels, due, chosen = in_order({*accepted, *scope.due}), set(scope.due), set[str]()
    for direction in (labels, labels[::-1]):
        wanted = 0
        for label in direction:
            if label in due:
                wanted = max(4 * needed, LEAST_ROWS)  # groups differ in size
            elif wanted > 0:
                chosen.add(label)
                wanted -= count_rows([accepted[label]])
    return scope.accepted_rows(chosen) or scope.uncleaned_rows()


def in_partition_order(data: Dataset, scope: Scope) -> Dataset:
    """Order equal times by partition first, so that a series is the same whichever partitions a run has."""
    by = scope.by
    if not (scope.partitions and by.column) or by.column == data.order_by:
        return data
    labels = in_order({*scope.partitions.accepted, *scope.partitions.in_source, *scope.due})
    return replace(data, tie_break=(by.column, partial(_ranks, by, labels))) if len(labels) > 1 else data


def _ranks(by: Partitioning, labels: Iterable[str], table: pa.Table) -> Ints:
    found, rank = by.labels(table), {label: place for place, label in enumerate(labels)}
    ranks = np.array([rank[label] for label in found.dictionary.to_pylist()], np.int64)
    of_rows: Ints = ranks[found.indices.to_numpy()]
    return of_rows
