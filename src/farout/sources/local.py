"""Files on a local disk, and their fingerprint."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from farout.engine.snapshot import identity
from farout.engine.workspace import Workspace, default_threads
from farout.locations import local_path
from farout.sources.request import MAX_FILES, DataFile
from farout.sources.selection import is_hidden, matches, partition_of, select, split_glob

_CHUNK_BYTES = 8 << 20
_READ_BYTES = 256 << 10


class LocalFiles:
    def __init__(self, location: str, base: Path, kind: str | None) -> None:
        whole = local_path(location, base, "`source`", "Check its spelling, or give a database as `url`.")
        location = Path(location).expanduser().as_posix()
        if whole.is_file():
            self._files = [DataFile(whole, location)]
        else:
            folder, pattern = (location, []) if whole.is_dir() else split_glob(location)
            names = select(_walk(base / folder, pattern), pattern, kind, str(whole))
            self._files = [
                DataFile(base / folder / name, Path(folder, name).as_posix(), partition_of(folder, name))
                for name in names
            ]
        self.names = [file.name for file in self._files]
        self._identities = [identity(file.path) for file in self._files]

    def digests(self) -> list[bytes]:
        with ThreadPoolExecutor(default_threads()) as pool:
            found = list(pool.map(_content_digest, [file.path for file in self._files], self._identities))
        return [ascii(file.partition).encode() + own for file, own in zip(self._files, found, strict=True)]

    def fetch(self, work: Workspace) -> list[DataFile]:
        return self._files

    def changed(self) -> str | None:
        states = zip(self._files, self._identities, strict=True)
        return next((file.name for file, state in states if identity(file.path) != state), None)


def _walk(root: Path, pattern: list[str]) -> Iterator[str]:
    """The files below `root`, without entering folders that the pattern rules out."""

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
            if name in ("_delta_log", *pattern) or (not is_hidden(name) and matches((*above, name), head))
        )
        yield from ("/".join((*above, name)) for name in files)


@lru_cache(maxsize=MAX_FILES)
def _content_digest(path: Path, state: tuple[int, ...]) -> bytes:
    """The hash of the hashes of fixed chunks, which cores can share. `state` keys the cache."""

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
