"""Sort one group that is larger than memory, with DuckDB."""

from __future__ import annotations

import mmap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pyarrow as pa

from farout import sql
from farout.stats.arrays import Floats

_SCHEMA = pa.schema({"value": pa.float64()})
_BATCH_ROWS = 1 << 17
_RELEASE_SECONDS = 0.01
_LEAST_BYTES = 64 << 20


@contextmanager
def sorted_on_disk(chunks: Iterable[Floats], memory: int, scratch: Path) -> Iterator[Floats]:
    """Give all the values of `chunks`, ascending, mapped from a file. The sort holds about `memory` bytes."""
    batches = (pa.record_batch([chunk], _SCHEMA) for chunk in chunks)
    with TemporaryFile(dir=scratch) as file:
        with (
            TemporaryDirectory(dir=scratch) as spill,
            sql.connect(scratch=Path(spill), memory=max(memory, _LEAST_BYTES)) as connection,
        ):
            connection.execute("set threads = 1")  # each thread needs memory, and callers run side by side
            connection.register("unsorted", pa.RecordBatchReader.from_batches(_SCHEMA, batches))
            for batch in connection.sql("from unsorted order by value").to_arrow_reader(_BATCH_ROWS):
                file.write(batch[0].to_numpy().data)
        file.flush()
        if not file.tell():
            yield np.empty(0)
            return
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with _releasing_pages(mapping):
            yield np.frombuffer(mapping)


@contextmanager
def _releasing_pages(mapping: mmap.mmap) -> Iterator[None]:
    """Keep unmapping the pages that were read. They count as the process's memory, on which Dask acts."""
    done = threading.Event()

    def release() -> None:
        while hasattr(mmap, "MADV_DONTNEED") and not done.wait(_RELEASE_SECONDS):
            mapping.madvise(mmap.MADV_DONTNEED)

    threading.Thread(target=release, daemon=True).start()
    try:
        yield
    finally:
        done.set()
