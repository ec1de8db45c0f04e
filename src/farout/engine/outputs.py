"""The tables that a run writes: in its folder, or in memory when it has none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from farout.engine.parquet import Writer
from farout.engine.snapshot import decoded


@dataclass(frozen=True)
class Outputs:
    folder: Path | None
    _held: dict[str, dict[int, list[pa.Table]]] = field(default_factory=dict, init=False)

    @contextmanager
    def writer(
        self, name: str, schema: pa.Schema, part: int = 0, parts: int = 1
    ) -> Iterator[Callable[[pa.Table], None]]:
        """Write one part of `NAME.parquet`. With several parts, that is a folder."""
        if self.folder is None:
            held = self._held.setdefault(name, {})[part] = []
            yield lambda table: held.append(
                pa.Table.from_arrays(decoded(table, schema).columns, schema=schema)
            )
            if not held:
                held.append(pa.Table.from_batches([], schema))
            return
        path = self.folder / f"{name}.parquet"
        if parts > 1:
            path /= f"part-{part:06}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        with Writer(path, schema) as writer:
            yield writer.write

    def read(self, name: str) -> pa.Table:
        if self.folder is None:
            parts = self._held[name]
            return pa.concat_tables([table for part in sorted(parts) for table in parts[part]])
        return pa.concat_tables(pq.ParquetFile(path).read() for path in files(self.folder, name))


def files(folder: Path, name: str) -> list[Path]:
    """Return the file, or the parts in order, of a run folder's `NAME.parquet`."""
    path = folder / f"{name}.parquet"
    return sorted(path.glob("part-*.parquet")) if path.is_dir() else [path]
