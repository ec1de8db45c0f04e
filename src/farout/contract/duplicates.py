"""Find repeated values anywhere in a table, which a check of one batch cannot."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from farout import sql
from farout.contract.binding import Unique
from farout.engine.snapshot import Snapshot, decoded
from farout.engine.workspace import Workspace
from farout.stats.arrays import Ints
from farout.stats.floats import nan_as_null

_SPARED = {"all": "0", "exclude_first": "min(position)", "exclude_last": "max(position)"}


def repeated_rows(snapshot: Snapshot, unique: Unique, work: Workspace) -> Ints:
    """Return the rows, ascending, that fail `unique`. A missing value repeats nothing."""
    return work.run_on_worker(_repeated_rows, snapshot, unique, work)


def _repeated_rows(snapshot: Snapshot, unique: Unique, work: Workspace) -> Ints:
    columns = unique.columns
    names = [f"c{i}" for i in range(len(columns))]
    fields = [(name, snapshot.schema.field(column).type) for name, column in zip(names, columns, strict=True)]
    schema = pa.schema([*fields, ("position", pa.int64())])

    def batches() -> Iterator[pa.RecordBatch]:
        for piece in snapshot.pieces:
            values = nan_as_null(decoded(snapshot.read(piece, columns), snapshot.schema)).columns
            rows = np.arange(piece.first_row, piece.first_row + piece.rows)
            yield from pa.table([*values, rows], schema=schema).to_batches()

    listed = ", ".join(names)
    with sql.connect(scratch=work.scratch, memory=max(work.worker_bytes, 1 << 27)) as connection:
        connection.register("once", pa.RecordBatchReader.from_batches(schema, batches()))
        connection.execute(
            f"create temp table repeats as select {listed}, {_SPARED[unique.report]} as spared "
            "from once group by all having count(*) > 1"
        )
        if not connection.execute("from repeats limit 1").fetchall():
            return np.empty(0, np.int64)
        connection.register("again", pa.RecordBatchReader.from_batches(schema, batches()))
        found = connection.sql(
            f"select position from again join repeats using ({listed}) where position <> spared"
        ).to_arrow_table()
    return np.sort(found["position"].to_numpy())
