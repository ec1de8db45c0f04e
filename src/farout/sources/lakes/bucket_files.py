"""A bucket as the pyarrow file system that pyiceberg reads and writes through."""

from typing import Any

import obstore
import pyarrow as pa
from pyarrow import fs

from farout.buckets import Bucket


def filesystem(bucket: Bucket) -> fs.FileSystem:
    return fs.PyFileSystem(_Handler(bucket))


class _Handler(fs.FileSystemHandler):  # type: ignore[misc]
    """Paths start with the bucket's name. pyiceberg reads every file whole, so that takes one request."""

    def __init__(self, bucket: Bucket) -> None:
        self._store = bucket.store

    def get_type_name(self) -> str:
        return "bucket"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._info(path) for path in paths]

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.BufferReader(pa.py_buffer(self._store.get(_key(path)).bytes()))

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: Any) -> pa.NativeFile:
        return pa.PythonFile(_Upload(obstore.open_writer(self._store, _key(path))), "w")

    def delete_file(self, path: str) -> None:
        self._store.delete(_key(path))

    def _info(self, path: str) -> fs.FileInfo:
        try:
            return fs.FileInfo(path, fs.FileType.File, size=self._store.head(_key(path))["size"])
        except FileNotFoundError:
            return fs.FileInfo(path, fs.FileType.NotFound)

    def _unused(self, *arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError

    get_file_info_selector = create_dir = delete_dir = delete_dir_contents = _unused
    delete_root_dir_contents = move = copy_file = open_append_stream = _unused


class _Upload:
    """obstore's writer, with `closed` as the attribute that pyarrow expects."""

    def __init__(self, writer: Any) -> None:
        self._writer, self.closed = writer, False

    def write(self, content: Any) -> int:
        return int(self._writer.write(bytes(content)))

    def flush(self) -> None:
        """Do nothing: an object exists only once it is closed."""

    def close(self) -> None:
        self.closed = True
        self._writer.close()


def _key(path: str) -> str:
    return path.partition("/")[2]
