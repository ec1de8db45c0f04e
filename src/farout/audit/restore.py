"""Rebuild a run's source from its folder."""

from __future__ import annotations

from pathlib import Path

from farout.engine.parquet import Writer
from farout.errors import InputError
from farout.store.folder import RunFolder


def restore(folder: RunFolder, target: Path) -> None:
    """Write the table as it was read to a new Parquet file."""
    if target.suffix.lower() != ".parquet":
        raise InputError(f"The source is restored as Parquet. Name the file {target.stem}.parquet.")
    with folder.new_copy(target) as path, Writer(path, folder.schema) as writer:
        for rows in folder.row_ranges():
            writer.write(folder.source(rows))
