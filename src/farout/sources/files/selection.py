"""Which files a path, a glob or a folder stands for, wherever they are stored."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Protocol
from urllib.parse import unquote

import pyarrow as pa

from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.sources.files.places import lake_among, lake_files_refused
from farout.sources.registry import FORMATS, format_of, suffix_of
from farout.sources.request import MAX_FILES, DataFile

_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
_SIDE_FILES = (".txt", ".json")
# Hive and Trino give data files no suffix. These names have none either.
_NOTES = re.compile(r"readme|licen[cs]e|notice|notes|manifest|(make|docker)file|success", re.IGNORECASE)


class FileSet(Protocol):
    """The files of one source, in the order in which they are read."""

    names: list[str]
    partitions: list[dict[str, str | None]]
    """Each file's values from Hive folders."""
    skipped: list[str]
    """The other files that the folder or glob takes in, which are not of the source's format."""

    def digests(self) -> list[bytes]:
        """Return a digest of each file, which differs whenever its content or its Hive values do."""

    def fetch(self, chosen: Sequence[int], work: Workspace) -> list[DataFile]:
        """Return the chosen files, on local disk."""

    def refuse_inside_a_lake(self) -> None:
        """Raise if the files belong to a Delta, Iceberg or Hudi table."""

    def changed(self) -> str | None:
        """Return the name of a file that is no longer as it was when it was listed."""


@dataclass(frozen=True)
class Selection:
    names: list[str]
    skipped: list[str]


def split_glob(location: str) -> tuple[str, list[str]]:
    """Return the folder that all matches lie in, and the parts of the pattern below it."""
    parts = location.split("/")
    fixed = list(takewhile(lambda part: not re.search(r"[*?[]", part), parts))
    return "/".join(fixed) or ("/" if fixed else ""), [part for part in parts[len(fixed) :] if part]


def matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Return whether the pattern matches a path or a folder above it. `**` spans folders."""
    if not pattern:
        return not any(map(is_hidden, parts))
    if not parts:
        return False
    if pattern[0] == "**":
        return matches(parts, pattern[1:]) or (not is_hidden(parts[0]) and matches(parts[1:], pattern))
    visible = not is_hidden(parts[0]) or is_hidden(pattern[0])
    return visible and fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])


def is_hidden(name: str) -> bool:
    """Return whether a name is that of a marker, an unfinished file or an Office lock file."""
    return name.startswith((".", "_", "~$"))


def select(found: Iterable[str], pattern: Sequence[str], kind: str | None, location: str) -> Selection:
    """Choose the data among the files `found` below a glob's fixed folder, sorted by path."""
    names = everything = list(found)
    # farout's own runs are often kept beside the data.
    runs = {name.rpartition("/")[0] for name in names if name.endswith("/flagged.parquet")}
    runs &= {name.rpartition("/")[0] for name in names if name.endswith("/manifest.json")}
    inside_a_run = tuple(f"{run}/" for run in runs if "treated.parquet" not in pattern)
    outputs = {name.rpartition("/")[0] for name in names if name.endswith("/index.html")}
    records = (f"{output}/record.{end}" for output in outputs for end in ("jsonl", "parts/"))
    own = (*inside_a_run, *records)
    names = [name for name in names if not name.startswith(own)]
    names = [name for name in names if matches(name.split("/"), pattern)]
    matched = names
    if not pattern or pattern[-1].endswith("*"):
        of_format = [name for name in names if format_of(name) in ([kind] if kind else FORMATS)]
        bare = [name for name in names if not suffix_of(name) and not _NOTES.fullmatch(name.split("/")[-1])]
        names = [name for name in of_format if suffix_of(name) not in _SIDE_FILES] + bare
        names = names or of_format or matched
    if (lake := lake_among(everything)) and any(name.startswith(f"{lake[0]}/".lstrip("/")) for name in names):
        raise lake_files_refused(f"{lake[0]} in {location}".removeprefix(" in "), lake[1])
    if not names:
        raise InputError(f"There is no file at {location}. Check `source`.")
    if len(names) > MAX_FILES:
        raise InputError(f"{location} matches over {MAX_FILES:,} files, which is the limit. Narrow it.")
    return Selection(sorted(names), sorted({*matched} - {*names}))


def skipped_notice(skipped: Sequence[str]) -> list[str]:
    """Return a notice of the skipped files that are numbered, as parts of a table are."""
    if not (numbered := [name for name in skipped if re.search(r"\d", name.split("/")[-1])]):
        return []
    others = f" and {len(numbered) - 1:,} more" if len(numbered) > 1 else ""
    return [f"Not read, as the suffix is not of the source's format: {numbered[0]}{others}."]


def choose_format(files: Sequence[DataFile]) -> str:
    """Return the files' one format. A file with no suffix is Parquet if it starts so, or as the others."""
    examples = {format_of(file.name) or _format_by_content(file): file.name for file in files}
    if len(examples) > 1 and not suffix_of(examples.get(None, "")):
        examples.pop(None, None)
    if None in examples:
        raise InputError(
            f"The suffix of {examples[None]} names no format. Set `format` to one of: {', '.join(FORMATS)}."
        )
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(f"{first} and {second} differ in format. Set `format`, or use a narrower glob.")
    return str(next(iter(examples)))


def _format_by_content(file: DataFile) -> str | None:
    with file.path.open("rb") as content:
        return "parquet" if content.read(4) == b"PAR1" else None


def partition_columns(
    partitions: Sequence[Mapping[str, str | None]], stored: Collection[str] = ()
) -> dict[str, pa.Array]:
    """Return each file's Hive values as typed columns, leaving out those that are `stored` in the files."""
    columns = {}
    for name in dict.fromkeys(name for values in partitions for name in values if name not in stored):
        columns[name] = text = pa.array([values.get(name) for values in partitions], pa.string())
        for kind in (pa.int64(), pa.date32()):
            try:
                typed = text.cast(kind)
            except pa.ArrowInvalid:
                continue
            if typed.cast(pa.string()).equals(text):  # `store=007` stays text
                columns[name] = typed
    return columns


def partition_of(folder: str, name: str) -> dict[str, str | None]:
    """Return the values in the Hive folders (`year=2024/`) of the file `name` below `folder`."""
    above = reversed(list(takewhile(lambda part: "=" in part, reversed(folder.rstrip("/").split("/")))))
    pairs = (part.split("=", 1) for part in (*above, *name.split("/")[:-1]) if "=" in part[1:])
    return {unquote(column): None if value in _NO_PARTITION else unquote(value) for column, value in pairs}
