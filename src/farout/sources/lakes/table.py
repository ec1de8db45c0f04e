"""One version of a lake table, whatever its format, and how it becomes a snapshot."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from farout.engine.snapshot import Snapshot
from farout.sources import where
from farout.sources.formats.parquet import read_footer
from farout.sources.parts import Part, snapshot_of, worth_joining
from farout.sources.request import DataFile, Request, check_names


@dataclass(frozen=True)
class LiveFile:
    part: Part
    state: str
    """Differs whenever the file's live rows do. Data files are never rewritten, so names are enough."""
    partition: dict[str, pa.Scalar] = field(default_factory=dict)
    """The columns that are not stored in the file."""
    plain: Path | None = None
    """Where the file is, if it is on a local disk and its rows and column names can be used as they are."""


@dataclass(frozen=True)
class Version:
    table_id: str
    number: int | None
    schema: pa.Schema
    files: Callable[[Sequence[where.Comparison], Path], list[LiveFile]]
    """Lists the live files that may satisfy some comparisons. The path is scratch space."""

    def fingerprint(self, condition: str | None = None) -> str | None:
        """Return the fingerprint of the rows that a `where` keeps, or None if only reading them tells."""
        if condition and not where.is_repeatable(condition, self.schema):
            return None
        own = _digest(self.table_id, self.number, self.schema.names, self.schema.types)
        return _digest(own, condition) if condition else own


def read(version: Version, request: Request) -> Snapshot:
    schema, condition = version.schema, request.source.where
    check_names(schema.names, "The table")
    files = version.files(where.comparisons(condition, schema) if condition else [], request.work.scratch)
    if condition:
        kept = where.possible(condition, _partitions(files), len(files))
        files = [file for file, wanted in zip(files, kept, strict=True) if wanted]
    if condition and (fingerprint := version.fingerprint(condition)):
        # It is applied to each file as that is loaded, so that one which an earlier run saw need not be.
        digests = [_digest(version.table_id, file.state, schema, condition) for file in files]
        rows = [request.file_rows.get(digest) for digest in digests]
        parts = where.filtered_parts([file.part for file in files], rows, condition, schema)
        return _identified(snapshot_of(schema, parts, request), version, fingerprint, digests)
    digests = [_digest(version.table_id, file.state, schema) for file in files]
    found = _identified(_all_rows(files, schema, request), version, str(version.fingerprint()), digests)
    return where.filtered(found, condition, request.work) if condition else found


def _all_rows(files: Sequence[LiveFile], schema: pa.Schema, request: Request) -> Snapshot:
    """Open the files in place if they can be used as they are."""
    parts, paths = [file.part for file in files], [file.plain for file in files if file.plain]
    if (
        0 < len(paths) == len(files)
        and not worth_joining([part.rows or 0 for part in parts], request)
        and _stored_alike(files, schema)
    ):
        return replace(Snapshot.of_parquet(paths, request.work.scratch, _partitions(files)), schema=schema)
    return snapshot_of(schema, parts, request)


def _identified(rows: Snapshot, version: Version, fingerprint: str, digests: Sequence[str]) -> Snapshot:
    details = {"version": version.number, "files": len(digests)}
    return replace(
        rows, fingerprint=fingerprint, digests=tuple(digests) if rows.in_place else (), details=details
    )


def narrow_types(schema: pa.Schema) -> pa.Schema:
    """Return a schema with ordinary text and bytes, whichever layout a library chose, and no metadata."""
    plain = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    return pa.schema(pa.field(each.name, plain.get(each.type, each.type)) for each in schema)


def _partitions(files: Sequence[LiveFile]) -> dict[str, pa.Array]:
    first = files[0].partition if files else {}
    return {name: pa.array([file.partition[name] for file in files], first[name].type) for name in first}


def _stored_alike(files: Sequence[LiveFile], schema: pa.Schema) -> bool:
    """Return whether all files hold the table's columns in its types, as they do until it evolves."""
    wanted = pa.schema(each for each in schema if each.name not in files[0].partition)
    footers = [read_footer(DataFile(file.plain, file.part.name)) for file in files if file.plain]
    first = footers[0].schema
    return narrow_types(first).equals(wanted) and all(
        not footer.int96_unit and footer.schema.equals(first) for footer in footers
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()
