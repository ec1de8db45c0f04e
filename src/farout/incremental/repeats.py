"""Apply the contract's `unique` checks across partitions, since no one partition can settle them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.contract.binding import Unique
from farout.contract.checks import Checker
from farout.contract.duplicates import repeated_rows
from farout.engine.snapshot import REJECTS, Snapshot
from farout.engine.workspace import Workspace
from farout.incremental.streams import snapshot_stream
from farout.incremental.survey import sum_by_label
from farout.schemas.contract import load_contract
from farout.stats.hashing import mix, row_hashes
from farout.store.partitions import Partitioning


@dataclass(frozen=True)
class Repeats:
    failing: dict[Unique, Counter[int]] = field(default_factory=dict)
    """For each check, the source's rows that fail it, by a hash of its columns and the partition column."""
    marks: Counter[str] = field(default_factory=Counter)
    """By partition, a sum that changes when one of its rows starts or stops repeating."""

    @classmethod
    def of(
        cls, run: RunContext, by: Partitioning, schema: pa.Schema, read: Callable[[Sequence[str]], Snapshot]
    ) -> Repeats:
        """`read(columns)` returns at least those rows of the source that repeat in these columns."""
        found, setting = cls(), run.job.table.contract
        if setting is None or not by.column:
            return found
        checks = Checker.bind(load_contract(setting, run.job.base), schema).unique
        # Rows that agree on the partition column lie in one partition, where `validate` finds them.
        for unique in (unique for unique in checks if by.column not in unique):
            rows = read(unique.columns)
            failing = replace(snapshot_stream(rows), only=repeated_rows(rows, unique, run.work))
            for table in failing.tables([by.column, *unique]):
                found.failing.setdefault(unique, Counter()).update(row_hashes(table).tolist())
                sums = sum_by_label(by.labels(table), mix(row_hashes(table)) >> np.uint64(32))
                found.marks.update({label: total for label, (_, total) in sums.items()})
        return found

    def rejecting(self, part: Snapshot, by: Partitioning, work: Workspace) -> Snapshot:
        """Return `part` with those rows rejected that repeat only outside it."""
        rejects = [] if part.rejects is None else [part.rejects]
        for unique, failing in self.failing.items():
            wanted, matches = np.fromiter(failing, np.uint64), defaultdict[int, list[int]](list)
            for table, rows in snapshot_stream(part).read([*by.columns, *unique]):
                chosen = np.isin(hashes := row_hashes(table), wanted)
                for name, row in zip(hashes[chosen].tolist(), rows[chosen].tolist(), strict=True):
                    matches[name].append(row)
            # Where more rows match than fail, the check spares one of them, and `validate` knows which.
            if found := [row for name, same in matches.items() if len(same) <= failing[name] for row in same]:
                added = np.setdiff1d(found, repeated_rows(part, unique, work))
                reason = pa.repeat(f"{', '.join(unique)}: not unique", len(added))
                rejects.append(pa.table([added, reason, pa.nulls(len(added), pa.string())], schema=REJECTS))
        return replace(part, rejects=pa.concat_tables(rejects)) if rejects else part
