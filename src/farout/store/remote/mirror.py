"""The local mirror of an output folder that lies in a bucket.

The bucket has the same layout as a folder on disk, and is the only truth. The mirror holds a copy of the
record and a folder for each stored run, whose files are downloaded when they are first read.
"""

from __future__ import annotations

import json
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from farout.errors import FaroutError, TransientError
from farout.locations import REMOTE
from farout.store.files import MANIFEST, RECORD, RECORD_PARTS, file_lock
from farout.store.record_parts import part_before, parts_before, record_lines

if TYPE_CHECKING:
    from farout.store.remote.lease import Lease
    from farout.store.remote.objects import Version

PART_BYTES = 256 << 10
"""Each entry uploads `record.jsonl`, so past this size its lines move into a part."""
_MOST_ATTEMPTS = 50


def mirror_of(output: Path) -> Mirror | None:
    """Return the mirror that an output folder is, or None for a folder that stands for itself."""
    return _mirror(output, (output / REMOTE).read_text("utf-8")) if (output / REMOTE).is_file() else None


def fetch(folder: Path, *starts: str) -> Path:
    """Return a run's folder, once the files whose paths begin with one of `starts` are in it."""
    if mirror := mirror_of(folder.parent.parent):
        mirror.fetch(folder, starts)
    return folder


def url_of(folder: Path) -> str | None:
    """Return the address of a run's folder, if it lies in a bucket."""
    mirror = mirror_of(folder.parent.parent)
    return f"{mirror.url}/{mirror.name(folder)}" if mirror else None


@cache
def _mirror(output: Path, remote: str) -> Mirror:
    return Mirror(output, **json.loads(remote))


