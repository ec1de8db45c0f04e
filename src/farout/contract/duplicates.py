"""Find repeated values anywhere in a table, which a check of one batch cannot."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from farout import sql
from farout.engine.snapshot import Snapshot, decoded
from farout.engine.workspace import Workspace
from farout.stats.arrays import Ints


def repeated_rows(snapshot: Snapshot, columns: Sequence[str], work: Workspace) -> Ints:
    """The rows, ascending, that share their values in `columns` with another. NULL repeats nothing."""
    return work.run_on_worker(_repeated_rows, snapshot, columns, work)


def _repeated_rows(snapshot: Snapshot, columns: Sequence[str], work: Workspace) -> Ints:
    names = [f"c{i}" for i in range(len(columns))]
    fields = [(name, snapshot.schema.field(column).type) for name, column in zip(names, columns, strict=True)]
    schema = pa.schema([*fields, ("position", pa.int64())])

    def batches() -> Iterator[pa.RecordBatch]:
        for piece in snapshot.pieces:
            values = decoded(snapshot.read(piece, columns), snapshot.schema).columns
            rows = np.arange(piece.first_row, piece.first_row + piece.rows)
            yield from pa.table([*values, rows], schema=schema).to_batches()

    listed = ", ".join(names)
    with sql.connect(scratch=work.scratch, memory=max(work.worker_bytes, 1 << 27)) as connection:
        connection.register("once", pa.RecordBatchReader.from_batches(schema, batches()))
        connection.execute(
            f"create temp table repeats as select {listed} from once group by all having count(*) > 1"
        )
        if not connection.execute("from repeats limit 1").fetchall():
            return np.empty(0, np.int64)
        connection.register("again", pa.RecordBatchReader.from_batches(schema, batches()))
        found = connection.sql(f"select position from again join repeats using ({listed})").to_arrow_table()
    return np.sort(found["position"].to_numpy())
