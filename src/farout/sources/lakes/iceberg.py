"""Iceberg tables, named by a metadata file, a folder or a catalog. pyiceberg reads their rows."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions, expressions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import FileScanTask, StaticTable, Table

from farout import secrets
from farout.buckets import Bucket, explain, is_remote
from farout.errors import FaroutError, InputError
from farout.sources.connection import name_parts
from farout.sources.files.places import CatalogTable, Place, keys_below, label_of
from farout.sources.lakes.bucket_files import filesystem
from farout.sources.lakes.table import LiveFile, Version, narrow_types
from farout.sources.parts import Part
from farout.sources.where import Comparison

VERSION_HINT = "version-hint.text"
_COMPARISONS: dict[str, Any] = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    "<=": expressions.LessThanOrEqual,
    ">": expressions.GreaterThan,
    ">=": expressions.GreaterThanOrEqual,
}


def latest(place: Place | CatalogTable) -> Version:
    if (table := open_table(place)) is None:
        raise InputError(f"There is no Iceberg table at {label_of(place)}. Check `source`.")
    schema, snapshot = arrow_schema(table), table.current_snapshot()
    # A column that is dropped and added again keeps its name and type, but not its values.
    identity = f"{table.metadata.table_uuid} {table.metadata.current_schema_id}"
    number = snapshot.snapshot_id if snapshot else None
    return Version(identity, number, schema, partial(_live_files, table, place))


def open_table(place: Place | CatalogTable) -> Table | None:
    """Return the table at a place, or None if there is none."""
    with explained(place):
        if isinstance(place, CatalogTable):
            try:
                return open_catalog(place).load_table(tuple(name_parts(place.table)))
            except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
                return None
        location = uri_of(place)
        if not location.endswith(".metadata.json"):
            if (name := current_metadata(place)) is None:
                return None
            location = f"{location}/metadata/{name}"
        # Not `from_metadata`, which lets the table's own properties choose the class that reads its files.
        io = BucketIO(io_properties(place))
        metadata = FromInputFile.table_metadata(io.new_input(location))
        return StaticTable((location,), metadata, location, io, NoopCatalog("none"))


def open_catalog(place: CatalogTable) -> Catalog:
    return load_catalog(place.catalog, **secrets.expand_options(place.options))


def folder_of(table: Table) -> Place:
    """Return where a table's files are, for comparing with other places."""
    location = table.location()
    return Bucket.at(location) if is_remote(location) else Path(re.sub(r"^file:(//)?", "", location))


def uri_of(place: Place) -> str:
    return place.url().rstrip("/") if isinstance(place, Bucket) else str(place.resolve())


def current_metadata(folder: Place) -> str | None:
    """Return the name of the current metadata file of a table that has no catalog."""
    names = [name for name in keys_below(folder, "metadata") if name.endswith(".metadata.json")]
    numbered = {int(found[1]): name for name in names if (found := re.match(r"v(\d+)\.", name))}
    # Writing `vN` is the commit itself. Other names are written first, and a catalog may then reject them.
    if names and len(numbered) < len(names):
        raise InputError(
            f"{label_of(folder)} is an Iceberg table, and only its catalog knows the current version. Give "
            f"`catalog` and `table`, or name a metadata file, such as metadata/{max(names)}."
        )
    return numbered[max(numbered)] if numbered else None


def io_properties(place: Place) -> dict[str, str]:
    settings = place.settings if isinstance(place, Bucket) else {}
    return {"py-io-impl": f"{__name__}.{BucketIO.__name__}", "farout.settings": json.dumps(settings)}


class BucketIO(PyArrowFileIO):
    """Gives pyiceberg farout's own client, so that options, retries and errors are the same as for files."""

    def _initialize_fs(self, scheme: str, netloc: str | None = None) -> Any:
        if not is_remote(root := f"{scheme}://{netloc}"):
            return super()._initialize_fs(scheme, netloc)
        settings = json.loads(self.properties["farout.settings"])
        return filesystem(Bucket(root, "", settings) if settings else Bucket.at(root))


@contextmanager
def explained(place: Place | CatalogTable) -> Iterator[None]:
    """Explain any error, since pyiceberg and its catalogs' clients share no base class."""
    try:
        yield
    except FaroutError:
        raise
    except Exception as error:
        if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):  # the local disk
            raise
        raise explain(f"the Iceberg table {label_of(place)}", f"{type(error).__name__}: {error}") from None


def arrow_schema(table: Table) -> pa.Schema:
    return narrow_types(schema_to_pyarrow(table.schema(), include_field_ids=False))


def _live_files(
    table: Table, place: Place | CatalogTable, wanted: Sequence[Comparison], scratch: Path
) -> list[LiveFile]:
    condition: Any = expressions.AlwaysTrue()
    for each in wanted:
        condition = expressions.And(condition, _COMPARISONS[each.operator](each.column, each.value))
    with explained(place):
        tasks = sorted(table.scan(row_filter=condition).plan_files(), key=lambda task: task.file.file_path)
    scan = ArrowScan(table.metadata, table.io, table.schema(), expressions.AlwaysTrue())
    schema, files = arrow_schema(table), []
    for task in tasks:
        path, deletes = task.file.file_path, sorted(each.file_path for each in task.delete_files)
        rows = None if deletes else task.file.record_count
        load = partial(_batches, scan, task, schema, place)
        local = Path(re.sub(r"^file:(//)?", "", path))
        as_stored = not deletes and len(table.metadata.schemas) == 1 and task.file.file_format == "PARQUET"
        plain = local if as_stored and local.is_absolute() else None
        part = Part(path, rows, task.file.file_size_in_bytes, load)
        files.append(LiveFile(part, ascii([path, deletes]), {}, plain))
    return files


def _batches(
    scan: ArrowScan, task: FileScanTask, schema: pa.Schema, place: Place | CatalogTable
) -> Iterator[pa.RecordBatch]:
    with explained(place):
        for batch in scan.to_record_batches([task]):
            yield batch.cast(schema)
