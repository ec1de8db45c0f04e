"""Ask a database which partitions have changed, so that only their rows need be read."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from farout.errors import InputError
from farout.schemas.sections.source import Source
from farout.sources.connection import Database, quoted_name
from farout.sources.databases.rows import statement
from farout.sources.storable import TYPE_KEY
from farout.sql import identifier, literal
from farout.stats.types import is_text
from farout.store.partitions import NULL, Partitioning

DRIVERS = ("postgresql", "duckdb")
"""The databases that can hash a row."""

# PostgreSQL hashes these exactly. Others are hashed as text: its hash of a numeric ignores the sign, for one.
_HASHED = re.compile(r"smallint|integer|bigint|boolean|date|timestamp.* zone|real|double precision|uuid")


@dataclass(frozen=True)
class PartitionQueries:
    database: Database
    source: Source
    schema: pa.Schema
    by: Partitioning

    def checksums(self, ignored: Collection[str]) -> dict[str, tuple[int, str]] | None:
        """Return each partition's rows and checksum, or None if the database cannot give them all."""
        column = identifier(self.by.column or "")
        column = f"({column} at time zone 'UTC')" if self._is_zoned else column
        addend = self._row_hash([field for field in self.schema if field.name not in ignored])
        table = self._rows
        if self.by.every and self.source.table and self.database.driver == "postgresql":
            # Its planner expects as many days as times, and so uses one core. A union hides that statistic.
            table = f"(select * from {table} union all select * from {table} where false) source"
        try:
            totals = self.database.rows(
                self.by.sql_totals(column, table, is_text=self._is_text, addend=addend)
            )
        except InputError:  # servers before PostgreSQL 14, and others that speak its protocol, cannot hash
            return None
        found = {label: (int(rows), checksum) for label, rows, checksum in totals}
        if self.by.every and not all(
            re.fullmatch(r"\d{4}(-\d\d)*", label) for label in found.keys() - {NULL}
        ):
            return None
        return found

    def partitions(self, labels: Collection[str]) -> Source:
        column = identifier(self.by.column or "")
        condition = self.by.sql_filter(column, labels, is_text=self._is_text, zoned=self._is_zoned)
        return self.source.narrowed(condition)

    def repeating(self, columns: Sequence[str]) -> Source:
        """Return the source's rows that share their values in these columns with another row."""
        if self._is_unique(columns):
            return self.source.narrowed("false")
        names = ", ".join(map(identifier, columns))
        repeated = f"select {names} from {self._rows} group by {names} having count(*) > 1"
        return self.source.narrowed(f"({names}) in ({repeated})")

    def _is_unique(self, columns: Sequence[str]) -> bool:
        """Return whether PostgreSQL enforces that, which saves grouping the whole table each night."""
        if self.database.driver != "postgresql" or not self.source.table:
            return False
        # A constraint does not cover the tables that inherit from its own, unless they are partitions.
        constraints = self.database.rows(
            "select 1 from pg_constraint join pg_class c on c.oid = conrelid "
            f"where c.oid = to_regclass({literal(quoted_name(self.source.table))}) and contype in ('p', 'u') "
            "and (relkind = 'p' or not relhassubclass) and not exists (select from pg_attribute "
            "where attrelid = conrelid and attnum = any(conkey) "
            f"and attname not in ({', '.join(map(literal, columns))}))"
        )
        return bool(constraints)

    @property
    def _rows(self) -> str:
        return f"({statement(self.source)}) source"

    @property
    def _is_text(self) -> bool:
        return bool(self.by.column) and is_text(self.schema.field(self.by.column).type)

    @property
    def _is_zoned(self) -> bool:
        return bool(self.by.column and getattr(self.schema.field(self.by.column).type, "tz", None))

    def _row_hash(self, fields: Sequence[pa.Field]) -> str:
        if self.database.driver == "duckdb":
            # Its hash of a row is nearly linear in the last column, so it is hashed again.
            return f"hash(hash({', '.join(identifier(field.name) for field in fields)}))"
        # A row's hash is linear in its columns'. Hashed again, two rows cannot swap values unnoticed.
        hashed = "0"
        for start in range(0, len(fields), 1000):  # a row has at most 1,664 values
            values = ", ".join(map(_postgresql_value, fields[start : start + 1000]))
            hashed = f"hashint8extended(hash_record_extended(row({values}), {hashed}), 0)"
        return hashed


def _postgresql_value(field: pa.Field) -> str:
    declared = (field.metadata or {}).get(TYPE_KEY, b"").decode()
    return identifier(field.name) + ("" if _HASHED.fullmatch(declared) else '::text collate "C"')
