"""Refuse a target file that the source reads, or would read once it exists."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from farout import secrets
from farout.errors import InputError
from farout.publish.target import Target
from farout.schemas.config import Job
from farout.sources.connection import FILE_DRIVERS, Database
from farout.sources.databases.rows import statement
from farout.sources.extract import locations
from farout.sources.files.places import CatalogTable, Place, place_of
from farout.sources.files.selection import matches, split_glob
from farout.sources.registry import require_lake

_DEFINITIONS = """
select view_name, sql from duckdb_views() where not internal union all
select function_name, macro_definition from duckdb_functions() where not internal and macro_definition <> ''
"""


def check_file(target: Target, suffix: str, path: Path, *, is_database: bool = False) -> None:
    """Refuse a file among the runs or in the source. A database file may also hold the source's table."""
    job = target.job
    if job.output and (job.output / job.name) in path.resolve().parents:
        raise InputError(
            f"{target.label(suffix)} lies among the runs, which never change. Publish somewhere else."
        )
    for base, location in _locations(job, of_database=not is_database):
        # A folder or `*` stands for the files of one format only, so others may lie beside them.
        beside = is_database or job.table.source.format not in (None, "parquet")
        if _same(base / location, path) or (not beside and _covers(base, location, path)):
            raise target.is_the_source(suffix)


def refuse_overlap(target: Target, suffix: str, place: Place) -> None:
    """Refuse a lake table's folder, or an object, that holds any of the source or that it would take in."""
    if isinstance(place, Path):
        check_file(target, suffix, place / "part.parquet")
    own = _parts(place)
    for other in _source_places(target.job):
        fixed, pattern = split_glob("/".join(_parts(other)))
        above = fixed.split("/")
        inside = above[: len(own)] == own
        below = [*own[len(above) :], *([] if own[-1].endswith(".parquet") else ["part.parquet"])]
        takes_parquet = target.job.table.source.format in (None, "parquet", "delta")
        if inside or (takes_parquet and own[: len(above)] == above and matches(below, pattern)):
            raise target.is_the_source(suffix)


def _parts(place: Place) -> list[str]:
    if isinstance(place, Path):
        return place.resolve().as_posix().split("/")
    return [
        f"{place.cloud}:{place.root.partition('://')[2].partition('@')[0]}",
        *filter(None, place.key.split("/")),
    ]


def _source_places(job: Job) -> Iterator[Place]:
    source = job.table.source
    yield from (place_of(location, job.base, {}) for location in locations(source, job.base))
    if source.catalog:
        require_lake("iceberg")
        from farout.sources.lakes import iceberg

        if table := iceberg.open_table(CatalogTable(source.catalog, source.table or "", source.options)):
            yield iceberg.folder_of(table)


def source_database(job: Job) -> Database | None:
    source = job.table.source
    return Database.of(source, job.base) if source.url else None


def same_file(database: Database, other: Database) -> bool:
    return _same(Path(database.location), Path(other.location))


def _locations(job: Job, *, of_database: bool) -> Iterator[tuple[Path, str]]:
    """Yield the paths and globs that the source reads, each with the folder that it starts from."""
    for location in locations(job.table.source, job.base):
        yield job.base, Path(secrets.expand(location)).expanduser().as_posix()
    if of_database and (database := source_database(job)) and database.driver in FILE_DRIVERS:
        yield job.base, database.location
        if database.driver == "duckdb":
            yield from (
                (base, name) for name in _named_files(job, database) for base in (job.base, Path.cwd())
            )


def _named_files(job: Job, database: Database) -> list[str]:
    """Return the files and globs that a DuckDB source names, through any views and macros."""
    with database.duckdb(read_only=True) as connection:
        definitions = connection.sql(_DEFINITIONS).fetchall()
    text = statement(job.table.source)
    while used := [d for d in definitions if re.search(rf"(?<![\w/]){re.escape(d[0])}(?!\w)", text, re.I)]:
        text += "".join(definition for _, definition in used)
        definitions = [definition for definition in definitions if definition not in used]
    return re.findall(r"""['"]([^'"]*(?:\.parquet|/\*+))['"]""", text, re.IGNORECASE)


def refuse_opened(target: Target, suffix: str, path: Path) -> None:
    """Refuse a file that a DuckDB source opens. A query can compute a file's name, so it is run to see."""
    database = source_database(target.job)
    if database is None or database.driver != "duckdb":
        return
    query = statement(target.job.table.source)
    with database.duckdb(read_only=True) as connection:
        if [parsed.type.name for parsed in connection.extract_statements(query)] != ["SELECT"]:
            return  # reading the source refuses it
        connection.execute("call enable_logging('FileSystem')")
        connection.execute(f"explain analyze {query}").fetchall()
        opened = connection.sql("select distinct path from duckdb_logs_parsed('FileSystem')").fetchall()
    if any(_same(Path(name), path) for (name,) in opened):
        raise target.is_the_source(suffix)


def _covers(base: Path, location: str, path: Path) -> bool:
    """Return whether a folder or glob takes in `path`."""
    folder, pattern = (location, []) if (base / location).is_dir() else split_glob(location)
    if not (root := base / folder).is_dir():
        return False
    # A link anywhere among the source's folders and files may lead to the target, or to a folder above it.
    levels = ["/".join(pattern[:n]) for n in range(1, len(pattern) + 1)] or ["**"]
    found = (name for level in levels for name in glob.iglob(level, root_dir=root, recursive=True))  # noqa: PTH207
    hard_linked = path.exists() and path.stat().st_nlink > 1
    spellings = path.resolve(), path.parent.resolve() / path.name
    for name in ("", *(name for name in found if hard_linked or (root / name).is_symlink())):
        above, real = Path(name).parts, (root / name).resolve()
        below = [each.relative_to(real).parts for each in spellings if each.is_relative_to(real)]
        if any(matches((*above, *rest), pattern) for rest in ([()] if _same(real, path) else below)):
            return True
    return False


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
