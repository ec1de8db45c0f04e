"""The append-only record of an output folder: one JSON entry a line, each holding the hash of the last."""

from __future__ import annotations

import getpass
import hashlib
import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from farout.errors import FaroutError
from farout.plain import plain
from farout.store.files import RECORD, file_lock, sync
from farout.store.record_parts import parts_before, record_lines
from farout.store.remote.mirror import Mirror, mirror_of

NO_HASH = "0" * 64
Entry = dict[str, Any]
"""Has `kind`, `table`, `number`, `time`, `by`, `previous` and `hash`, and the fields of its kind."""

_HASH_KEY = b',"hash":"'
_SKIPPED = re.compile(rb',"status":"\w+","same_as":"[\w-]+","notices":\[')


@dataclass(frozen=True)
class Record:
    output: Path

    @property
    def path(self) -> Path:
        return self.output / RECORD

    @property
    def mirror(self) -> Mirror | None:
        """Set where `output` only mirrors a folder in a bucket."""
        return mirror_of(self.output)

    @property
    def location(self) -> str:
        """The output folder as the user knows it."""
        return mirror.url if (mirror := self.mirror) else str(self.output)

    def current(self) -> Path:
        """Return `path`, with the entries that other machines have added."""
        if mirror := self.mirror:
            mirror.refresh()
        return self.path

    def append(self, kind: str, table: str, /, **fields: Any) -> Entry:
        """Add an entry, durably. Any process may, at any time."""
        add_entry = partial(self._append_to, kind, table, fields)
        if mirror := self.mirror:
            return mirror.append(table, add_entry)
        with self.lock(".record"):
            return add_entry(self.path)

    def _append_to(self, kind: str, table: str, fields: dict[str, Any], path: Path) -> Entry:
        with path.open("a+b") as file:
            last, separator = self._last(file, repair=True)
            entry: Entry = {
                "kind": kind,
                "table": table,
                "number": last["number"] + 1 if last else 1,
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "by": {"user": user(), "host": socket.gethostname()},
            }
            entry.update(plain(fields) | entry, previous=last["hash"] if last else NO_HASH)
            body = _compact(entry)[:-1]
            entry["hash"] = hashlib.sha256(body).hexdigest()
            file.write(separator + body + _HASH_KEY + entry["hash"].encode() + b'"}\n')
            file.flush()
            os.fsync(file.fileno())
        if last is None:
            sync(self.output)
        return entry

    def entries(
        self, table: str | None = None, *kinds: str, skipped: bool = True, after: int = 0
    ) -> list[Entry]:
        """Return the entries of one table or of all, of some kinds or of all, oldest first.

        `skipped=False` leaves out the runs that found nothing changed, of which a busy schedule has many.
        `after` leaves out the entries up to that number, for a reader that has them already.
        """
        return list(self.stream(table, *kinds, skipped=skipped, after=after))

    def stream(
        self, table: str | None = None, *kinds: str, skipped: bool = True, after: int = 0
    ) -> Iterator[Entry]:
        """Yield the same entries as `entries`, without holding them all."""
        # A line starts with its kind and table, so the others need no parsing.
        starts = tuple(b'{"kind":' + _compact(kind) for kind in kinds) or b""
        named = b"" if table is None else b',"table":' + _compact(table) + b","
        for number, line in enumerate(islice(self.lines(), after, None), after + 1):
            if line.startswith(starts) and named in line and (skipped or not _SKIPPED.search(line)):
                entry = self._parse(line, number)
                if table in (None, entry["table"]):
                    yield entry

    def head(self) -> str | None:
        """Return the hash of the newest entry, which covers all entries before it."""
        if not self.current().exists():
            return None
        with self.path.open("rb") as file:
            last, _ = self._last(file, repair=False)
        return str(last["hash"]) if last else None

    def lines(self) -> Iterator[bytes]:
        self.current()
        yield from (line.rstrip(b"\r\n") for line in record_lines(self.output) if not _unfinished(line))

    def size(self) -> int:
        """Return the record's size in bytes. It only grows, so this tells cheaply whether it has changed."""
        if not self.current().exists():
            return 0
        with self.path.open("rb") as newest:
            parts = parts_before(newest.readline(), self.output)
            return newest.seek(0, os.SEEK_END) + sum(part.stat().st_size for part in parts)

    def lock(self, name: str) -> AbstractContextManager[Any]:
        """Return a lock that waits for its turn. One whose process has ended, in any way, is freed."""
        return mirror.lease(name) if (mirror := self.mirror) else file_lock(self.output, name)

    def is_locked(self, name: str) -> bool:
        from filelock import FileLock, Timeout

        if mirror := self.mirror:
            return mirror.is_leased(name)
        if not (self.output / ".locks" / name).exists():
            return False
        try:
            with FileLock(self.output / ".locks" / name, timeout=0):
                return False
        except Timeout:
            return True

    def _last(self, file: IO[bytes], *, repair: bool) -> tuple[Entry | None, bytes]:
        """Return the newest entry, and the line ending that it lacks, if any."""
        end, size = file.seek(0, os.SEEK_END), 1 << 14
        while True:
            file.seek(max(end - size, 0))
            lines = file.read(min(size, end)).splitlines(keepends=True)
            if len(lines) > 2 or size >= end:
                break
            size *= 8
        if lines and _unfinished(lines[-1]):
            partial = lines.pop()
            if repair:
                file.truncate(end - len(partial))
        if not lines:
            return None, b""
        return self._parse(lines[-1], "the last"), b"" if lines[-1].endswith(b"\n") else b"\n"

    def _parse(self, line: bytes, number: int | str) -> Entry:
        if (entry := parse(line)) is None:
            raise FaroutError(
                f"{self.path} is damaged (line: {number}). Put back a copy; `farout verify` lists the damage."
            )
        return entry


def parse(line: bytes) -> Entry | None:
    """Return a line's entry, or None if it is not one."""
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    whole = isinstance(entry, dict) and entry.keys() >= {"kind", "table", "number", "previous", "hash"}
    return entry if whole else None


def line_hash(line: bytes) -> str:
    """Return what a line's `hash` must be: the SHA-256 of its bytes before `,"hash":"`."""
    return hashlib.sha256(line.rpartition(_HASH_KEY)[0]).hexdigest()


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _unfinished(line: bytes) -> bool:
    """Return whether a line is unfinished, because its writer died or is still writing. It is no entry."""
    return not line.endswith(b"\n") and parse(line) is None


def _compact(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()
