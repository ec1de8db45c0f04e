"""The flags of a table's current runs, grouped into findings and ranked by what is at stake.

A finding is one flagged cell, or a run of cells that share one fault. It is known by its rank, from 0.
A position is the index of a flag in `Queue.flags`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from farout import sql
from farout.stats.arrays import Bools, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import Hashes, mix, row_hashes
from farout.ui.flags import SCHEMA

if TYPE_CHECKING:
    import duckdb

MENUS = ("column", "level", "cause", "group", "partition")
_MENU_CHOICES = 300


class Filter(BaseModel, frozen=True):
    """An empty field matches every flag."""

    search: str = Field("", max_length=500)
    column: str = ""
    level: str = ""
    cause: str = ""
    group: str = ""
    partition: str = ""

    def given(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)


class Queue:
    """It never changes: decisions are a mask over its flags, and a new run makes a new queue."""

    def __init__(self, runs: Mapping[str, pa.Table], *, by_impact: bool) -> None:
        self.run_ids = list(runs)
        flags = pa.concat_tables([SCHEMA.empty_table(), *runs.values()])
        self.flags = flags.append_column("position", pa.array(np.arange(len(flags), dtype=np.int32)))
        self.run: Ints = np.repeat(np.arange(len(runs)), [len(table) for table in runs.values()])
        self.row: Ints = flags["row"].to_numpy()
        self.extreme: Bools = pc.equal(flags["level"], "extreme").to_numpy()
        self.columns = pc.unique(flags["column"])
        self.column: Ints = pc.index_in(flags["column"], self.columns).to_numpy()
        self.finding = self._rank(by_impact)
        self._by_finding = np.argsort(self.finding, kind="stable")
        self._starts = np.append(0, np.cumsum(np.bincount(self.finding)))
        self._checksums: Hashes = np.zeros(len(self._starts) - 1, np.uint64)
        np.add.at(self._checksums, self.finding, mix(row_hashes(flags.select(["cell", "suggestion"]))))
        self._batches = self.flags.to_batches()
        self._batch_starts = np.cumsum([0, *map(len, self._batches)])

    def _rank(self, by_impact: bool) -> Ints:
        """Each flag's finding. They are ranked by impact where that is set, and else extremes come first."""
        first_row = self.flags["finding"].to_numpy()
        names = (self.run * len(self.columns) + self.column) * (first_row.max(initial=0) + 1) + first_row
        finding = np.unique(names, return_inverse=True)[1]
        stake = np.bincount(finding, np.fmax(as_floats(self.flags["stake"]), 0))
        extreme = np.bincount(finding, self.extreme) > 0
        order = np.lexsort((~extreme, -stake) if by_impact else (-stake, ~extreme))
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order))
        return rank[finding]

    def decided(self, reviewed: Hashes) -> Bools:
        """Which flags are among the `reviewed` cells."""
        among: Bools = pc.is_in(self.flags["cell"], pa.array(reviewed)).to_numpy()
        return among

    def matching(self, wanted: Filter) -> Bools:
        """Which flags pass the filter. Each word of the search must be in the flag's text."""
        given = wanted.given()
        words = re.sub(r"(?<=\d),(?=\d{3})", "", given.pop("search", "")).lower().split()
        tests = [*(f"{sql.identifier(name)} = ?" for name in given), *["contains(search, ?)"] * len(words)]
        if not tests:
            return np.ones(len(self.row), bool)
        with _database().cursor() as cursor:
            cursor.register("flags", self.flags)
            query = f"select position from flags where {' and '.join(tests)}"
            found = cursor.execute(query, [*given.values(), *words]).fetchnumpy()["position"]
        mask = np.zeros(len(self.row), bool)
        mask[found] = True
        return mask

    def findings(self, chosen: Bools) -> Ints:
        """The findings that have any of the `chosen` flags, in order."""
        present = np.zeros(len(self._starts) - 1, bool)
        present[self.finding[chosen]] = True
        return np.flatnonzero(present)

    def positions(self, finding: int) -> Ints:
        """A finding's flags, in row order."""
        return self._by_finding[self._starts[finding] : self._starts[finding + 1]]

    def finding_id(self, finding: int) -> str:
        """Return what a page calls a finding. It outlasts a new run only if its values and suggestions do."""
        return f"{self.row[self.positions(finding)[0]]}-{self._checksums[finding]:016x}"

    def find(self, finding_id: str) -> int | None:
        """Return the finding with this id, unless a later run has changed or removed it."""
        if not (parts := re.fullmatch("[0-9]+-([0-9a-f]{16})", finding_id)):
            return None
        candidates = np.flatnonzero(self._checksums == np.uint64(int(parts[1], 16))).tolist()
        return next((finding for finding in candidates if self.finding_id(finding) == finding_id), None)

    def digest(self, findings: Ints) -> str:
        """Return a checksum of some findings, to tell whether they are still those that a page showed."""
        return f"{self._checksums[findings].sum():016x}"

    def of_rows(self, run_id: str, rows: Ints, column: int) -> Ints:
        """The positions of the flags that one run has in these rows of one column."""
        run = self.run_ids.index(run_id)
        start, end = np.searchsorted(self.run, [run, run + 1])
        first, last = start + np.searchsorted(self.row[start:end], [rows.min(), rows.max() + 1])
        within = np.isin(self.row[first:last], rows) & (self.column[first:last] == column)
        at: Ints = first + np.flatnonzero(within)
        return at

    def records(self, positions: Sequence[int] | Ints) -> list[dict[str, Any]]:
        """A few flags, each with its `run_id`."""
        batches = np.searchsorted(self._batch_starts, positions, "right") - 1
        return [
            self._batches[batch].slice(at - self._batch_starts[batch], 1).to_pylist()[0]
            | {"run_id": self.run_ids[self.run[at]]}
            for batch, at in zip(batches, positions, strict=True)
        ]

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """For each of `MENUS`, the values with the most flags."""
        choices = {}
        for name in MENUS:
            counts = pa.Table.from_struct_array(pc.value_counts(self.flags[name]))
            values = counts.sort_by([("counts", "descending")])["values"][:_MENU_CHOICES].to_pylist()
            choices[name] = [value for value in values if value]
        return choices


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return sql.connect()
