"""A table in a DuckDB file as the target."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from farout.access import restrict
from farout.errors import InputError
from farout.publish.columns import TargetColumn, plain, recorded_type
from farout.publish.databases.base import DatabaseTarget
from farout.publish.databases.session import Name, Session, Types
from farout.publish.mark import Mark
from farout.publish.places import check_file, same_file, source_database
from farout.sources.connection import name_parts
from farout.sources.databases.rows import statement
from farout.sources.registry import format_of
from farout.sql import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_VIEWS = "select schema_name, view_name from duckdb_views() where not internal"


class DuckDB(DatabaseTarget):
    def inspect(self) -> list[Mark | None]:
        path = Path(self.database.location)
        check_file(self, "", path, is_database=True)
        if format_of(path.name):
            raise InputError(
                f"{self.database.label} is named as a data file, not a DuckDB file. "
                "Give a Parquet file as `publish.path`, and a database as `publish.url`."
            )
        if not path.exists():
            return [None] * len(self.suffixes)
        with self.session() as session:
            source = source_database(self.job)
            if source and source.driver == "duckdb" and same_file(source, self.database):
                read = session.tables_read(statement(self.job.table.source))
                for suffix in self.suffixes:
                    if session.resolved(self.name(suffix)) in read:
                        raise self.is_the_source(suffix)
            return [self.mark_of(session, suffix) for suffix in self.suffixes]

    @contextmanager
    def session(self, scratch: Path | None = None, memory: int = 0) -> Iterator[_Session]:
        if scratch and not Path(self.database.location).exists():
            self._create()
        with self.database.duckdb(read_only=not scratch, scratch=scratch, memory=memory // 2) as connection:
            connection.begin()
            yield _Session(connection)
            connection.commit()

    def _create(self) -> None:
        """Create the file under another name first: one whose header is cut short can never be opened."""
        path = Path(self.database.location)
        new = path.with_name(f".{path.name}.{self.job.name}.new")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            new.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot create {self.database.label}: {error.strerror}. Check `url`.") from None
        try:
            with replace(self.database, location=str(new)).duckdb(read_only=False):
                restrict(new, self.access)
            try:
                os.link(new, path)  # unlike a rename, it cannot replace a file that another run has just made
            except OSError:
                if not path.exists():
                    new.rename(path)
        finally:
            new.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Session(Session):
    connection: DuckDBPyConnection

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement).fetchall()

    def execute(self, statement: str) -> None:
        self.connection.execute(statement)

    def attempt(self, statement: str) -> list[tuple[Any, ...]] | None:
        import duckdb

        try:
            return self.query(statement)
        except (duckdb.ConversionException, duckdb.BinderException):
            return None

    def resolved(self, table: Name) -> tuple[str, str]:
        """Return the schema and the table, in lower case. The file's name may come before either."""
        *above, name = (part.lower() for part in table.parts)
        ((catalog,),) = self.query("select lower(current_database())")
        return "main" if above in ([], [catalog]) else above[-1], name

    def tables_read(self, query: str) -> set[tuple[str, str]]:
        """Return the tables that a query reads, through any views and macros."""
        self.execute("pragma disable_optimizer")  # which would leave out a table that is empty
        if [parsed.type.name for parsed in self.connection.extract_statements(query)] != ["SELECT"]:
            return set()  # reading the source refuses it
        plan = self.query(f"explain (format json) {query}")[0][1]
        names = (json.loads(name) for name in re.findall(r'"Table": (".*")', plan))
        return {self.resolved(Name(tuple(name_parts(name)))) for name in names}

    def comment(self, table: Name) -> str | None:
        if self._listed("views", "1", table, "view_name"):
            raise InputError(f"{'.'.join(table.parts)} is a view. Publish to a table of another name.")
        return next((comment or "" for (comment,) in self._listed("tables", "comment", table)), None)

    def types(self, table: Name) -> Types:
        return {name: kind for name, kind, *_ in self.query(f"describe {table}")}

    def columns(self, schema: pa.Schema) -> list[TargetColumn]:
        for name, times in Counter(name.encode().lower() for name in schema.names).items():
            if times > 1:
                raise InputError(
                    f"DuckDB cannot hold two columns named {name.decode()!r} that differ only in case. "
                    "Rename one, or publish elsewhere."
                )
        return [self._column(field) for field in schema]

    def load(self, temporary: str, table: pa.Table, *, create: bool) -> None:
        self.connection.register("_farout_rows", table)
        into = f"create temporary table {temporary} as" if create else f"insert into {temporary}"
        self.execute(f"{into} select * from _farout_rows")
        self.connection.unregister("_farout_rows")

    def prepare(self, table: Name) -> None:
        if self.resolved(table)[0] != "main":
            self.execute(f"create schema if not exists {Name(table.parts[:-1])}")

    def pinned(self, table: Name) -> dict[str, str]:
        found = self._listed("constraints", "constraint_text, constraint_column_names", table)
        return {
            name: f"the constraint {text}" for text, names in found if text != "NOT NULL" for name in names
        }

    def computed(self, table: Name) -> dict[str, bool]:
        facts = self._listed("columns", "column_name, column_default, is_generated", table)
        return {name: generated for name, default, generated in facts if default}

    def alter(self, table: Name, old: Types, new: Types) -> None:
        """Create the table again, since DuckDB can change few columns of one that has had an index."""
        views = self._working_views()
        indexes = self._listed("indexes", "sql", table)
        constraints = [text for (text,) in self._listed("constraints", "constraint_text", table)]
        columns = {name: f"{identifier(name)} {kind}" for name, kind in new.items()}
        comments: dict[str, str] = {}
        facts = self._listed("columns", "column_name, is_nullable, column_default, comment", table)
        computed = self.computed(table)
        for name, nullable, default, comment in (each for each in facts if each[0] in new):
            filled = f" as ({default})" if computed.get(name) else f" default {default}" if default else ""
            columns[name] += " not null" * (not nullable) + filled
            comments |= {name: comment} if comment else {}
        parts = [*columns.values(), *(text for text in constraints if text != "NOT NULL")]
        self.execute(f"create or replace table {table} ({', '.join(parts)})")
        for name, comment in comments.items():
            self.execute(f"comment on column {table}.{identifier(name)} is {literal(comment)}")
        dropped = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in old.keys() - new.keys()]
        for (definition,) in indexes:
            if not any(re.search(name, definition.partition("(")[2]) for name in dropped):
                self.execute(definition)
        for view in views:
            if self.attempt(f"select * from {view} limit 0") is None:
                raise InputError(
                    f"The new columns of {'.'.join(table.parts)} would break the view "
                    f"{'.'.join(view.parts)}. Change or drop that, and run again."
                )

    def _working_views(self) -> list[Name]:
        import duckdb

        working = []
        with self.connection.cursor() as apart:  # an error would end the transaction
            for parts in self.query(_VIEWS):
                with suppress(duckdb.Error):
                    apart.execute(f"select * from {Name(parts)} limit 0")
                    working.append(Name(parts))
        return working

    def _column(self, field: pa.Field) -> TargetColumn:
        import duckdb

        sent, declared = plain(field.type), recorded_type(field, "duckdb")
        if pa.types.is_decimal256(sent):
            sent = pa.string()
        if declared and declared != '"NULL"':
            with suppress(duckdb.Error), self.connection.cursor() as apart:
                return TargetColumn(field.name, sent, str(apart.sqltype(declared)))
        return TargetColumn(field.name, sent)

    def _listed(self, what: str, columns: str, table: Name, key: str = "table_name") -> list[tuple[Any, ...]]:
        schema, name = map(literal, self.resolved(table))
        return self.query(
            f"select {columns} from duckdb_{what}() where database_name = current_database() "
            f"and lower(schema_name) = {schema} and lower({key}) = {name}"
        )
