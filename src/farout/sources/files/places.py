"""Where a `path` points, on a local disk or on object storage, and whether a lake table lies there."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from farout import secrets
from farout.buckets import Bucket, is_remote
from farout.errors import InputError
from farout.locations import local_path
from farout.sources.registry import LAKES

Place = Path | Bucket

LOG_FOLDERS = [lake.log_folder for lake in LAKES.values()]
_NAMES_TO_TRY = 5_000


@dataclass(frozen=True)
class CatalogTable:
    """An Iceberg table that a catalog keeps."""

    catalog: str
    table: str
    options: dict[str, str] = field(repr=False)


def place_of(path: str, base: Path, options: Mapping[str, str], setting: str = "`source`") -> Place:
    location = secrets.expand(path)
    if is_remote(location):
        return Bucket.at(location, options)
    if location.lower().startswith("file:/"):  # as Iceberg spells its metadata files
        return Path(re.sub(r"^file:(//)?", "", location, flags=re.IGNORECASE))
    if (scheme := location.partition("://")[0]) != location and scheme.isalnum():
        raise InputError(
            f"`path` cannot be a {scheme}:// address. Use a file, s3://, gs:// or az://, or `url` for a "
            "database."
        )
    return local_path(location, base, setting, "Check its spelling, or give a database as `url`.")


def label_of(place: Place | CatalogTable) -> str:
    """Return a place's name for messages. It holds no secret."""
    if isinstance(place, CatalogTable):
        return f"{place.table} in the catalog {place.catalog}"
    return secrets.scrub(place.url() if isinstance(place, Bucket) else str(place))


def keys_below(place: Place, folder: str) -> Iterator[str]:
    """Yield the names of the files in a folder below `place`. A folder that may not be listed has none."""
    if isinstance(place, Path):
        if os.access(place / folder, os.R_OK) and (place / folder).is_dir():
            yield from (entry.name for entry in os.scandir(place / folder))
        return
    try:
        with place.explained():
            prefix = f"{place.key}/{folder}".strip("/")
            for page in place.store.list(prefix):
                yield from (entry["path"].removeprefix(f"{prefix}/") for entry in page)
    except InputError as error:
        if "403" not in str(error):
            raise


def lake_at(place: Place) -> str | None:
    """Return the format of the lake table at a place, if there is one."""
    name = place.key if isinstance(place, Bucket) else place.name
    if name.endswith(".metadata.json"):
        return "iceberg"
    for kind, lake in LAKES.items():
        names = islice(keys_below(place, lake.log_folder), _NAMES_TO_TRY)
        if any(re.match(lake.log_file, each) for each in names):
            return kind
    return None


def refuse_inside_a_lake(folder: Place) -> None:
    """Refuse Parquet files in or below a lake table's folder, since they also hold its deleted rows."""
    if isinstance(folder, Path):
        above: list[Place] = [folder.resolve(), *folder.resolve().parents]
    else:
        parts = folder.key.split("/") if folder.key else []
        above = [folder.with_key("/".join(parts[:length])) for length in range(len(parts), -1, -1)]
    for place in above:
        if kind := lake_at(place):
            raise lake_files_refused(label_of(place), kind)


def lake_among(names: list[str]) -> tuple[str, str] | None:
    """Return the folder and the format of a lake table whose log is among these relative paths."""
    for kind, lake in LAKES.items():
        log = re.compile(rf"(?:^|/){re.escape(lake.log_folder)}/(?:{lake.log_file})")
        if found := next(filter(None, map(log.search, names)), None):
            return found.string[: found.start()], kind
    return None


def lake_files_refused(table: str, kind: str) -> InputError:
    advice = "Name the table itself as the source, and choose rows with `where`."
    if not LAKES[kind].library:
        advice = (
            f"farout does not read {kind.title()}: export it as plain Parquet, or read it through a database."
        )
    return InputError(f"The files of the {kind.title()} table {table} also hold deleted rows. {advice}")
