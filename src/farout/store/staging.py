"""Build a run folder in a staging folder, and commit it atomically.

A run is committed by its entry in the record, and its folder is then renamed into place. So after a crash, a
staged folder with an entry is renamed, and one without is deleted.

In a bucket, the folder is uploaded before its entry is written, and is deleted if that entry never is.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from farout.access import restrict
from farout.errors import InputError
from farout.plain import to_json
from farout.schemas.manifest import Manifest
from farout.schemas.record import RunFields
from farout.store.files import INDEX, MANIFEST, RECORD, RECORD_PARTS, REPORT, hash_folder, sha256, sync
from farout.store.record import Entry, Record
from farout.store.remote.mirror import fetch

if TYPE_CHECKING:
    from farout.engine.workspace import Workspace

_OPENING = "opening.json"


@dataclass(frozen=True)
class Stage:
    """The staging folder of one run. Use it only while its table is `locked`."""

    record: Record
    table: str
    run_id: str
    _opening: RunFields = field(default_factory=RunFields, init=False, compare=False)
    _early_hashes: list[Callable[[], dict[str, str]]] = field(default_factory=list, init=False, compare=False)

    @property
    def root(self) -> Path:
        return _staging(self.record, self.table) / self.run_id

    @property
    def folder(self) -> Path:
        return self.root / "folder"

    @property
    def target(self) -> Path:
        return self.record.output / self.table / self.run_id

    def begin(self, opening: RunFields) -> None:
        """Create the folder, and save `opening`: the run's entry in the record if it fails or is killed."""
        self._opening.update(opening)
        self.root.mkdir(mode=0o700, parents=True)  # who may read the source is not known yet
        self.folder.mkdir()
        self.amend({})

    def amend(self, fields: RunFields) -> None:
        """Add fields to the saved `opening`."""
        self._opening.update(fields)
        (self.root / "opening.new").write_text(to_json(self._opening), encoding="utf-8")
        (self.root / "opening.new").rename(self.root / _OPENING)
        if mirror := self.record.mirror:
            mirror.objects.write(mirror.name(self.root / _OPENING), self.root / _OPENING)

    def seal(self, names: tuple[str, ...], work: Workspace) -> None:
        """Hash and sync finished outputs: on a cluster, or here while the later steps run."""
        hashing = partial(hash_folder, self.folder, durable=True, only=names)
        if work.mapper:
            self._early_hashes[:] = [work.run_on_worker(hashing).copy]
            return
        pool = ThreadPoolExecutor(1)
        self._early_hashes[:] = [pool.submit(hashing).result]
        pool.shutdown(wait=False)

    def commit(self, manifest: Manifest, fields: RunFields) -> Entry:
        """Write the manifest, add the run to the record, and move its folder into place."""
        path = self.folder / MANIFEST
        hashed = self._early_hashes.pop()() if self._early_hashes else {}
        files = dict(sorted((hashed | hash_folder(self.folder, durable=True, skip=hashed)).items()))
        path.write_text(to_json({**manifest, "files": files}), encoding="utf-8")
        if (access := manifest["source"]["read"].get("access")) is not None:
            for copy in (*self.folder.rglob("*"), self.folder):
                restrict(copy, access)
        for each in (path, self.folder, self.root, self.root.parent, self.record.output):
            sync(each)
        self.target.parent.mkdir(exist_ok=True)
        if mirror := self.record.mirror:
            mirror.objects.upload(self.folder, mirror.name(self.target))
        entry = self.record.append("run", self.table, **{**fields, "manifest": sha256(path)})
        self.move()
        return entry

    def fail(self, error: str) -> None:
        """Record an error. A run that was committed keeps its folder."""
        if any(entry["run_id"] == self.run_id for entry in self.record.entries(self.table, "run")):
            self.record.append("failure", self.table, run_id=self.run_id, error=error)
        else:
            self.discard()
            self.record.append("run", self.table, **{**self._opening, "status": "failed", "error": error})

    def move(self) -> None:
        """Rename a committed folder into place. A command that wants to read it may have done so already."""
        if self.record.mirror:  # its entry has made the folder, into which a reader may be downloading
            shutil.copytree(self.folder, self.target, copy_function=os.replace, dirs_exist_ok=True)
            return
        try:
            self.folder.rename(self.target)
        except FileNotFoundError:
            if not self.target.is_dir():
                raise
        sync(self.target.parent)

    def close(self) -> None:
        """Mark the run as recorded, so that `recover` leaves it alone."""
        (self.root / _OPENING).unlink(missing_ok=True)

    def discard(self) -> None:
        """Free the disk of a run that will not be committed, so that the record has room to say why."""
        for path in (self.folder, self.root / "scratch"):
            shutil.rmtree(path, ignore_errors=True)

    def recover(self) -> None:
        """Finish the commit of a run whose process has ended, or else record that run as failed."""
        if not (self.root / _OPENING).exists() or (self.target.exists() and not self.record.mirror):
            return
        entries = [e for e in self.record.entries(self.table, "run") if e["run_id"] == self.run_id]
        if not entries:
            self.discard()
            opening = json.loads((self.root / _OPENING).read_bytes() or b"null")
            error = "The process ended before the run did: it was killed, or the machine stopped."
            self.record.append(
                "run", self.table, **(opening or {"run_id": self.run_id}), status="failed", error=error
            )
        elif "manifest" in entries[0] and self.folder.exists():
            self.move()
        if (mirror := self.record.mirror) and not any("manifest" in entry for entry in entries):
            mirror.objects.delete(mirror.name(self.target))


