"""The requests that an output folder makes of its bucket."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError, NotModifiedError, PreconditionError

from farout.buckets import Bucket

Version = dict[str, Any]
"""An object's `e_tag` and `version`. Each cloud needs one or the other for a conditional write."""

_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class Found:
    content: bytes | None
    """None if it is still the version that the caller has."""
    version: Version
    modified: datetime | None = None


@dataclass(frozen=True)
class Objects:
    """The objects under one prefix, named by their paths from it."""

    bucket: Bucket

    def read(self, name: str, unless: Version | None = None) -> Found | None:
        """Return an object, or None if there is none."""
        with self.bucket.explained():
            try:
                got = self.bucket.store.get(
                    self._key(name), options=unless and {"if_none_match": unless["e_tag"]}
                )
            except FileNotFoundError:
                return None
            except NotModifiedError:
                return Found(None, unless or {})
            meta = got.meta
            return Found(bytes(got.bytes()), _version(meta), meta["last_modified"])

    def write(self, name: str, content: bytes | Path) -> None:
        with self.bucket.explained():
            self.bucket.store.put(self._key(name), content)

    def swap(self, name: str, content: bytes, old: Version | None) -> Version | None:
        """Write an object only if it is still `old`, or still absent. Return its version, or None if not.

        A write whose answer was lost is retried and refused, so None does not prove that it failed.
        """
        with self.bucket.explained():
            try:
                done = self.bucket.store.put(
                    self._key(name), content, mode=old or "create", use_multipart=False
                )
            except (AlreadyExistsError, PreconditionError):
                return None
        return _version(done)

    def files(self, folder: str) -> list[str]:
        """Return the paths of the objects at any depth in a folder, from that folder."""
        start = len(f"{self._key(folder)}/".lstrip("/"))
        with self.bucket.explained():
            paths = [entry["path"] for page in self.bucket.store.list(self._key(folder)) for entry in page]
        return [path[start:] for path in paths if path[start:]]

    def folders(self, folder: str = "") -> list[str]:
        """Return the names of the folders directly in a folder, but for hidden ones."""
        with self.bucket.explained():
            found = self.bucket.store.list_with_delimiter(self._key(folder) or None)["common_prefixes"]
        return [name for path in found if not (name := path.rstrip("/").rpartition("/")[2]).startswith(".")]

    def upload(self, source: Path, folder: str) -> None:
        names = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
        _at_once(lambda name: self.write(f"{folder}/{name}", source / name), names)

    def download(self, folder: str, names: Iterable[str], target: Path) -> None:
        def one(name: str) -> None:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with self.bucket.explained(), (target / name).open("wb") as file:
                file.writelines(self.bucket.store.get(self._key(f"{folder}/{name}")))

        _at_once(one, names)

    def delete(self, folder: str, only: Collection[str] | None = None) -> None:
        names = (name for name in self.files(folder) if only is None or name in only)
        if keys := [self._key(f"{folder}/{name}") for name in names]:
            with self.bucket.explained():
                self.bucket.store.delete(keys)

    def _key(self, name: str) -> str:
        return "/".join(filter(None, [self.bucket.key, *name.split("/")]))


def _version(meta: Any) -> Version:
    return {name: meta[name] for name in ("e_tag", "version") if meta[name]}


def _at_once(request: Callable[[str], None], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, names))
