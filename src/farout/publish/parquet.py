"""A Parquet file as the target. The switch is a rename."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout import secrets
from farout.access import restrict
from farout.engine.parquet import Writer
from farout.errors import FaroutError, InputError
from farout.publish.content import among, filtered, row_groups
from farout.publish.file_access import copy_access
from farout.publish.places import check_file, refuse_opened
from farout.publish.target import Delivery, Patch, Rows, Tally, Target
from farout.store.files import sync
from farout.store.partitions import labels

_MARK = b"farout:published"
_GROUP_ROWS, _GROUP_BYTES = 100_000, 32 << 20


class Parquet(Target):
    def label(self, suffix: str = "") -> str:
        return secrets.scrub(str(self._path(suffix)))

    def inspect(self) -> list[str | None]:
        with self._explained():
            return [self._inspect(suffix) for suffix in self.suffixes]

    def deliver(self, run_id: str, deliveries: Sequence[Delivery], scratch: Path, memory: int) -> None:
        staged: dict[Path, Path] = {}
        with self._explained():
            try:
                for delivery in deliveries:
                    rows, path = self._rows(delivery), self._path(delivery.suffix).resolve()
                    path.parent.mkdir(parents=True, exist_ok=True)
                    for left in path.parent.glob(
                        f".{glob.escape(path.name)}.*.staged"
                    ):  # by a killed process
                        left.unlink(missing_ok=True)
                    staged[path] = path.with_name(f".{path.name}.{os.urandom(4).hex()}.staged")
                    self._stage(rows, run_id, staged[path], path)
                # The treated table goes last: once it is the new one, so are the others.
                for path, copy in reversed(staged.items()):
                    copy.replace(path)
                    sync(path.parent)
            finally:
                for copy in staged.values():
                    copy.unlink(missing_ok=True)

    def _path(self, suffix: str) -> Path:
        text = secrets.expand(self.settings.path or "")
        if "://" in text or not text.lower().endswith(".parquet"):
            raise InputError(
                f"`publish.path` is {secrets.scrub(text)!r}. Give a local file whose name ends in .parquet, "
                "or `url` and `table` for a database."
            )
        path = self.job.base / Path(text).expanduser()
        return path.with_stem(path.stem + suffix)

    def _inspect(self, suffix: str) -> str | None:
        path = self._path(suffix)
        check_file(self, suffix, path)
        if not path.exists():
            return None
        if not path.is_file():
            raise InputError(f"{self.label(suffix)} is not a file. Choose another `publish.path`.")
        try:
            metadata = pq.read_metadata(path).metadata or {}
        except pa.ArrowInvalid:
            metadata = {}
        if (run_id := self.held(suffix, metadata.get(_MARK, b"").decode(errors="replace"))) is None:
            refuse_opened(self, suffix, path)
        return run_id

    def _rows(self, delivery: Delivery) -> Rows:
        held, path = self._inspect(delivery.suffix), self._path(delivery.suffix)
        patch = delivery.since(held) if held else None
        if patch is None or not pq.read_schema(path).equals(patch.rows.schema):
            return delivery.whole()
        return Rows(patch.rows.schema, lambda: _regrouped(chain(_untouched(path, patch), patch.rows.read())))

    def _stage(self, rows: Rows, run_id: str, copy: Path, path: Path) -> None:
        copy.touch(0o600 if path.exists() else 0o666)
        restrict(copy, self.access)
        schema = rows.schema.with_metadata((rows.schema.metadata or {}) | {_MARK: self.marked("", run_id)})
        tally = Tally(schema)
        with Writer(copy, schema) as writer:
            for table in rows.read():
                writer.write(tally.add(table))
        sync(copy)
        found = Tally(schema)
        for table in row_groups([copy]):
            found.add(table)
        tally.check(str(path), found.rows, found.values)
        if path.exists():
            copy_access(path, copy)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise FaroutError(
                    f"The disk is full. Free some space and run again. ({self.label()})"
                ) from None
            cause = os.strerror(error.errno) if error.errno else error
            raise InputError(f"Cannot publish to {self.label()}: {cause}. Check `publish.path`.") from None


def _untouched(path: Path, patch: Patch) -> Iterator[pa.Table]:
    for table in row_groups([path]):
        yield filtered(table, pc.invert(among(labels(table[patch.column], patch.every), patch.labels)))


def _regrouped(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, or each day's publish would add a row group of its own."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        held.append(table)
        rows, size = rows + table.num_rows, size + table.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)
