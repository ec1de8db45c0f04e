"""Files on object storage. They are copied to scratch space once, and read from there."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any

from obstore.exceptions import PreconditionError

from farout import secrets
from farout.buckets import Bucket
from farout.engine.workspace import Workspace
from farout.errors import TransientError
from farout.sources.files.places import refuse_inside_a_lake
from farout.sources.files.selection import Selection, partition_of, select, split_glob
from farout.sources.request import DataFile

_REQUESTS_AT_ONCE = 8


class RemoteFiles:
    def __init__(self, bucket: Bucket, kind: str | None) -> None:
        self._bucket = bucket
        folder, pattern = split_glob(bucket.key)
        with bucket.explained():
            if single := not pattern and folder and _head(bucket, folder):
                folder, _, name = folder.rpartition("/")
                found, chosen = {name: single}, Selection([name], [])
            else:
                listed = (entry for page in bucket.store.list(folder or None) for entry in page)
                found = {entry["path"].removeprefix(folder).lstrip("/"): entry for entry in listed}
                # A store has no folders, and some writers mark one with an empty object.
                names = (n for n, entry in found.items() if entry["size"] or PurePosixPath(n).suffix)
                chosen = select(names, pattern, kind, secrets.scrub(bucket.url()))
        self._folder = bucket.with_key(folder)
        self._objects = [found[name] for name in chosen.names]
        self.partitions = [{} if single else partition_of(folder, name) for name in chosen.names]
        self.names = [bucket.url(entry["path"]) for entry in self._objects]
        self.skipped = chosen.skipped

    def digests(self) -> list[bytes]:
        states = zip(self.partitions, self._objects, strict=True)
        return [ascii((partition, entry["size"], entry["e_tag"])).encode() for partition, entry in states]

    def fetch(self, chosen: Sequence[int], work: Workspace) -> list[DataFile]:
        folder = Path(mkdtemp(dir=work.scratch))

        def fetched(index: int) -> DataFile:
            entry = self._objects[index]
            path = folder / f"{index}{''.join(PurePosixPath(entry['path']).suffixes[-2:])}"
            download(self._bucket, entry["path"], path, entry["e_tag"])
            return DataFile(path, self.names[index], self.partitions[index])

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(fetched, chosen))

    def refuse_inside_a_lake(self) -> None:
        refuse_inside_a_lake(self._folder)

    def changed(self) -> None:
        """Report no change: each download already required the version that was listed."""


def download(bucket: Bucket, key: str, path: Path, e_tag: str | None = None) -> None:
    """Copy an object to a local file. With `e_tag`, it must still be that version."""
    with bucket.explained(), path.open("wb") as file:
        try:
            for chunk in bucket.store.get(key, options={"if_match": e_tag} if e_tag else None):
                file.write(chunk)
        except (FileNotFoundError, PreconditionError):
            problem = f"{bucket.url(key)} changed or went while it was read. Run again once it has settled."
            raise TransientError(secrets.scrub(problem)) from None


def _head(bucket: Bucket, key: str) -> Any:
    """Return an object's metadata, or None if the key is a folder or nothing."""
    with suppress(FileNotFoundError):
        entry = bucket.store.head(key)
        return entry if entry["size"] or PurePosixPath(key).suffix else None
    return None
