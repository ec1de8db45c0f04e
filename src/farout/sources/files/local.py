"""Files on a local disk, and their fingerprint."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from farout.engine.snapshot import identity
from farout.engine.workspace import Workspace, default_threads
from farout.errors import InputError
from farout.sources.files.places import LOG_FOLDERS, refuse_inside_a_lake
from farout.sources.files.selection import is_hidden, matches, partition_of, select, split_glob
from farout.sources.request import MAX_FILES, DataFile

_CHUNK_BYTES = 8 << 20
_READ_BYTES = 4 << 20
"""Each read needs the interpreter, which an import may be holding, so there are few."""


class LocalFiles:
    def __init__(self, location: str, base: Path, kind: str | None) -> None:
        location = Path(location).expanduser().as_posix()
        whole = base / location
        if whole.exists() and not whole.is_dir():
            self._folder, self._files, self.skipped = whole.parent, [DataFile(whole, location)], []
        else:
            folder, pattern = (location, []) if whole.is_dir() else split_glob(location)
            self._folder = base / folder
            found = select(_walk(self._folder, pattern), pattern, kind, str(whole))
            self._files = [
                DataFile(self._folder / name, Path(folder, name).as_posix(), partition_of(folder, name))
                for name in found.names
            ]
            self.skipped = found.skipped
        for file in self._files:
            if file.path.exists() and not file.path.is_file():  # opening a pipe would wait for a writer
                raise InputError(
                    f"{file.name} is a pipe, a socket or a device, and farout reads a source more than once. "
                    "Save its content as a file, or leave it out of `source`."
                )
        self.names = [file.name for file in self._files]
        self.partitions = [file.partition for file in self._files]
        self._identities = [identity(file.path) for file in self._files]

    def digests(self) -> list[bytes]:
        with ThreadPoolExecutor(default_threads()) as pool:
            found = list(pool.map(_content_digest, [file.path for file in self._files], self._identities))
        return [ascii(file.partition).encode() + own for file, own in zip(self._files, found, strict=True)]

    def fetch(self, chosen: Sequence[int], work: Workspace) -> list[DataFile]:
        return [self._files[index] for index in chosen]

    def refuse_inside_a_lake(self) -> None:
        refuse_inside_a_lake(self._folder)

    def changed(self) -> str | None:
        states = zip(self._files, self._identities, strict=True)
        return next((file.name for file, state in states if identity(file.path) != state), None)


def _walk(root: Path, pattern: list[str]) -> Iterator[str]:
    """Yield the files below `root`, without entering folders that the pattern rules out."""

    def refuse(error: OSError) -> None:
        raise error  # a folder that is skipped in silence is rows lost

    if not root.is_dir():
        return
    fixed_depth = pattern[: pattern.index("**")] if "**" in pattern else pattern
    seen = set()
    for top, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        above = Path(top).relative_to(root).parts
        if (real := Path(top).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        head = fixed_depth[: len(above) + 1]
        folders[:] = sorted(
            name
            for name in folders
            if name in (*LOG_FOLDERS, *pattern) or (not is_hidden(name) and matches((*above, name), head))
        )
        # Hive leaves an empty file for each bucket with no rows.
        held = (name for name in files if "." in name or Path(top, name).stat().st_size)
        yield from ("/".join((*above, name)) for name in held)


@lru_cache(maxsize=MAX_FILES)
def _content_digest(path: Path, state: tuple[int, ...]) -> bytes:
    """Hash a file in fixed chunks, so that several cores can work on it. `state` keys the cache."""

    def chunk_digest(start: int) -> bytes:
        digest = hashlib.sha256()
        with path.open("rb", buffering=0) as file:
            file.seek(start)
            for _ in range(_CHUNK_BYTES // _READ_BYTES):
                digest.update(file.read(_READ_BYTES))
        return digest.digest()

    starts = range(0, path.stat().st_size, _CHUNK_BYTES)
    if len(starts) < 2:
        return chunk_digest(0)
    with ThreadPoolExecutor(default_threads()) as pool:
        return hashlib.sha256(b"".join(pool.map(chunk_digest, starts))).digest()
