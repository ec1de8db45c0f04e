"""Hold a partitioned table to its contract's `unique` checks, which no one partition can settle."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.contract.binding import Unique
from farout.contract.checks import Checker
from farout.contract.duplicates import repeated_rows
from farout.engine.snapshot import REJECTS, Snapshot
from farout.engine.workspace import Workspace
from farout.schemas.contract import load_contract
from farout.schemas.manifest import Every
from farout.stats.arrays import Ints
from farout.stats.hashing import mix, row_hashes
from farout.store.partitions import labels


@dataclass(frozen=True)
class Repeats:
    rows: dict[Unique, Ints]
    """By set of unique columns, the rows of the whole source that repeat."""
    marks: Counter[str]
    """By partition, a sum that changes when one of its rows starts or stops repeating."""

    @classmethod
    def of(cls, run: RunContext, whole: Snapshot, column: str, every: Every | None) -> Repeats:
        setting = run.job.table.contract
        if setting is None or not whole.rows:
            return cls({}, Counter())
        unique = Checker.bind(load_contract(setting, run.job.base), whole.schema).unique
        # Rows that agree on the partition column lie in one partition, where `validate` finds them.
        rows = {names: repeated_rows(whole, names, run.work) for names in unique if column not in names}
        marks = Counter[str]()
        for names, repeated in rows.items():
            for piece in whole.pieces:
                first, last = np.searchsorted(repeated, [piece.first_row, piece.first_row + piece.rows])
                if first < last:
                    table = whole.read(piece, [column, *names]).take(repeated[first:last] - piece.first_row)
                    coded = labels(table[column], every)
                    sums = np.zeros(len(coded.dictionary), np.uint64)
                    np.add.at(sums, coded.indices.to_numpy(), mix(row_hashes(table)) >> np.uint64(32))
                    marks.update(dict(zip(coded.dictionary.to_pylist(), sums.tolist(), strict=True)))
        return cls(rows, marks)

    def rejecting(self, part: Snapshot, origin: Ints, work: Workspace) -> Snapshot:
        """`part`, with the rows rejected that repeat only outside it. `origin` are its rows in the source."""
        rejects = [] if part.rejects is None else [part.rejects]
        for names, repeated in self.rows.items():
            if len(own := np.flatnonzero(np.isin(origin, repeated)) + 1):
                own = np.setdiff1d(own, repeated_rows(part, names, work))
                reason = pa.repeat(f"{', '.join(names)}: not unique", len(own))
                rejects.append(pa.table([own, reason, pa.nulls(len(own), pa.string())], schema=REJECTS))
        return replace(part, rejects=pa.concat_tables(rejects)) if rejects else part