class Mirror:
    def __init__(self, output: Path, url: str, options: dict[str, str]) -> None:
        from farout.buckets import Bucket
        from farout.store.remote.objects import Objects

        self.output, self.url, self.objects = output, url, Objects(Bucket.at(url, options))
        self._version: Version | None = None
        self._leases: dict[str, Lease] = {}

    def name(self, path: Path) -> str:
        """Return the name in the bucket of a path in the mirror."""
        return path.relative_to(self.output).as_posix()

    def refresh(self) -> None:
        """Bring the copy of the record up to date."""
        with self._record_lock():
            self._pull()

    def download_record(self) -> None:
        """Read the record's parts from the bucket again, in case one was edited there."""
        with self._record_lock():
            if names := self.objects.files(RECORD_PARTS):
                self._download(self.output / RECORD_PARTS, names)
            for path in (self.output / RECORD_PARTS).glob("*"):
                if path.name not in names:
                    path.unlink()
            self._version = None
            self._pull()

    def append(self, table: str, add_entry: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """Add an entry to the record in the bucket. `add_entry` appends it to a draft of the record.

        The draft replaces the record only if nobody else has meanwhile, so the chain cannot fork.
        """
        record, draft = self.output / RECORD, self.output / f".{RECORD}.draft"
        with self._record_lock():
            self._pull()
            for attempt in range(_MOST_ATTEMPTS):
                draft.write_bytes(record.read_bytes() if record.exists() else b"")
                entry = add_entry(draft)
                content = self._shortened(draft.read_bytes())
                self.confirm(table)
                if version := self.objects.swap(RECORD, content, self._version):
                    self._keep(content, version)
                    return entry
                time.sleep(random.uniform(0, min(0.05 * 2**attempt, 2)))
                self._pull()
                if any(entry["hash"].encode() in line for line in record_lines(self.output)):
                    return entry  # it was written, and only the answer was lost
        raise TransientError(f"Other processes kept changing the record in {self.url}. Run again.")

    @contextmanager
    def lease(self, name: str) -> Iterator[None]:
        """Hold a lock against every process, on any machine."""
        from farout.store.remote.lease import Lease

        with file_lock(self.output, name):
            lease = Lease(self.objects, name, self.output / ".locks" / f".token-{name}")
            lease.acquire()
            self._leases[name] = lease
            try:
                yield
            finally:
                self._leases.pop(name).release()

    def is_leased(self, name: str) -> bool:
        from farout.store.remote.lease import is_held

        return is_held(self.objects, name)

    def confirm(self, table: str) -> None:
        """Raise if this process has lost the table to another."""
        if lease := self._leases.get(table):
            lease.confirm()

    def fetch(self, folder: Path, starts: tuple[str, ...]) -> None:
        """Download a run's manifest and the files whose paths begin with `starts`, unless they are here."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            listed = json.loads((folder / MANIFEST).read_bytes())["files"]
            if all((folder / name).exists() for name in listed if name.startswith(starts)):
                return
        stored = self.objects.files(self.name(folder))
        names = [n for n in stored if n.startswith((MANIFEST, *starts)) and not (folder / n).exists()]
        self._download(folder, names)

    @contextmanager
    def fresh_copy(self, folder: Path) -> Iterator[Path]:
        """Yield a run's folder as the bucket has it now, whatever the mirror holds."""
        with TemporaryDirectory(prefix=".download-", dir=self.output) as scratch:
            self.objects.download(self.name(folder), self.objects.files(self.name(folder)), Path(scratch))
            yield Path(scratch)

    def list_runs(self, table: str) -> None:
        """Give a locked table just the run folders that the bucket has, some of which may have expired."""
        self.refresh()
        stored = {self.output / table / run_id for run_id in self.objects.folders(table)}
        present = set((self.output / table).glob("*"))
        for folder in present - stored:
            shutil.rmtree(folder, ignore_errors=True)
        for folder in stored - present:
            folder.mkdir(parents=True, exist_ok=True)

    def _download(self, folder: Path, names: list[str]) -> None:
        """Download files into a folder, each of which appears whole."""
        with TemporaryDirectory(prefix=".download-", dir=self.output) as scratch:
            self.objects.download(self.name(folder), names, Path(scratch))
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).replace(folder / name)

    def _shortened(self, content: bytes) -> bytes:
        """Return a draft of the record. If it is long, all but its new line are first uploaded as a part."""
        start = content.rfind(b"\n", 0, -1) + 1
        if start < PART_BYTES:
            return content
        self.objects.write(f"{RECORD_PARTS}/{part_before(content[start:])}", content[:start])
        return content[start:]

    def _fetch_parts(self, wanted: Path) -> None:
        """Download every part of the record that is not here, among which `wanted` must be."""
        names = self.objects.files(RECORD_PARTS)
        if wanted.name not in names:
            raise FaroutError(
                f"The record in {self.url} has lost its earlier entries, {self.name(wanted)}. Put back a "
                "copy, and keep any rule that expires objects away from the record."
            )
        self._download(wanted.parent, [name for name in names if not (wanted.parent / name).exists()])

    def _record_lock(self) -> AbstractContextManager[Any]:
        return file_lock(self.output, ".record")

    def _pull(self) -> None:
        found = self.objects.read(RECORD, self._version if (self.output / RECORD).exists() else None)
        if found is None:
            self._keep(b"", None)
        elif found.content is not None:
            self._keep(found.content, found.version)

    def _keep(self, content: bytes, version: Version | None) -> None:
        """Store a version of the record, and make or remove the run folders that its new entries name."""
        record = self.output / RECORD
        known = record.read_bytes() if record.exists() else b""
        parts, whole = parts_before(content.partition(b"\n")[0], self.output, self._fetch_parts), content
        if not (known and content.startswith(known)):
            whole = b"".join([*(part.read_bytes() for part in parts), content])
        if known not in whole:  # it was rewritten, so nothing that came with it can be trusted
            known = b""
            for folder in {*self.output.glob("[!.]*/")} - {self.output / RECORD_PARTS}:
                shutil.rmtree(folder, ignore_errors=True)
        for line in whole[whole.index(known) + len(known) :].splitlines():
            with suppress(ValueError, KeyError, TypeError):  # `farout verify` reports a damaged line
                self._follow(json.loads(line))
        if not content:
            record.unlink(missing_ok=True)
        elif content != known:
            (new := self.output / f".{RECORD}.new").write_bytes(content)
            new.replace(record)
        self._version = version

    def _follow(self, entry: dict[str, Any]) -> None:
        if entry["kind"] == "run" and "manifest" in entry:
            self._folder(entry["table"], entry["run_id"]).mkdir(parents=True, exist_ok=True)
        elif entry["kind"] == "prune":
            for run_id in entry["runs"]:
                shutil.rmtree(self._folder(entry["table"], run_id), ignore_errors=True)

    def _folder(self, *names: str) -> Path:
        if any(Path(name).name != name or name[:1] in ("", ".") for name in names):
            raise ValueError("not the name of a run folder")
        return self.output.joinpath(*names)
