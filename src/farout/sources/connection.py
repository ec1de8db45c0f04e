"""Parse a database URL, connect to it, and explain its errors without secrets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import pyarrow as pa

from farout import secrets, sql
from farout.errors import FaroutError, InputError, TransientError, did_you_mean
from farout.locations import local_path
from farout.schemas.sections.source import Source
from farout.sources.database_kinds import KINDS, driver_for, kind_of
from farout.sources.extras import require
from farout.sources.waiting import Interruptible, within

if TYPE_CHECKING:
    import duckdb

FILE_DRIVERS = ("duckdb", "sqlite")
CONNECT_SECONDS = 30
LOCK_SECONDS = 30
_URL_ADVICE = "Write it as postgresql://user:password@host/db, or set `driver` for a connection string."
# So that a server which has gone from the network is noticed in two minutes, and not in two hours.
_KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
_NAME_PART = r'"((?:[^"]|"")+)"|([^."]+)'

# SQLSTATE classes: connection lost, deadlock, out of connections, lock not available, server shut down.
_PASSING_STATES = ("08", "40", "53300", "55P03", "57P")
# A failure to connect has no SQLSTATE, and neither has a lock on a file. Their text is all there is.
_PASSING_TEXT = re.compile(
    "could not set lock|database is locked|connection refused|timeout expired|timed out|server closed the"
    "|terminating connection|connection reset|no connection to the server|the database system is"
    "|too many clients|temporary failure|eof detected|could not (send|receive) data"
    "|can't connect to|lost connection|gone away|too many connections|lock wait timeout|deadlock found"
    "|different configuration|file handle conflict",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Database:
    """Where a database is. `location` is an absolute path or a URI, and may hold a password."""

    driver: str
    location: str = field(repr=False)
    label: str
    options: dict[str, str] = field(default_factory=dict, repr=False)
    autocommit: bool = False
    """For an ADBC driver that has no transactions."""

    @classmethod
    def at(
        cls, url: str, base: Path, driver: str | None = None, options: dict[str, str] | None = None
    ) -> Database:
        """Expand and understand a `url` setting. A file's path is relative to `base`."""
        location, label = secrets.expand(url), secrets.mask({"url": url})["url"]
        scheme, separator, rest = location.partition("://")
        # SQLAlchemy's spellings, such as postgresql+psycopg://, are what most people have at hand.
        scheme = scheme.lower().partition("+")[0] if separator else ""
        scheme = driver_for(scheme)
        if (driver or scheme) in ("", *FILE_DRIVERS):
            path = local_path(rest.removeprefix("/") if separator else location, base, "`url`", _URL_ADVICE)
            path = path.resolve()
            driver, location = driver or scheme or _file_driver(path), str(path)
        elif not (driver or re.fullmatch(r"[a-z][\w.-]*", scheme)):
            raise InputError(f"`url` does not start with the name of a kind of database. {_URL_ADVICE}")
        elif (driver or scheme) == "postgresql" and separator:
            location = f"postgresql://{_escape_password(rest)}"
        elif (driver or scheme) in KINDS and separator:
            location = location.removesuffix(rest) + _escape_password(rest)
        elif not (driver or find_spec(f"adbc_driver_{scheme}".replace(".", "_"))) and _is_a_dialect(scheme):
            driver = "sqlalchemy"
        return cls(driver or scheme, location, label, secrets.expand_options(options or {}))

    @classmethod
    def of(cls, source: Source, base: Path) -> Database:
        return cls.at(source.url or "", base, source.driver, source.options)

    @property
    def module(self) -> Any:
        """The module in `databases` that reads this kind of database."""
        return import_module(f"farout.sources.databases.{kind_of(self.driver).module}")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Return the few rows of a query, which runs as a source's would."""
        return list(self.module.rows(self, query))

    def quote(self, column: str) -> str:
        mark = "`" if self.location.startswith("databricks") else kind_of(self.driver).quote
        return mark + column.replace(mark, 2 * mark) + mark

    @contextmanager
    def duckdb(
        self, *, read_only: bool, scratch: Path | None = None, memory: int = 0
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """Open a connection to a DuckDB file. DuckDB's errors inside the block are explained."""
        import duckdb

        if read_only:
            self._require_file()
        own = ":memory:" if read_only else self.location
        with self.explained(duckdb.Error), sql.connect(own, scratch=scratch, memory=memory) as connection:
            if read_only:
                # Attached, since a process may open a file directly with only one set of settings.
                connection.execute(f"attach {sql.literal(self.location)} (read_only)")
                [(name,)] = connection.sql(
                    "select database_name from duckdb_databases() where path is not null"
                ).fetchall()
                connection.execute(f"use {sql.identifier(name)}")
            yield connection

    @contextmanager
    def adbc(self, *, read_only: bool, builtin_types: bool = False) -> Iterator[Any]:
        """Open an ADBC connection, in a transaction that is rolled back unless it is committed.

        PostgreSQL's driver first reads every type and column in the catalog. A connection that will handle
        only `builtin_types` reuses what an earlier one read.
        """
        library, uri = self._library(), self.location
        dbapi = import_module("adbc_driver_manager.dbapi")
        if self.driver == "sqlite" and read_only:
            self._require_file()
            uri = f"{Path(uri).as_uri()}?mode=ro"
        if self.driver == "postgresql":
            uri = _with_defaults(uri, _KEEPALIVES)

        def connect() -> Any:
            if not builtin_types:
                return dbapi.connect(library, uri or None, db_kwargs=self.options, autocommit=self.autocommit)
            shared = _shared_database(**self.options | {"driver": library, "uri": uri})
            manager = import_module("adbc_driver_manager")
            return dbapi.Connection(shared, manager.AdbcConnection(shared), autocommit=self.autocommit)

        with self.explained(dbapi.Error), Interruptible(within(self._patience(), connect)) as connection:
            if self.driver == "postgresql":
                with connection.cursor() as cursor:
                    if read_only:
                        cursor.execute("set transaction isolation level repeatable read, read only")
                    cursor.execute("set time zone 'UTC'")
                    cursor.execute(
                        f"select set_config('lock_timeout', '{LOCK_SECONDS}s', true) "
                        "where current_setting('lock_timeout') = '0'"
                    ).fetchall()
            yield connection

    def _patience(self) -> float:
        """Return how long to wait for a connection. A longer timeout in the URL or the options holds."""
        settings = [self.location, *(f"{name}={value}" for name, value in self.options.items())]
        stated = re.findall(r"(?:connect|login)_?timeout\s*=\s*(\d+)", " ".join(settings), re.IGNORECASE)
        return max([CONNECT_SECONDS, *map(int, stated)])

    def _library(self) -> str:
        """Return the driver's shared library if a Python package has it, or else its manifest's name."""
        package = f"adbc_driver_{self.driver}"
        if self.driver in KINDS:
            return str(
                require(
                    package, KINDS[self.driver].extra or "adbc", f"The database {self.label}"
                )._driver_path()
            )
        require("adbc_driver_manager", "adbc", f"The database {self.label}")
        installed = package.isidentifier() and find_spec(package)
        return str(import_module(package)._driver_path()) if installed else self.driver

    def _require_file(self) -> None:
        if not Path(self.location).is_file():
            raise InputError(secrets.scrub(f"There is no database file at {self.location}. Check `url`."))

    @contextmanager
    def explained(self, kind: type[Exception]) -> Iterator[None]:
        """Turn errors of this kind, and Arrow's, into farout's own."""
        try:
            yield
        except (kind, OSError, pa.ArrowException) as error:
            # The driver's own error is dropped, because its text may hold the URL.
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> FaroutError:
        detail = " ".join(secrets.scrub(str(error)).split("\n\nLINE ")[0].split())
        detail = re.sub(r"^[A-Z_]+: (\[\w+\] )?", "", detail).rstrip(".?")
        state = getattr(error, "sqlstate", None) or ""
        if state == "53100" or "no space left" in detail.lower():
            return FaroutError(f"The disk is full. Free some space and run again. ({self.label}: {detail})")
        if "Out of Memory Error" in detail:
            return FaroutError(f"Sorting the rows of {self.label} needs more memory. Raise --memory-limit.")
        if state.startswith(_PASSING_STATES) or _PASSING_TEXT.search(detail):
            return TransientError(
                f"The database {self.label} is locked or out of reach: {detail}. "
                "Run again when it is up and no other program holds it."
            )
        if "row-level security" in detail and "would be affected" in detail:
            advice = (
                "This account would see only part of the table. Use one with BYPASSRLS or, to clean that "
                "part alone, set `options: {row_security: true}`."
            )
        elif "password" in detail and (not state or state.startswith("28")):
            advice = "Check the user and the password in `url`."
        elif state.startswith(("23", "42501")) or detail.startswith("Constraint Error"):
            advice = "Check the table's constraints and grants."
        elif "not load" in detail.lower() and self.driver not in KINDS:
            detail = f"there is no driver named {self.driver!r}"
            advice = f"Install its ADBC driver or SQLAlchemy dialect. {did_you_mean(self.driver, KINDS)}"
        else:
            advice = "Check `url` and the table or query."
        return InputError(f"Cannot use the database {self.label}: {detail}. {advice}")


def name_parts(table: str) -> list[str]:
    """Return the parts of `schema.table`. Double quotes keep a dot inside a part."""
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", table):
        raise InputError(f"{table!r} is not a table's name. Write it as `table` or `schema.table`.")
    return [quoted.replace('""', '"') or bare.strip() for quoted, bare in re.findall(_NAME_PART, table)]


def quoted_name(table: str) -> str:
    return ".".join(map(sql.identifier, name_parts(table)))


def _is_a_dialect(scheme: str) -> bool:
    return bool(entry_points(group="sqlalchemy.dialects", name=scheme))


def _file_driver(path: Path) -> str:
    """Return `sqlite` or `duckdb`. Both use `.db`, so an existing file is told by its first bytes."""
    if not path.is_file():
        return "sqlite" if path.suffix.lower() in (".sqlite", ".sqlite3") else "duckdb"
    with path.open("rb") as file:
        return "sqlite" if file.read(15) == b"SQLite format 3" else "duckdb"


@lru_cache(maxsize=8)
def _shared_database(**settings: str) -> Any:
    """Return an ADBC database that outlasts its connections. It keeps no connection of its own open."""
    from adbc_driver_manager import AdbcDatabase

    class SharedDatabase(AdbcDatabase):  # type: ignore[misc]
        def close(self) -> None:
            """Stay open: a DB-API connection closes its database with it."""

    return SharedDatabase(**settings)


def _with_defaults(location: str, defaults: dict[str, int]) -> str:
    """Add to a libpq URL or connection string those settings that it lacks."""
    for name, value in defaults.items():
        if name not in location:
            joint = " " if "://" not in location else "&" if "?" in location else "?"
            location = f"{location.rstrip('&')}{joint}{name}={value}".replace("?&", "?")
    return location


def _escape_password(address: str) -> str:
    """Percent-encode a password. A driver would take what follows its @ for the host, and print that."""
    found = re.fullmatch(r"([^:/]*):(?!\d+(?:/[^@]*)?\?)(.+)@([^@]*)", address)
    return f"{found[1]}:{quote(unquote(found[2]), safe='')}@{found[3]}" if found else address
