"""The formats of files and lake tables. Each is a module that is imported when it is first used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import Any

from farout.engine.snapshot import Snapshot
from farout.errors import InputError, did_you_mean
from farout.sources.extras import require
from farout.sources.request import DataFile, Request

FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "csv": (".csv", ".tsv", ".tab", ".psv", ".txt"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
}
"""The modules in `formats`, and the suffixes that choose them."""


@dataclass(frozen=True)
class Lake:
    library: str | None
    """What the extra of the format's name installs. None for a format that is refused."""
    log_folder: str
    log_file: str = ""
    """A pattern for the start of a file's name in that folder."""


LAKES = {
    "delta": Lake("deltalake", "_delta_log", r"\d{20}\.|\d+\.json$"),
    "iceberg": Lake("pyiceberg", "metadata", r".*\.metadata\.json$"),
    "hudi": Lake(None, ".hoodie"),
}
"""The table formats. One with a library is a module in `lakes`."""
READ_LAKES = [kind for kind, lake in LAKES.items() if lake.library]

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def suffix_of(name: str) -> str:
    """Return the suffix that gives a file's format, which comes before that of a compression."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


def format_of(name: str) -> str | None:
    suffix = suffix_of(name)
    return next((kind for kind, suffixes in FORMATS.items() if suffix in suffixes), None)


def file_reader(kind: str) -> Callable[[Sequence[DataFile], Request], Snapshot]:
    if kind not in FORMATS:
        advice = did_you_mean(kind, [*FORMATS, *READ_LAKES])
        raise InputError(f"`format` is {kind!r}, which farout does not read. {advice}")
    return import_module(f"farout.sources.formats.{kind}").read  # type: ignore[no-any-return]


def require_lake(kind: str) -> None:
    require(LAKES[kind].library or kind, kind, f"The format {kind}")


def lake_version(kind: str, place: Any) -> Any:
    """Return the current `Version` of the lake table at a place."""
    require_lake(kind)
    return import_module(f"farout.sources.lakes.{kind}").latest(place)
