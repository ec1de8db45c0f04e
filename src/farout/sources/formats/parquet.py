"""Parquet files. They are read in place, unless they need converting or are many and tiny."""

import errno
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.engine.snapshot import Snapshot, identity
from farout.errors import InputError, TransientError
from farout.sources.column_union import ColumnUnion
from farout.sources.files.selection import partition_columns
from farout.sources.parts import Part, snapshot_of, worth_joining
from farout.sources.request import DataFile, Request, batch_rows, check_names

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
# Their writers trust these over the file's own columns, so a copy with other columns must not carry them.
_WRITERS_SCHEMAS = (_SPARK_SCHEMA, b"parquet.avro.schema", b"avro.schema", b"iceberg.schema")


@dataclass(frozen=True)
class Footer:
    schema: pa.Schema
    rows: int
    int96_unit: str | None
    """How to read the file's INT96 timestamps, if it has any."""


def read(files: Sequence[DataFile], request: Request) -> Snapshot:
    footers = [read_footer(file) for file in files]
    union = ColumnUnion.of({file.name: f.schema.names for file, f in zip(files, footers, strict=True)})
    own = _unified(files, [_renamed(footer.schema, union) for footer in footers])
    folders = partition_columns([file.partition for file in files], own.names)
    schema = pa.schema([*own, *((name, values.type) for name, values in folders.items())], own.metadata)
    as_stored = all(own.equals(footer.schema) and not footer.int96_unit for footer in footers)
    if as_stored and not worth_joining([footer.rows for footer in footers], request):
        with _explained(files[0]):
            found = Snapshot.of_parquet([file.path for file in files], request.work.scratch, folders)
        return replace(found, schema=schema)
    parts = []
    for index, (file, footer) in enumerate(zip(files, footers, strict=True)):
        constants = {name: values[index] for name, values in folders.items()}
        state = identity(file.path)
        load = partial(_unchanged_batches, file, state, schema, constants, footer.int96_unit, union)
        parts.append(Part(file.name, footer.rows, file.path.stat().st_size, load))
    return replace(snapshot_of(schema, parts, request), notices=union.notices)


def _renamed(schema: pa.Schema, union: ColumnUnion) -> pa.Schema:
    return pa.schema([field.with_name(union.name(field.name)) for field in schema], schema.metadata)


def read_footer(file: DataFile) -> Footer:
    with _explained(file), pq.ParquetFile(file.path, coerce_int96_timestamp_unit="us") as reader:
        schema, metadata = reader.schema_arrow, reader.schema_arrow.metadata or {}
        int96 = [column.path for column in reader.schema if column.physical_type == "INT96"]
        unit = "us" if int96 else None
        if int96 and _SPARK_SCHEMA in metadata:
            schema = _with_spark_zones(schema, metadata[_SPARK_SCHEMA])
        elif int96 and _has_nanoseconds(file, reader, [name for name in int96 if name in schema.names]):
            schema, unit = pq.ParquetFile(file.path, metadata=reader.metadata).schema_arrow, "ns"
        check_names(schema.names, file.name)
        kept = {key: value for key, value in metadata.items() if key not in _WRITERS_SCHEMAS}
        return Footer(pa.schema(list(schema), kept or None), reader.metadata.num_rows, unit)


def batches(
    file: DataFile,
    schema: pa.Schema,
    constants: Mapping[str, pa.Scalar],
    int96_unit: str | None = "us",
    union: ColumnUnion | None = None,
) -> Iterator[pa.RecordBatch]:
    """Yield a file's rows in the given schema. A column that it lacks is one of `constants`, or null."""
    with (
        _explained(file),
        pq.ParquetFile(file.path, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit) as reader,
    ):
        for batch in reader.iter_batches(batch_rows(len(schema), 128)):
            batch = batch.rename_columns(list(map(union.name, batch.schema.names))) if union else batch
            columns = [_column(batch, field, constants, file) for field in schema]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _unchanged_batches(
    file: DataFile,
    state: tuple[int, ...],
    schema: pa.Schema,
    constants: Mapping[str, pa.Scalar],
    int96_unit: str | None,
    union: ColumnUnion,
) -> Iterator[pa.RecordBatch]:
    try:
        yield from batches(file, schema, constants, int96_unit, union)
    finally:
        if identity(file.path) != state:
            raise TransientError(f"{file.name} changed while it was read. Run again once it has settled.")


def _with_spark_zones(schema: pa.Schema, spark_schema: bytes) -> pa.Schema:
    """Mark as UTC the timestamps that Spark calls instants, which INT96 itself does not say."""
    instants = {field["name"] for field in json.loads(spark_schema)["fields"] if field["type"] == "timestamp"}
    return pa.schema(
        field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field for field in schema
    )


def _has_nanoseconds(file: DataFile, coarse: pq.ParquetFile, columns: list[str]) -> bool:
    """Return whether INT96 columns need nanoseconds, which reach only from 1677 to 2262."""
    fine = far = False
    with pq.ParquetFile(file.path, metadata=coarse.metadata) as exact:
        pairs = zip(coarse.iter_batches(columns=columns), exact.iter_batches(columns=columns), strict=True)
        for micro, nano in (pair for one, other in pairs for pair in zip(one, other, strict=True)):
            micro, nano = micro.cast(pa.int64()), nano.cast(pa.int64())
            far |= bool(pc.any(pc.greater(pc.abs(micro), 2**63 // 1000)).as_py())
            # Past the range both sides wrap around alike, so only finer digits make them differ.
            fine |= bool(pc.any(pc.not_equal(pc.multiply(micro, 1000), nano)).as_py())
    if fine and far:
        raise InputError(
            f"The timestamps of {file.name} have both nanoseconds and years outside 1677 to 2262, which no "
            "one type holds. Read it through a `query` with read_parquet(), which keeps microseconds."
        )
    return fine


def _unified(files: Sequence[DataFile], schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Return every column of any file, in a type that holds them all."""
    schema = schemas[0]
    for file, own in zip(files, schemas, strict=True):
        if not own.equals(schema):
            try:
                schema = pa.unify_schemas([schema, own], promote_options="permissive")
            except pa.ArrowException as error:
                raise InputError(
                    f"{file.name} does not fit the files before it. {error}. Give the column one type."
                ) from None
            schema = pa.schema([field.with_nullable(True) for field in schema])
    return schema


def _column(
    batch: pa.RecordBatch, field: pa.Field, constants: Mapping[str, pa.Scalar], file: DataFile
) -> pa.Array:
    if field.name in constants:
        return pa.repeat(constants[field.name], batch.num_rows)
    if field.name not in batch.schema.names:
        return pa.nulls(batch.num_rows, field.type)
    try:
        return batch[field.name].cast(field.type)
    except pa.ArrowException as error:
        raise InputError(
            f"The column {field.name!r} of {file.name} does not fit the type it has in other files, "
            f"{field.type}: {error}. Give the column one type."
        ) from None


@contextmanager
def _explained(file: DataFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().rstrip(".")
        if getattr(error, "errno", None) not in (None, errno.EACCES):
            raise
        raise InputError(
            f"Cannot read {file.name} as Parquet: {cause}. Export it again, or set `format`."
        ) from None
