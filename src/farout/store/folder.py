"""Read a run folder: its manifest, rows of its tables, and rows of the source as they were read."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.access import Access, restrict
from farout.engine.expressions import Expressions
from farout.engine.outputs import files
from farout.engine.snapshot import decoded
from farout.errors import InputError
from farout.schemas.outputs import DROPPED
from farout.sql import identifier
from farout.stats.arrays import Ints
from farout.stats.hashing import as_text
from farout.stats.views import unviewed
from farout.store.files import RECORD
from farout.store.history import read_manifest
from farout.store.remote.mirror import fetch

RANGE_ROWS = 250_000


class NoSuchKeyError(InputError):
    """No row of a run has a key."""


def table_files(folder: Path, name: str) -> list[Path]:
    """Return the files of one of a committed run's tables, in order."""
    return files(fetch(folder, name), name)


class StoredTable:
    """One of a run's tables, read a row group at a time."""

    def __init__(self, folder: Path, name: str) -> None:
        self._groups: list[tuple[Path, pq.FileMetaData, int]] = []
        for path in table_files(folder, name):
            with pq.ParquetFile(path) as file:
                self.schema: pa.Schema = file.schema_arrow
                self._groups += [(path, file.metadata, i) for i in range(file.num_row_groups)]
        self._starts = np.cumsum([0, *(metadata.row_group(i).num_rows for _, metadata, i in self._groups)])
        self._latest: tuple[tuple[int, list[str]], pa.Table] | None = None

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def rows(self) -> Ints:
        """The source's row number for each row, in ascending order."""
        name = "_row" if "_row" in self.schema.names else "row"
        rows: Ints = self.read([name])[name].to_numpy()
        return rows

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return self.take(np.arange(len(self)), columns)

    def take(self, positions: Ints, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows at ascending positions."""
        names = self.schema.names if columns is None else list(columns)
        cuts = np.searchsorted(positions, self._starts)
        parts = []
        for group in np.flatnonzero(np.diff(cuts)).tolist():
            local, table = (
                positions[cuts[group] : cuts[group + 1]] - self._starts[group],
                self._group(group, names),
            )
            parts.append(
                table.slice(local[0], len(local))
                if local[-1] - local[0] == len(local) - 1
                else table.take(local)
            )
        return pa.concat_tables(parts) if parts else pa.Table.from_batches([], self.schema).select(names)

    def about(self, rows: Ints, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows that belong to these ascending row numbers of the source."""
        if not len(rows):
            return self.take(rows, columns)
        first, last = np.searchsorted(self.rows, [rows[0], rows[-1] + 1])
        return self.take(first + np.flatnonzero(np.isin(self.rows[first:last], rows)), columns)

    def _group(self, group: int, names: list[str]) -> pa.Table:
        if self._latest is None or self._latest[0] != (group, names):
            path, metadata, number = self._groups[group]
            with pq.ParquetFile(path, metadata=metadata) as file:
                table = file.read_row_group(number, names).select(names)
            self._latest = (group, names), unviewed(table)
        return self._latest[1]


class RunFolder:
    """A committed run. `folder["flagged"]` opens one of its tables."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self._tables: dict[str, StoredTable] = {}

    def __getitem__(self, name: str) -> StoredTable:
        if name not in self._tables:
            self._tables[name] = StoredTable(self.path, name)
        return self._tables[name]

    @property
    def rows(self) -> int:
        return int(self.manifest["rows"]["source"])

    @property
    def access(self) -> Access | None:
        """Who may read the source, and so a copy of it; None for everybody."""
        access: Access | None = self.manifest["source"]["read"].get("access")
        return access

    @cached_property
    def schema(self) -> pa.Schema:
        """The source's schema."""
        treated = self["treated"].schema
        described = zip(treated, self.manifest["source"]["schema"], strict=True)
        return pa.schema(
            [field.with_nullable(column["nullable"]) for field, column in described], treated.metadata
        )

    @cached_property
    def derived(self) -> dict[str, str]:
        """The SQL of each column that the source lacks: those under `derived`, and calls in `group_by`."""
        named: dict[str, str] = self.manifest["config"]["derived"]
        calls = [name for name in self.manifest["group_by"] if name not in (*self.schema.names, *named)]
        return named | dict(zip(calls, calls, strict=True))

    @cached_property
    def reviews(self) -> list[dict[str, Any]]:
        """The reviews that the run read, each with its `outcome` and, if it found one, its `row`."""
        path = fetch(self.path, "inputs/") / "inputs" / "reviews.json"
        return list(json.loads(path.read_bytes())) if path.exists() else []

    def check_outside(self, target: Path) -> None:
        """Refuse to write a file among the run folders."""
        above = target.resolve().parents
        if self.path.resolve() in above or any((path / RECORD).exists() for path in above[1:3]):
            raise InputError(
                f"{target} lies among the run folders, which must not change. Give another path."
            )

    @contextmanager
    def new_copy(self, target: Path) -> Iterator[Path]:
        """Yield a path to write some of the run's data to. The file then appears whole, as `target`."""
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists, and farout will not overwrite it. Give a new file's name.")
        if not target.parent.is_dir():
            raise InputError(f"There is no folder {target.parent}. Create it, or give another path.")
        self.check_outside(target)
        with TemporaryDirectory(prefix=".farout-", dir=target.parent) as scratch:
            yield (path := Path(scratch) / target.name)
            restrict(path, self.access)
            path.rename(target)

    def row_ranges(self) -> Iterator[Ints]:
        """Yield the source's row numbers in batches."""
        for first in range(1, self.rows + 1, RANGE_ROWS):
            yield np.arange(first, min(first + RANGE_ROWS, self.rows + 1))

    def source(self, rows: Ints, columns: Sequence[str] | None = None) -> pa.Table:
        """Return ascending rows of the source, before any treatment. `columns` may name derived ones too."""
        names = self.schema.names if columns is None else list(dict.fromkeys(columns))
        if not set(names) <= set(self.schema.names):
            derived = {n: self.evaluate(rows, identifier(n)) for n in names if n not in self.schema.names}
            return pa.table({n: derived[n] if n in derived else self.source(rows, [n])[0] for n in names})
        removed = self["quarantine"].rows
        before = np.searchsorted(removed, rows)
        gone = np.searchsorted(removed, rows, "right") > before
        table = self["treated"].take((rows - 1 - before)[~gone], names)
        if gone.any():
            both = zip(table.columns, self["quarantine"].take(before[gone], names).columns, strict=True)
            order = np.where(gone, table.num_rows + gone.cumsum(), (~gone).cumsum()) - 1
            columns_ = [
                pa.chunked_array([*kept.cast(other.type).chunks, *other.chunks]) for kept, other in both
            ]
            table = pa.table(columns_, names).take(order)
        changes = self["changes"].about(rows, ["row", "column", "old"])
        for name in set(changes["column"].unique().to_pylist()) & set(names):
            of_column = changes.filter(pc.equal(changes["column"], name))
            changed = pa.array(np.isin(rows, of_column["row"].to_numpy()))
            old = of_column["old"].cast(table[name].type).combine_chunks()
            restored = pc.replace_with_mask(table[name].combine_chunks(), changed, old)
            table = table.set_column(names.index(name), name, restored)
        schema = pa.schema(map(self.schema.field, names))
        return pa.Table.from_arrays(decoded(table, schema).columns, schema=schema)

    def without_dropped(self, quarantine: pa.Table) -> pa.Table:
        """Narrow some quarantined rows to those that failed the contract or did not parse."""
        if not self.manifest["dropped"]:
            return quarantine
        if any(name.startswith(DROPPED) for name in self.manifest["files"]):
            return quarantine.filter(~np.isin(quarantine["_row"].to_numpy(), self[DROPPED].rows))
        # Release 0.4 kept no such list.
        return quarantine.filter(pc.invert(pc.ends_with(quarantine["_reason"], ", dropped")))

    def failed_contract(self, rows: Ints) -> dict[int, str]:
        """Return the reason for each of these rows that was quarantined before it was assessed."""
        failed = self.without_dropped(self["quarantine"].about(rows, ["_row", "_reason"]))
        return dict(zip(failed["_row"].to_pylist(), failed["_reason"].to_pylist(), strict=True))

    def find(self, row: int | None, key: Sequence[str] = ()) -> int:
        """Return the row with this number or else this key, whose parts are VALUE or COLUMN=VALUE."""
        if row is not None:
            if not 1 <= row <= self.rows:
                raise InputError(f"There is no row {row}: the run's rows go from 1 to {self.rows:,}.")
            return row
        wanted = {
            name: _as_stored(text, self.schema.field(name).type) for name, text in self._key(key).items()
        }
        found = []
        for rows in self.row_ranges():
            texts = as_text(self.source(rows, list(wanted)))
            equal = [pc.equal(texts[name], text).fill_null(False).to_numpy() for name, text in wanted.items()]
            found += rows[np.logical_and.reduce(equal)][:10].tolist()
        shown = ", ".join(f"{name}={text}" for name, text in wanted.items())
        if not found:
            raise NoSuchKeyError(f"No row has {shown}. Check the key, or give --row.")
        if len(found) > 1:
            raise InputError(f"Several rows have {shown}, such as {found[0]} and {found[1]}. Give --row.")
        return int(found[0])

    def _key(self, parts: Sequence[str]) -> dict[str, str]:
        names = self.manifest["key"]
        if not names:
            raise InputError("This run's table has no `key`. Give --row.")
        if len(parts) != len(names):
            raise InputError(f"The key is {', '.join(names)}. Give --key once for each of its columns.")
        named = {name: p[len(name) + 1 :] for name in names for p in parts if p.startswith(f"{name}=")}
        return named if len(named) == len(names) else dict(zip(names, parts, strict=True))

    def evaluate(self, rows: Ints, expression: str) -> pa.ChunkedArray:
        """Evaluate SQL on rows' source and derived columns. A row that failed the contract gives NULL."""
        bound = Expressions.bind(self.derived | {"_farout": expression}, self.schema)
        valid = ~np.isin(rows, list(self.failed_contract(rows)))
        return bound.evaluate(self.source(rows, bound.needs.names), valid)["_farout"]


def _as_stored(typed: str, kind: pa.DataType) -> str:
    """Return a typed key value as `as_text` gives it. A time is in any ISO form, by default in UTC."""
    if not pa.types.is_timestamp(kind) or re.search(r"\.\d{7}", typed):  # Python would drop nanoseconds
        return typed
    try:
        time = pa.array([datetime.fromisoformat(typed)], kind)
    except (ValueError, OverflowError):
        return typed
    return str(as_text(pa.table({"": time}))[0][0].as_py())
