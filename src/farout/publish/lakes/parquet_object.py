"""A Parquet file on object storage as the target. An object appears only once its upload is complete."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from farout import secrets
from farout.buckets import Bucket
from farout.engine.parquet import Writer
from farout.errors import InputError
from farout.publish.columns import TargetColumn
from farout.publish.parquet import MARK
from farout.publish.places import refuse_overlap
from farout.publish.separate import Change, Existing, SeparateTables
from farout.schemas.sections.source import Source
from farout.sources.files.places import label_of

_TAIL_BYTES = 8
"""The footer's length, and the magic number."""


class ParquetObject(SeparateTables):
    def label(self, suffix: str = "") -> str:
        return label_of(self._place(suffix))

    def as_source(self, suffix: str = "") -> Source:
        path = self._place(suffix).url() if suffix else self.settings.path
        return Source(path=path, format="parquet", options=self.settings.options)

    def can_patch(self, column: str) -> bool:
        return False

    def columns(self, schema: pa.Schema) -> Sequence[TargetColumn]:
        return [TargetColumn(field.name, field.type) for field in schema]

    def describe(self, suffix: str) -> Existing | None:
        refuse_overlap(self, suffix, place := self._place(suffix))
        with place.explained():
            try:
                size = place.store.head(place.key)["size"]
            except FileNotFoundError:
                return None

            def last(length: int) -> bytes:
                return bytes(place.store.get_range(place.key, start=max(size - length, 0), end=size))

            if size < _TAIL_BYTES or (tail := last(_TAIL_BYTES))[4:] != b"PAR1":
                return Existing("", [])
            schema = pq.read_schema(pa.BufferReader(last(int.from_bytes(tail[:4], "little") + _TAIL_BYTES)))
        return Existing((schema.metadata or {}).get(MARK, b"").decode(errors="replace"), schema.names)

    def stamp(self) -> str | None:
        with self._file.explained():
            return str(self._file.store.head(self._file.key)["e_tag"])

    def commit(self, change: Change) -> None:
        place, copy = self._place(change.suffix), change.scratch / "upload.parquet"
        with Writer(copy, change.rows.schema.with_metadata({MARK: change.comment})) as writer:
            for table in change.rows.read():
                writer.write(table)
        with place.explained():
            place.store.put(place.key, copy)
        copy.unlink()

    @cached_property
    def _file(self) -> Bucket:
        file = Bucket.at(secrets.expand(self.settings.path or ""), self.settings.options)
        if not file.key.lower().endswith(".parquet"):
            raise InputError(
                f"`publish.path` is {label_of(file)!r}. Give a name that ends in .parquet, or set `format` "
                "to delta or iceberg."
            )
        return file

    def _place(self, suffix: str) -> Bucket:
        key = PurePosixPath(self._file.key)
        return self._file.with_key(str(key.with_stem(key.stem + suffix)))
