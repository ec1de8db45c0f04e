"""A Parquet file as the target. The switch is a rename."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from farout import secrets
from farout.access import restrict
from farout.engine.parquet import Writer
from farout.errors import FaroutError, InputError
from farout.publish.file_access import copy_access
from farout.publish.mark import Mark
from farout.publish.places import check_file, refuse_opened
from farout.publish.target import Counts, Patch, Rows, Target, Update
from farout.schemas.sections.source import Source
from farout.store.column_types import conform
from farout.store.files import sync
from farout.store.ledger import WHOLE
from farout.store.partition_rows import filtered, joined, read_batches
from farout.store.partitions import Partitioning

MARK = b"farout:published"


class Parquet(Target):
    def label(self, suffix: str = "") -> str:
        return secrets.scrub(str(self._path(suffix)))

    def inspect(self) -> list[Mark | None]:
        with self._explained():
            return [self._inspect(suffix) for suffix in self.suffixes]

    def count(self, by: Partitioning) -> Mapping[str, int]:
        with self._explained():
            if not by.column:
                return {WHOLE: pq.read_metadata(self._path("")).num_rows}
            present = by.column in pq.read_schema(self._path("")).names
            return by.count(read_batches([self._path("")], by.columns)) if present else {}

    def as_source(self) -> Source:
        return Source(path=self.settings.path, format="parquet")

    def write(self, mark: Mark, updates: Sequence[Update], scratch: Path, memory: int) -> None:
        staged: dict[Path, Path] = {}
        with self._explained():
            try:
                for update in updates:
                    rows, path = self._rows(update), self._path(update.suffix).resolve()
                    path.parent.mkdir(parents=True, exist_ok=True)
                    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.staged"):
                        leftover.unlink(missing_ok=True)
                    staged[path] = path.with_name(f".{path.name}.{os.urandom(4).hex()}.staged")
                    self._stage(rows, mark, staged[path], path)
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
                f"`publish.path` is {secrets.scrub(text)!r}. Give a file whose name ends in .parquet, "
                "or set `format` to delta or iceberg, or give `url` and `table` for a database."
            )
        path = self.job.base / Path(text).expanduser()
        return path.with_stem(path.stem + suffix)

    def _inspect(self, suffix: str) -> Mark | None:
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
        if (mark := self.read_mark(suffix, metadata.get(MARK, b"").decode(errors="replace"))) is None:
            refuse_opened(self, suffix, path)
        return mark

    def _rows(self, update: Update) -> Rows:
        mark, path = self._inspect(update.suffix), self._path(update.suffix)
        if mark is None:
            return update.rows()
        patch, old = update.patch(mark), pq.read_schema(path)
        if patch and old.equals(patch.rows.schema):
            # Small tables are joined, or each publish would add a row group of its own.
            return Rows(patch.rows.schema, lambda: joined(chain(_untouched(path, patch), patch.rows.read())))
        rows = update.rows()
        if update.old_columns(mark) and (added := update.added_columns(mark, old.names, rows.schema.names)):
            raise self.would_lose(update.suffix, added[0], "Move them to a file of their own.")
        return rows

    def _stage(self, rows: Rows, mark: Mark, copy: Path, path: Path) -> None:
        copy.touch(0o600 if path.exists() else 0o666)
        restrict(copy, self.access)
        schema = rows.schema.with_metadata((rows.schema.metadata or {}) | {MARK: mark.added_to("")})
        sent = Counts(schema)
        with Writer(copy, schema) as writer:
            for table in rows.read():
                writer.write(sent.add(table))
        sync(copy)
        found = Counts(schema)
        for table in read_batches([copy]):
            found.add(table)
        sent.check(str(path), found.rows, found.values)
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
    replaced = set(patch.labels)
    for table in read_batches([path]):
        yield conform(filtered(table, ~patch.by.within(table, replaced)), patch.rows.schema)
