"""The files of an output folder: their names, and how they are hashed, locked and made durable."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

RECORD, INDEX, MANIFEST = "record.jsonl", "index.html", "manifest.json"
RECORD_PARTS, REPORT = "record.parts", "report.html"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_lock(output: Path, name: str) -> AbstractContextManager[Any]:
    """Return a lock that waits for its turn. The system frees it when its process ends in any way."""
    from filelock import FileLock

    (output / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(output / ".locks" / name, thread_local=False)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_text(path: Path, text: str) -> None:
    """Write a file whole or not at all. One that exists keeps its permissions, and a link is followed."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.{os.urandom(4).hex()}.new")
    try:
        new.touch()
        if path.exists():
            shutil.copymode(path, new)
        new.write_bytes(text.encode())
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def hash_folder(
    folder: Path, *, durable: bool = False, only: tuple[str, ...] = ("",), skip: Collection[str] = ()
) -> dict[str, str]:
    """Return the SHA-256 of each file, by its path within `folder`. `durable` syncs everything meanwhile."""
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    paths = [path for name, path in named.items() if name.startswith(only) and name not in skip]
    files = [path for path in paths if path.is_file()]
    # Syncing waits on the disk and hashing on the processor, so each has threads of its own.
    with ThreadPoolExecutor(8) as disk, ThreadPoolExecutor(os.cpu_count()) as processor:
        synced = disk.map(sync, paths if durable else [])
        hashes = list(processor.map(sha256, files))
        list(synced)
    return {path.relative_to(folder).as_posix(): digest for path, digest in zip(files, hashes, strict=True)}
