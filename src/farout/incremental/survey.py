"""Count and hash the rows of each partition, and remember the results for what has not changed."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from farout.engine.snapshot import Piece, Snapshot
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.incremental.digests import digest
from farout.stats.hashing import Hashes, mix, row_hashes
from farout.store.files import replace_text
from farout.store.partitions import Partitioning, in_order
from farout.store.remote.mirror import Mirror

MAX_PARTITIONS = 50_000
Survey = dict[str, list[int]]
"""For each partition: the count of its rows, and the sum of their hashes."""


@dataclass(frozen=True)
class Surveyor:
    by: Partitioning
    ignored: Sequence[str]
    """The columns that are left out of the hashes."""
    work: Workspace

    def hashes(self, table: pa.Table) -> Hashes:
        return row_hashes(table.select([name for name in table.column_names if name not in self.ignored]))

    def pieces(self, snapshot: Snapshot, known: Mapping[str, Survey] | None = None) -> list[Survey]:
        """Survey each piece, except those that are `known` by their `names`."""
        names, known = self.names(snapshot), known or {}
        new = [piece for piece, name in zip(snapshot.pieces, names, strict=True) if name not in known]
        found = iter(self.work.map(partial(self._survey, snapshot), new))
        return [known[name] if name in known else next(found) for name in names]

    def names(self, snapshot: Snapshot) -> list[str]:
        """Name each piece after its file's content. The names are empty if it is not read in place."""
        if not snapshot.digests:
            return [""] * len(snapshot.pieces)
        types = digest(snapshot.schema.types)
        return [self.name(types, snapshot.digests[piece.file], piece.row_groups) for piece in snapshot.pieces]

    def name(self, *content: object) -> str:
        return digest(self.by.recorded, self.ignored, *content)[:16]

    def _survey(self, snapshot: Snapshot, piece: Piece) -> Survey:
        if not piece.rows:
            return {}
        table = snapshot.read(piece)
        coded, hashes = self.by.labels(table), self.hashes(table)
        check_count(len(coded.dictionary))
        if snapshot.rejects is not None:  # text that did not parse is NULL in the table
            position, rejects = snapshot.rejects_in(piece)
            np.add.at(hashes, position, row_hashes(rejects.select(["raw"])))
        return sum_by_label(coded, mix(hashes))


def sum_by_label(coded: pa.DictionaryArray, values: Hashes) -> Survey:
    codes, sums = coded.indices.to_numpy(), np.zeros(len(coded.dictionary), np.uint64)
    np.add.at(sums, codes, values)
    found = zip(coded.dictionary.to_pylist(), np.bincount(codes).tolist(), sums.tolist(), strict=True)
    return {label: [rows, total] for label, rows, total in found}


def combined(surveys: Iterable[Survey]) -> Survey:
    """Add surveys up, and put the partitions in order."""
    totals: Survey = {}
    for survey in surveys:
        for label, (rows, hashes) in survey.items():
            before = totals.get(label, [0, 0])
            totals[label] = [before[0] + rows, (before[1] + hashes) % 2**64]
    check_count(len(totals))
    return {label: totals[label] for label in in_order(totals)}


def check_count(partitions: int) -> None:
    if partitions > MAX_PARTITIONS:
        raise InputError(f"`partition_by` gives over {MAX_PARTITIONS:,} partitions. Choose a coarser column.")


@dataclass(frozen=True)
class SurveyCache:
    """Surveys by the name of what was surveyed. Without this file, the source is read whole once."""

    path: Path
    mirror: Mirror | None = None

    def read(self) -> dict[str, Survey]:
        if self.mirror and (found := self.mirror.objects.read(self.mirror.name(self.path))):
            replace_text(self.path, (found.content or b"").decode(errors="replace"))
        return self._on_disk()

    def _on_disk(self) -> dict[str, Survey]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self.path.read_bytes()))
        return {}

    def write(self, surveys: Mapping[str, Survey]) -> None:
        if surveys != self._on_disk():
            replace_text(self.path, json.dumps(surveys))
            if self.mirror:
                self.mirror.objects.write(self.mirror.name(self.path), self.path)
