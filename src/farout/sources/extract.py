"""Read any kind of source into a snapshot."""

import errno
import glob
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from farout import secrets
from farout.access import BEHIND_A_LOGIN, access_to
from farout.buckets import Bucket
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.errors import FaroutError, InputError, TransientError
from farout.schemas.sections.source import Source
from farout.sources import query, registry, where
from farout.sources.connection import FILE_DRIVERS, Database
from farout.sources.files.local import LocalFiles
from farout.sources.files.places import CatalogTable, Place, label_of, lake_at, lake_files_refused, place_of
from farout.sources.files.selection import FileSet, choose_format, partition_columns, skipped_notice
from farout.sources.lakes import table as lakes
from farout.sources.request import Request
from farout.sources.retyping import retyped


def fingerprint(source: Source, base: Path) -> str | None:
    """Return the snapshot's fingerprint if that takes no reading: for whole files and lake tables."""
    if source.url or source.query:
        return None
    with _explained():
        place = _place(source, base)
        if kind := _lake_format(source, place):
            version: lakes.Version = registry.lake_version(kind, place)
            return version.fingerprint(source.where)
        return None if source.where else _combined(_digests(_files(source, base, place)))


def files_state(source: Source, base: Path) -> str:
    """Return a digest that changes whenever the files or lake tables that a source reads do."""
    if source.query:
        return _combined([files_state(_mentioned(source, each), base) for each in locations(source, base)])
    return str(fingerprint(source.model_copy(update={"where": None}), base))


def locations(source: Source, base: Path) -> list[str]:
    """Return the files, globs and folders that a source's `path`, or its query over files, names."""
    if source.query and not source.url:
        return [mention.location for mention in query.mentions(source.query, base)]
    return [source.path] if source.path else []


def extract(
    source: Source,
    base: Path,
    key: Sequence[str],
    work: Workspace,
    labels: Sequence[str] = (),
    *,
    in_place: bool = False,
    measures: Sequence[str] | None = None,
    file_rows: Mapping[str, int] | None = None,
) -> Snapshot:
    """Read the source. A table with no order of its own is sorted by `key`. `labels` are its groups."""
    with _explained():
        request = Request(source, work, key, [*key, *labels], in_place, measures, file_rows or {})
        snapshot = _read(request, base)
        # A reader of text has applied `types` itself, and describes the columns.
        return retyped(snapshot, request) if source.types and "columns" not in snapshot.details else snapshot


def _read(request: Request, base: Path) -> Snapshot:
    source = request.source
    if source.url:
        return _read_database(request, base)
    if source.query:
        return _read_query(request, base)
    place = _place(source, base)
    if kind := _lake_format(source, place):
        snapshot = lakes.read(registry.lake_version(kind, place), request)
        return _described(snapshot, kind, [place] if isinstance(place, Path) else None, request)
    snapshot = _read_files(_files(source, base, place), request)
    return where.filtered(snapshot, source.where, request.work) if source.where else snapshot


def _read_database(request: Request, base: Path) -> Snapshot:
    import duckdb  # which sorts the rows of every database

    database = Database.of(request.source, base)
    with database.explained(duckdb.Error):
        snapshot = database.module.read(database, request)
    local = [Path(database.location)] if database.driver in FILE_DRIVERS else None
    return _described(snapshot, database.driver, local, request)


def _read_query(request: Request, base: Path) -> Snapshot:
    notices: list[str] = []

    def read(location: str) -> Snapshot:
        mentioned = _read(replace(request, source=_mentioned(request.source, location), key=()), base)
        notices.extend(mentioned.notices)
        return mentioned

    snapshot = replace(query.read(request, base, read), notices=tuple(notices))
    places = [place_of(each, base, request.source.options) for each in locations(request.source, base)]
    paths = [Path(name) for place in places for name in glob.glob(str(place), recursive=True)]  # noqa: PTH207
    return _described(snapshot, "query", None if Bucket in map(type, places) else paths, request)


def _read_files(found: FileSet, request: Request) -> Snapshot:
    chosen = list(range(len(found.names)))
    if condition := request.source.where:
        possible = where.possible(condition, partition_columns(found.partitions), len(chosen))
        chosen = [index for index in chosen if possible[index]] or chosen[:1]  # one gives the columns
    try:
        files = found.fetch(chosen, request.work)
        if (kind := request.source.format or choose_format(files)) == "parquet":
            found.refuse_inside_a_lake()
        with ThreadPoolExecutor(1) as background:
            hashing = background.submit(_digests, found)
            snapshot = registry.file_reader(kind)(files, request)
        digests = hashing.result()
    finally:
        # This also replaces the complaint about a file that was only half written.
        if changed := found.changed():
            raise TransientError(f"{changed} changed while it was read. Run again once it has settled.")
    details = {"files": len(files)} | ({"skipped_files": found.skipped[:100]} if found.skipped else {})
    own = tuple(digests[index] for index in chosen) if snapshot.in_place else ()
    snapshot = replace(
        snapshot,
        fingerprint=_combined(digests),
        digests=own,
        details=details | snapshot.details,
        notices=(*snapshot.notices, *skipped_notice(found.skipped)),
    )
    local = [file.path for file in files] if isinstance(found, LocalFiles) else None
    return _described(snapshot, kind, local, request)


def _described(snapshot: Snapshot, kind: str, local: list[Path] | None, request: Request) -> Snapshot:
    """Add the format to a snapshot's details, and who may read the source. `local` are its files."""
    access = BEHIND_A_LOGIN if local is None else access_to(local, request.work.scratch)
    details: dict[str, Any] = {"format": kind} | ({} if access is None else {"access": access})
    return replace(snapshot, details=details | snapshot.details)


def _mentioned(source: Source, location: str) -> Source:
    """Return the source that a query names. The query's settings for text files apply to it."""
    return source.model_copy(update={"path": location, "query": None, "where": None})


def _place(source: Source, base: Path) -> Place | CatalogTable:
    if source.catalog:
        return CatalogTable(source.catalog, source.table or "", source.options)
    return place_of(source.path or "", base, source.options)


def _lake_format(source: Source, place: Place | CatalogTable) -> str | None:
    if isinstance(place, CatalogTable):
        return "iceberg"
    if source.format:
        return source.format if source.format in registry.READ_LAKES else None
    if (kind := lake_at(place)) and kind not in registry.READ_LAKES:
        raise lake_files_refused(label_of(place), kind)
    return kind


def _files(source: Source, base: Path, place: Place | CatalogTable) -> FileSet:
    if isinstance(place, Bucket):
        from farout.sources.files.remote import RemoteFiles

        return RemoteFiles(place, source.format)
    assert isinstance(place, Path)
    written = secrets.expand(source.path or "")
    return LocalFiles(str(place) if written.lower().startswith("file:/") else written, base, source.format)


def _digests(found: FileSet) -> tuple[str, ...]:
    return tuple(hashlib.sha256(digest).hexdigest() for digest in found.digests())


def _combined(digests: Sequence[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise FaroutError("The disk is full. Free some space and run again.") from None
        if error.filename is None:
            raise
        if error.errno in (errno.ENOENT, errno.ESTALE, errno.EIO):
            raise TransientError(f"Lost {error.filename} while reading it: {error.strerror}.") from None
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check `source`.") from None
