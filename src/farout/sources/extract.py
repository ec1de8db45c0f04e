"""From a source's settings to its snapshot."""

import errno
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from farout import secrets
from farout.access import BEHIND_A_LOGIN, access_to
from farout.engine.snapshot import Snapshot
from farout.engine.workspace import Workspace
from farout.errors import FaroutError, InputError, TransientError
from farout.schemas.source import Source
from farout.sources import registry
from farout.sources.connection import FILE_DRIVERS, Database
from farout.sources.local import LocalFiles
from farout.sources.request import Request
from farout.sources.selection import FileSet, choose_format


def fingerprint(source: Source, base: Path) -> str | None:
    """The snapshot's fingerprint, where it is known without extracting: for files, not for databases."""
    if source.path is None:
        return None
    with _explained():
        return _combined(_digests(_files(source, base)))


def extract(
    source: Source,
    base: Path,
    key: Sequence[str],
    work: Workspace,
    labels: Sequence[str] = (),
    *,
    in_place: bool = False,
) -> Snapshot:
    """Read the source. A table with no order of its own is sorted by `key`. `labels` are its groups."""
    request = Request(source, work, key, [*key, *labels], in_place)
    with _explained():
        if source.url is not None:
            import duckdb  # which sorts the rows of every database

            database = Database.at(source.url, base, source.driver, source.options)
            with database.explained(duckdb.Error):
                snapshot = registry.database_reader(database.driver)(database, request)
            local = [Path(database.location)] if database.driver in FILE_DRIVERS else None
            details = {"format": database.driver} | _access(local, work)
            return replace(snapshot, details=details | snapshot.details)
        found = _files(source, base)
        kind = source.format or choose_format(found.names)
        read, digests = registry.file_reader(kind), _digests(found)
        try:
            snapshot = read(files := found.fetch(work), request)
        finally:
            # This also replaces the complaint about a file that was only half written.
            if changed := found.changed():
                raise TransientError(f"{changed} changed while it was read. Run again once it has settled.")
        local = [file.path for file in files] if isinstance(found, LocalFiles) else None
        details = {"format": kind, "files": len(found.names)} | _access(local, work) | snapshot.details
        own = digests if snapshot.in_place else ()
        return replace(snapshot, fingerprint=_combined(digests), digests=own, details=details)


def _access(local: list[Path] | None, work: Workspace) -> dict[str, Any]:
    """Return the manifest's entry for a source that not everybody may read. `local` are its files."""
    access = BEHIND_A_LOGIN if local is None else access_to(local, work.scratch)
    return {} if access is None else {"access": access}


def _digests(found: FileSet) -> tuple[str, ...]:
    return tuple(hashlib.sha256(digest).hexdigest() for digest in found.digests())


def _combined(digests: Sequence[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _files(source: Source, base: Path) -> FileSet:
    location = secrets.expand(source.path or "")
    if location.lower().startswith("s3://"):
        from farout.sources.s3 import Objects

        return Objects(location, source)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise InputError(
            f"`path` cannot be a {scheme}:// address. Use a file, s3://, or `url` for a database."
        )
    return LocalFiles(location, base, source.format)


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
