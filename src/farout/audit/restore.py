"""Rebuild a run's source from its folder."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from farout.access import restrict
from farout.engine.parquet import Writer
from farout.errors import InputError
from farout.store.folder import RunFolder


def restore(folder: RunFolder, target: Path) -> None:
    """Write the table as it was read to a new Parquet file, which appears whole or not at all."""
    if target.exists() or target.is_symlink():
        raise InputError(f"{target} exists, and farout will not overwrite it. Give a new file's name.")
    if target.suffix.lower() != ".parquet":
        raise InputError(f"The source is restored as Parquet. Name the file {target.stem}.parquet.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent}. Create it, or give another path.")
    folder.check_outside(target)
    with TemporaryDirectory(prefix=".farout-", dir=target.parent) as scratch:
        with Writer(Path(scratch) / target.name, folder.schema) as writer:
            for rows in folder.row_ranges():
                writer.write(folder.source(rows))
        restrict(writer.path, folder.access)
        writer.path.rename(target)