@contextmanager
def locked(output: Path, table: str) -> Iterator[Record]:
    """Lock a table against other runs, rollbacks and pruning, and recover what a dead process left."""
    if table.casefold() in (RECORD, RECORD_PARTS, INDEX):
        raise InputError(
            f"{table!r} is the name of a file in the output folder. Give the table another name."
        )
    record = Record(output)
    try:
        output.mkdir(parents=True, exist_ok=True)
        lock = record.lock(table)
        lock.__enter__()
    except OSError as error:
        raise InputError(f"Cannot write to {output}: {error.strerror}. Choose another `output`.") from None
    try:
        if mirror := record.mirror:  # the process that died may have been on another machine
            staging = mirror.name(_staging(record, table))
            mirror.objects.download(staging, mirror.objects.files(staging), _staging(record, table))
        _clear(record, table)
        if mirror:
            mirror.list_runs(table)
        yield record
    finally:
        try:
            _clear(record, table)
        finally:
            lock.__exit__(None, None, None)


def check_folder(
    folder: Path, manifest_hash: str | None = None, only: tuple[str, ...] = ("",), *, trimmed: bool = False
) -> list[str]:
    """Return how a run folder differs from its manifest, and the manifest from its hash in the record.

    `only` gives the starts of the paths to check. A `trimmed` folder may lack its report.
    """
    found = hash_folder(fetch(folder, *only), only=(MANIFEST, *only))
    if (actual := found.pop(MANIFEST, None)) is None:
        return [f"{MANIFEST} is missing"]
    problems = [f"{MANIFEST} was edited"] if manifest_hash not in (None, actual) else []
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (ValueError, KeyError, TypeError):
        return [f"{MANIFEST} was edited"]
    if trimmed and REPORT not in found:
        listed.pop(REPORT, None)
    for name in sorted(listed.keys() | found.keys()):
        if name.startswith(only) and listed.get(name) != found.get(name):
            fate = "is missing" if name not in found else "was edited" if name in listed else "was added"
            problems.append(f"{name} {fate}")
    return problems


def stored_folders(record: Record) -> list[Path]:
    """Return all that lies where run folders do, whether the record has it or not."""
    if (mirror := record.mirror) is None:
        return list(record.output.glob("[!.]*/[!.]*"))
    found = []
    for table in mirror.objects.folders():
        before = mirror.objects.folders(table)
        uploading = mirror.objects.folders(mirror.name(_staging(record, table)))
        # An upload that failed is gone by the time that it is no longer staged.
        runs = set(before).intersection(mirror.objects.folders(table)).difference(uploading)
        found += [record.output / table / run_id for run_id in runs]
    return found


def trim(record: Record, folder: Path) -> None:
    """Delete a run's report, which is most of a small run's folder."""
    if mirror := record.mirror:
        mirror.objects.delete(mirror.name(folder), [REPORT])
    (folder / REPORT).unlink(missing_ok=True)


def trash(record: Record, table: str, folder: Path) -> None:
    """Remove a run folder. On disk it is renamed at once, and deleted when the table's lock is freed."""
    if mirror := record.mirror:
        mirror.objects.delete(mirror.name(folder))
        return
    _staging(record, table).mkdir(exist_ok=True)
    folder.rename(_staging(record, table) / f"pruned-{folder.name}")


def _staging(record: Record, table: str) -> Path:
    return record.output / f".staging-{table}"


def _clear(record: Record, table: str) -> None:
    """Recover each staged run of a table, and delete its staging folder."""
    staging = _staging(record, table)
    if not staging.exists():
        return
    for root in sorted(staging.iterdir()):
        stage = Stage(record, table, root.name)
        stage.recover()
        stage.close()
        if mirror := record.mirror:
            mirror.objects.delete(mirror.name(root))
    shutil.rmtree(staging)
