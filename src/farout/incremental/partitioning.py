"""Find a table's partitions, and which of them are new or have changed."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.context import RunContext
from farout.engine.names import is_text, match_column
from farout.engine.snapshot import Piece, Snapshot
from farout.errors import InputError
from farout.incremental.digests import digest
from farout.incremental.repeats import Repeats
from farout.schemas.manifest import Every, PartitionBy
from farout.schemas.record import RunEntry
from farout.schemas.table import Table
from farout.stats.arrays import Bools
from farout.stats.hashing import mix, row_hashes
from farout.store.history import folder_of, read_manifest, suppliers
from farout.store.partitions import in_order, labels, select
from farout.store.remote.mirror import fetch

MAX_PARTITIONS = 50_000
SURVEY = "partitions.json"
Survey = dict[str, list[int]]
"""The partitions in one piece: the count of each one's rows, and the sum of their hashes."""


@dataclass(frozen=True)
class Partitions:
    whole: Snapshot
    column: str
    every: Every | None
    surveys: list[Survey]
    """By piece."""
    reusable_surveys: dict[str, Survey]
    """By a name for the piece that a later run of the same files gives it too. Stored as `SURVEY`."""
    digests: dict[str, str]
    """Of each partition's rows, reviews and cleaning settings, in the partitions' order."""
    done: dict[str, str]
    """The digests that passed runs have cleaned."""
    repeats: Repeats
    folders: dict[str, Path]
    """The run folder that holds each of those that are `done`."""
    just_vanished: set[str]
    """The partitions that have left the source since the last passed run."""

    @classmethod
    def of(cls, run: RunContext, whole: Snapshot, earlier: list[RunEntry], cleaning: str) -> Partitions:
        setting, record = run.job.table.partition_by, run.record
        assert setting and record
        column = _column(run.job.table, whole.schema) if whole.rows else setting.column
        last = fetch(folder_of(record, earlier[-1]), "inputs/") / "inputs" / SURVEY if earlier else None
        known = json.loads(last.read_bytes()) if last and last.exists() else {}
        names = [_name(whole, column, setting.every, piece) for piece in whole.pieces]
        new = [piece for piece, name in zip(whole.pieces, names, strict=True) if name not in known]
        found = iter(run.work.map(partial(_survey, whole, column, setting.every), new))
        surveys = [known[name] if name in known else next(found) for name in names]
        named = {name: own for name, own in zip(names, surveys, strict=True) if name}
        totals, reviews = defaultdict[str, list[int]](lambda: [0, 0]), defaultdict[Any, list[Any]](list)
        for survey in surveys:
            for label, (rows, hashes) in survey.items():
                totals[label] = [totals[label][0] + rows, (totals[label][1] + hashes) % 2**64]
        _check_count(len(totals))
        for entry in record.entries(run.job.name, "review"):
            for label in {review.get("partition") for review in entry["reviews"]}:
                reviews[label].append(entry["hash"])
        repeats = Repeats.of(run, whole, column, setting.every)
        for label, mark in repeats.marks.items():
            totals[label].append(mark)
        digests = {label: digest(cleaning, totals[label], reviews[label])[:16] for label in in_order(totals)}
        by = {"column": column, "every": setting.every}
        supplied = {label: e for label, e in suppliers(earlier).items() if e["partition_by"] == by}
        present = {entry["run_id"]: entry for entry in supplied.values()}
        present = {run_id: e for run_id, e in present.items() if folder_of(record, e).is_dir()}
        done = {label: e["partitions"][label] for label, e in supplied.items() if e["run_id"] in present}
        if run.job.table.publish and not record.entries(run.job.name, "publish"):
            # What was cleaned before there was a target has not met the gates that guard one.
            configs = {r: read_manifest(folder_of(record, e))["config"] for r, e in present.items()}
            done |= {label: "" for label in done if not configs[supplied[label]["run_id"]]["publish"]}
        gone = done.keys() - digests.keys()
        if gone:
            gone -= {*read_manifest(folder_of(record, present[max(present)]))["scope"]["vanished"]}
        folders = {label: folder_of(record, supplied[label]) for label in done}
        return cls(whole, column, setting.every, surveys, named, digests, done, repeats, folders, gone)

    @property
    def by(self) -> PartitionBy:
        return {"column": self.column, "every": self.every}

    @property
    def vanished(self) -> list[str]:
        return in_order(self.done.keys() - self.digests.keys())

    def due(self, asked: str | None, *, everything: bool) -> list[str]:
        """Those of the partitions asked for, by default all, that need cleaning."""
        chosen = list(self.digests) if asked is None else select(list(self.digests), asked)
        return [label for label in chosen if everything or self.done.get(label) != self.digests[label]]

    def rows(self, wanted: Collection[str]) -> int:
        return sum(rows for own in self.surveys for label, (rows, _) in own.items() if label in wanted)

    def within(self, wanted: Collection[str], piece: Piece) -> Bools | None:
        """The rows of a piece that lie in these partitions."""
        present = self.surveys[piece.index]
        if not (own := [label for label in present if label in wanted]):
            return None
        if len(own) == len(present):
            return np.ones(piece.rows, bool)
        coded = labels(self.whole.read(piece, [self.column])[0], self.every)
        chosen: Bools = pc.is_in(coded.dictionary, pa.array(own)).to_numpy(False)[coded.indices.to_numpy()]
        return chosen


