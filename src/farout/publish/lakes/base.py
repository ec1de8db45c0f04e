"""What the targets at a path or in a catalog share: their place, and the types that lake formats hold."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

import pyarrow as pa

from farout.access import restrict
from farout.buckets import Bucket
from farout.errors import InputError
from farout.publish.columns import TargetColumn, plain
from farout.publish.places import refuse_overlap
from farout.publish.separate import SeparateTables
from farout.publish.target import Patch
from farout.schemas.sections.source import Source
from farout.sources.files.places import Place, label_of, place_of
from farout.sql import identifier
from farout.stats.types import is_text

_SIGNED = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64()}
_SIGNED |= {pa.uint64(): pa.decimal128(20, 0)}


class LakeTarget(SeparateTables):
    FORMAT = ""

    @cached_property
    def root(self) -> Place:
        return place_of(self.settings.path or "", self.job.base, self.settings.options, "`publish.path`")

    def place(self, suffix: str) -> Place:
        """Return a table's folder. Companions lie beside the treated table's."""
        if isinstance(self.root, Bucket):
            return self.root.with_key(self.root.key + suffix)
        return self.root.resolve().with_name(self.root.resolve().name + suffix)

    def label(self, suffix: str = "") -> str:
        return label_of(self.place(suffix))

    def as_source(self, suffix: str = "") -> Source:
        place = self.place(suffix)
        beside = place.url() if isinstance(place, Bucket) else str(place)
        path = beside if suffix else self.settings.path
        return Source(path=path, format=self.FORMAT, options=self.settings.options)

    def replaced_rows(self, suffix: str, patch: Patch | None) -> Source:
        return self.as_source(suffix).model_copy(update={"where": patch and condition(patch)})

    def columns(self, schema: pa.Schema) -> list[TargetColumn]:
        return [TargetColumn(field.name, lake_type(field.type)) for field in schema]

    def check_place(self, suffix: str, *, is_table: bool) -> None:
        """Refuse a folder that the source reads, or that holds something other than such a table."""
        refuse_overlap(self, suffix, place := self.place(suffix))
        if not is_table and _has_other_files(place):
            raise InputError(
                f"{self.label(suffix)} holds other files, and is no {self.FORMAT.title()} table. "
                "Choose a new or empty folder as `publish.path`."
            )

    def make_folder(self, suffix: str) -> None:
        """Create a new table's folder, no more readable than the source."""
        if isinstance(place := self.place(suffix), Bucket):
            with place.explained():
                place.store.put(f"{place.key}/{CLAIM}".lstrip("/"), b"")
            return
        place.mkdir(parents=True, exist_ok=True)
        restrict(place, self.access)
        (place / CLAIM).touch()


CLAIM = "_farout"
"""An empty file that tells what a killed first publish left from someone else's files."""


def condition(patch: Patch) -> str:
    """Return SQL for the rows that a patch replaces, which deltalake and DuckDB read alike."""
    column = patch.by.column or ""
    textual = is_text(patch.rows.schema.field(column).type)
    return patch.by.sql_filter(identifier(column), patch.labels, is_text=textual)


def lake_type(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that Delta, Iceberg and Spark all hold, and that loses no value."""
    if pa.types.is_duration(kind):
        return pa.int64()
    kind = plain(getattr(kind, "storage_type", kind))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_struct(kind):
        return pa.struct((field.name, lake_type(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(lake_type(kind.key_type), lake_type(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.list_(lake_type(kind.value_type))
    if "binary" in str(kind):
        return pa.binary()
    if "string" in str(kind) or pa.types.is_time(kind) or pa.types.is_decimal256(kind):
        return pa.string()
    return _SIGNED.get(kind, kind)


def _has_other_files(place: Place) -> bool:
    if isinstance(place, Path):
        return place.is_file() or (place.is_dir() and any(place.iterdir()) and not (place / CLAIM).exists())
    with place.explained():
        found = place.store.list_with_delimiter(place.key or None)
    names = {entry["path"].removeprefix(place.key).strip("/") for entry in found["objects"]} - {""}
    return bool(names or found["common_prefixes"]) and CLAIM not in names
