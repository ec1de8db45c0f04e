"""Commits to an Iceberg table that has no catalog, laid out as Hadoop tables are.

Version N is the file metadata/vN.metadata.json. Creating it is the commit, and fails if it exists.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from obstore.exceptions import AlreadyExistsError, PreconditionError
from obstore.store import LocalStore
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.io import load_file_io
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

from farout.sources.files.places import Place
from farout.sources.lakes import iceberg


class FolderCatalog(NoopCatalog):
    """A catalog of the one table in a folder."""

    def __init__(self, folder: Place) -> None:
        super().__init__("folder")
        self._folder, self._uri = folder, iceberg.uri_of(folder)

    def load_table(self, identifier: Any) -> Table:
        table = iceberg.open_table(self._folder)
        assert table
        return Table(identifier, table.metadata, table.metadata_location, table.io, self)

    def create_table_transaction(self, identifier: Any, schema: pa.Schema, *_: Any, **options: Any) -> Any:
        metadata = new_table_metadata(
            self._convert_schema_if_needed(schema),
            UNPARTITIONED_PARTITION_SPEC,
            UNSORTED_SORT_ORDER,
            self._uri,
            dict(options["properties"]),
        )
        io = load_file_io(iceberg.io_properties(self._folder))
        return Table(identifier, metadata, "", io, self).transaction()

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        before = re.search(r"/v(\d+)\.[^/]*$", table.metadata_location)
        version = int(before[1]) + 1 if before else 1
        metadata = update_table_metadata(table.metadata, updates, False, table.metadata_location or None)
        name, content = f"v{version}.metadata.json", metadata.model_dump_json(exclude_none=True).encode()
        try:
            self._store.put(self._key(name), content, mode="create")
        except (AlreadyExistsError, PreconditionError):
            # A write whose answer was lost is tried again, and then finds its own file.
            if bytes(self._store.get(self._key(name)).bytes()) != content:
                raise CommitFailedException("another writer committed first") from None
        self._store.put(self._key(iceberg.VERSION_HINT), str(version).encode())
        return CommitTableResponse(metadata=metadata, metadata_location=f"{self._uri}/metadata/{name}")

    @property
    def _store(self) -> Any:
        return LocalStore(self._folder) if isinstance(self._folder, Path) else self._folder.store

    def _key(self, name: str) -> str:
        return f"{'' if isinstance(self._folder, Path) else self._folder.key}/metadata/{name}".lstrip("/")