def _column(table: Table, schema: pa.Schema) -> str:
    setting = table.partition_by
    assert setting
    if setting.column in table.derived:
        raise InputError(
            f"`partition_by` needs a column that is published, and {setting.column!r} is derived. "
            "Name the column that it comes from, with `every: day`, `month` or `year`."
        )
    column = match_column(setting.column, schema.names, "partition_by")
    kind = schema.field(column).type
    dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if setting.every and not dated:
        raise InputError(f"`every` needs dates or times, but {column!r} holds {kind}. Remove it, or convert.")
    if pa.types.is_timestamp(kind) and not setting.every:
        raise InputError(f"{column!r} holds times. Write `partition_by: {{column: {column}, every: day}}`.")
    if not (
        dated or is_text(kind) or pa.types.is_integer(getattr(kind, "value_type", kind))
    ) or pa.types.is_nested(kind):
        raise InputError(f"Cannot partition by {column!r}, which holds {kind}. Use dates, integers or text.")
    return column


def _name(whole: Snapshot, column: str, every: Every | None, piece: Piece) -> str:
    """The same for a piece of the same file in a later run, or empty where that cannot be known."""
    if not whole.digests:
        return ""
    return digest(whole.digests[piece.file], piece.row_groups, column, every, str(whole.schema.types))[:16]


def _survey(whole: Snapshot, column: str, every: Every | None, piece: Piece) -> Survey:
    if not piece.rows:
        return {}
    table = whole.read(piece)
    coded, hashes = labels(table[column], every), row_hashes(table)
    _check_count(len(coded.dictionary))
    if whole.rejects is not None:  # text that did not parse is NULL in the table
        position = whole.rejects["row"].to_numpy() - piece.first_row
        own = (position >= 0) & (position < piece.rows)
        np.add.at(hashes, position[own], row_hashes(whole.rejects.select(["raw"]).filter(own)))
    codes, sums = coded.indices.to_numpy(), np.zeros(len(coded.dictionary), np.uint64)
    np.add.at(sums, codes, mix(hashes))
    found = zip(coded.dictionary.to_pylist(), np.bincount(codes).tolist(), sums.tolist(), strict=True)
    return {label: [rows, total] for label, rows, total in found}


def _check_count(partitions: int) -> None:
    if partitions > MAX_PARTITIONS:
        raise InputError(f"`partition_by` gives over {MAX_PARTITIONS:,} partitions. Choose a coarser column.")
