"""An Iceberg table as the target, in a catalog or a folder. A publish is one commit, mark included."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any

import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.table import Table, Transaction

from farout.publish.columns import TargetColumn
from farout.publish.lakes.base import LakeTarget, lake_type
from farout.publish.lakes.iceberg_folder import FolderCatalog
from farout.publish.places import refuse_overlap
from farout.publish.separate import Change, Existing
from farout.publish.target import Patch
from farout.schemas.sections.source import Source
from farout.sources.connection import name_parts
from farout.sources.databases.catalog import spelt
from farout.sources.files.places import CatalogTable, Place, label_of
from farout.sources.lakes import iceberg
from farout.store.partition_rows import joined
from farout.store.partitions import NULL, spans

# pyiceberg holds each file in memory, both to write it and to delete some of its rows.
_NEW_TABLE = {
    "write.target-file-size-bytes": str(64 << 20),
    "write.parquet.row-group-limit": "250000",
    # Each row group fills a dictionary before it gives up on one, which doubles the time for measurements.
    "write.parquet.dict-size-bytes": str(128 << 10),
}
_APPEND_BYTES = 256 << 20
"""pyiceberg reads a stream ahead of its writers without limit, so it is given this much at a time."""


class Iceberg(LakeTarget):
    FORMAT = "iceberg"

    def label(self, suffix: str = "") -> str:
        return label_of(self._address(suffix))

    def as_source(self, suffix: str = "") -> Source:
        if not isinstance(address := self._address(suffix), CatalogTable):
            return super().as_source(suffix)
        return Source(catalog=address.catalog, table=address.table, options=address.options)

    def can_patch(self, column: str) -> bool:
        return "." not in column  # pyiceberg would look for a field of a struct

    def columns(self, schema: pa.Schema) -> list[TargetColumn]:
        return [TargetColumn(field.name, _iceberg_type(field.type)) for field in schema]

    def describe(self, suffix: str) -> Existing | None:
        table = iceberg.open_table(address := self._address(suffix))
        if not isinstance(address, CatalogTable):
            self.check_place(suffix, is_table=table is not None)
        elif table:
            refuse_overlap(self, suffix, iceberg.folder_of(table))
        if table is None:
            return None
        return Existing(table.properties.get("comment", ""), iceberg.arrow_schema(table).names)

    def stamp(self) -> str | None:
        table = iceberg.open_table(self._address(""))
        return f"{table.metadata.table_uuid} {table.metadata.current_snapshot_id}" if table else None

    def commit(self, change: Change) -> None:
        address, schema = self._address(change.suffix), change.rows.schema
        with iceberg.explained(address):
            if isinstance(address, CatalogTable):
                catalog, name = iceberg.open_catalog(address), tuple(name_parts(address.table))
            else:
                catalog, name = FolderCatalog(address), ("folder", "table")
            if change.existing:
                transaction = (table := catalog.load_table(name)).transaction()
                _delete(transaction, change.patch, schema)
                if not change.same_columns:
                    _reshape(transaction, table, schema)
            else:
                if isinstance(address, CatalogTable):
                    catalog.create_namespace_if_not_exists(name[:-1])
                else:
                    self.make_folder(change.suffix)
                transaction = catalog.create_table_transaction(name, schema, properties=_NEW_TABLE)
            for rows in joined(change.rows.read(), math.inf, _APPEND_BYTES):
                transaction.append(rows)
            transaction.set_properties(comment=change.comment).commit_transaction()

    def _address(self, suffix: str) -> Place | CatalogTable:
        if not (settings := self.settings).catalog:
            return self.place(suffix)
        *above, last = name_parts(settings.table or "")
        return CatalogTable(settings.catalog, spelt(*above, last + suffix), settings.options)


def _iceberg_type(kind: pa.DataType) -> pa.DataType:
    if kind == pa.uuid():
        return kind
    return pa.int32() if (common := lake_type(kind)) in (pa.int8(), pa.int16()) else common


def _delete(transaction: Transaction, patch: Patch | None, schema: pa.Schema) -> None:
    terms = _partitions(patch, schema) if patch else [expressions.AlwaysTrue()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Delete operation did not match|Merge on read")
        transaction.delete(expressions.Or(expressions.AlwaysFalse(), expressions.AlwaysFalse(), *terms))


def _partitions(patch: Patch, schema: pa.Schema) -> Sequence[Any]:
    """Return conditions which together match the rows of a patch's partitions."""
    build: Any = expressions
    column, known = patch.by.column or "", sorted(set(patch.labels) - {NULL})
    kind, terms = schema.field(column).type, [build.IsNull(column)] * (NULL in patch.labels)
    if not patch.by.every:
        return [*terms, build.In(column, pa.array(known, pa.string()).cast(kind).to_pylist())]

    def bound(day: date) -> date:
        return datetime.combine(day, time(), kind.tz and UTC) if pa.types.is_timestamp(kind) else day

    for start, end in spans(known):
        assert start
        since = build.GreaterThanOrEqual(column, bound(start))
        terms.append(build.And(since, build.LessThan(column, bound(end))) if end else since)
    return terms


def _reshape(transaction: Transaction, table: Table, schema: pa.Schema) -> None:
    """Give an emptied table other columns. Those that stay keep their ids, and so any partitioning."""
    with transaction.update_schema() as update:
        for field in iceberg.arrow_schema(table):
            if field.name not in schema.names or schema.field(field.name).type != field.type:
                update.delete_column((field.name,))
    with transaction.update_schema() as update:
        update.union_by_name(schema)
    with transaction.update_schema() as update:
        for name in reversed(schema.names):
            update.move_first((name,))
