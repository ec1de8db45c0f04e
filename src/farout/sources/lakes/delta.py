"""Delta tables. deltalake reads the log, and says which files and rows are live."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from farout.buckets import Bucket, explain
from farout.errors import InputError
from farout.sources.extras import require
from farout.sources.files.places import Place, label_of
from farout.sources.files.remote import download
from farout.sources.formats import parquet
from farout.sources.lakes.table import LiveFile, Version, narrow_types
from farout.sources.parts import Part
from farout.sources.request import DataFile
from farout.sources.where import Comparison
from farout.stats.arrays import Bools

_PHYSICAL_NAME, _COLUMN_ID = b"delta.columnMapping.physicalName", b"delta.columnMapping.id"


def latest(place: Place) -> Version:
    if (table := open_table(place)) is None:
        raise InputError(f"There is no Delta table at {label_of(place)}. Name the folder with _delta_log.")
    with explained(place):
        declared = pa.schema(table.schema().to_arrow())
        files = partial(_live_files, table, place, declared)
        return Version(str(table.metadata().id), table.version(), narrow_types(declared), files)


def library() -> Any:
    return require("deltalake", "delta", "A Delta table")


def address(place: Place) -> tuple[str, dict[str, str] | None]:
    """Return the URI and the storage options that deltalake takes."""
    return (place.url(), place.storage_options()) if isinstance(place, Bucket) else (str(place), None)


def open_table(place: Place) -> Any:
    """Return the `DeltaTable` at a place, or None if there is none."""
    deltalake, (uri, options) = library(), address(place)
    if isinstance(place, Path) and not (place / "_delta_log").is_dir():
        return None
    with explained(place), suppress(deltalake.exceptions.TableNotFoundError):
        return deltalake.DeltaTable(uri, storage_options=options)
    return None


@contextmanager
def explained(place: Place) -> Iterator[None]:
    try:
        yield
    except (library().exceptions.DeltaError, OSError) as error:
        if getattr(error, "errno", None):  # from the local disk
            raise
        detail = re.sub(r"\x1b\[\d+m|↳", "", str(error))
        raise explain(f"the Delta table {label_of(place)}", detail) from None


def _live_files(
    table: Any, place: Place, declared: pa.Schema, wanted: Sequence[Comparison], scratch: Path
) -> list[LiveFile]:
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    with explained(place):
        actions = pa.table(table.get_add_actions())
        masks = {
            _file_name(uri): mask.values.to_numpy(zero_copy_only=False)
            for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
            for uri, mask in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True)
        }
    matching = [_matching(table, each) for each in wanted]
    files = []
    actions = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    facts = actions.drop_columns([n for n in ("min", "max", "null_count") if n in actions.column_names])
    for index, action in enumerate(facts.drop_columns([*{"partition"} & {*facts.column_names}]).to_pylist()):
        name, rows = _file_name(action["path"]), action["num_records"]
        if any(names is not None and name not in names for names in matching):
            continue
        partition = {
            column: facts["partition"][index][column].cast(declared.field(column).type)
            for column in table.metadata().partition_columns
        }
        deleted = action.get("deletion_vector")
        file = _File(_place_of(place, unquote(action["path"])), partition, masks[name] if deleted else None)
        rows = rows - deleted["cardinality"] if rows and deleted else rows
        load = partial(_batches, file, declared, mapping, scratch)
        plain = file.place if isinstance(file.place, Path) and not deleted and mapping == "none" else None
        part = Part(label_of(file.place), rows, action["size_bytes"], load)
        files.append(LiveFile(part, ascii([action["path"], action["size_bytes"], deleted]), partition, plain))
    return files


def _matching(table: Any, wanted: Comparison) -> set[str] | None:
    """Return the files whose statistics allow a comparison, or None if deltalake cannot test it."""
    with suppress(library().exceptions.DeltaError, ValueError):
        uris = table.file_uris(file_pruning_predicate=[(wanted.column, wanted.operator, wanted.value)])
        return set(map(_file_name, uris))
    return None


def _file_name(uri: str) -> str:
    """Return the last part of a path, which writers make unique. deltalake spells the rest in three ways."""
    return unquote(uri.rpartition("/")[2])


def _place_of(table: Place, path: str) -> Place:
    """Resolve a path in the log. It is absolute in a shallow clone."""
    if isinstance(table, Path):
        return table / re.sub(r"^file:(//)?", "", path)
    return table.beside(path if "://" in path else f"{table.url().rstrip('/')}/{path}")


@dataclass(frozen=True)
class _File:
    place: Place
    partition: dict[str, pa.Scalar]
    live: Bools | None
    """Which rows are not deleted. It may stop at the last deleted one."""


def _batches(file: _File, declared: pa.Schema, mapping: str, scratch: Path) -> Iterator[pa.RecordBatch]:
    schema, done = narrow_types(declared), 0
    with NamedTemporaryFile(dir=scratch) as copy:
        if isinstance(path := file.place, Bucket):
            download(path, path.key, Path(copy.name))
            path = Path(copy.name)
        stored = _stored_schema(declared, mapping, path)
        names = dict(zip(schema.names, stored.names, strict=True))
        constants = {names[column]: value for column, value in file.partition.items()}
        for batch in parquet.batches(DataFile(path, label_of(file.place)), stored, constants):
            columns = [column.view(kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
            rows = pa.RecordBatch.from_arrays(columns, schema=schema)
            if file.live is not None:
                live = file.live[done : done + len(batch)]
                rows = rows.filter(np.pad(live, (0, len(batch) - len(live)), constant_values=True))
            done += len(batch)
            yield rows


def _stored_schema(declared: pa.Schema, mapping: str, path: Path) -> pa.Schema:
    """Return the table's columns under the names that they have in a data file."""
    if mapping == "none":
        return narrow_types(declared)
    by_id = {}
    if mapping == "id":
        by_id = {(own.metadata or {}).get(b"PARQUET:field_id"): own.name for own in pq.read_schema(path)}
    fields = ((_physical(each), each.metadata[_COLUMN_ID]) for each in declared)
    return pa.schema(each.with_name(by_id.get(number, each.name)) for each, number in fields)


def _physical(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_physical, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_physical(kind.key_field), _physical(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_physical(kind.value_field))
    return pa.field((field.metadata or {}).get(_PHYSICAL_NAME, field.name), kind, field.nullable)
