"""The config's SQL expressions, evaluated by DuckDB one piece at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from farout import sql
from farout.engine.snapshot import decoded
from farout.errors import InputError
from farout.stats.arrays import Bools
from farout.stats.floats import nan_as_null

if TYPE_CHECKING:
    import duckdb

_ASKS_FOR_NAN = re.compile(r"\bis(?:nan|finite)\b|'nan'", re.IGNORECASE)
"""An expression that tests for NaN sees it. In any other, NaN is NULL."""


@dataclass(frozen=True)
class Expressions:
    """Named expressions over a row. Each may use the ones before it."""

    texts: Mapping[str, str]
    needs: pa.Schema
    """The columns that they read."""
    schema: pa.Schema
    """The columns that they give."""

    @classmethod
    def bind(cls, texts: Mapping[str, str], schema: pa.Schema) -> Expressions:
        """Check the expressions against a table's schema."""
        if not texts:
            return cls({}, pa.schema([]), pa.schema([]))
        import duckdb

        words: set[str] = set()
        so_far: dict[str, str] = {}
        with _database().cursor() as cursor:
            for name, text in texts.items():
                try:
                    tree = cursor.execute("select json_serialize_sql(?)", [f"select ({text}\n)"]).fetchall()
                    words |= set(_column_words(json.loads(tree[0][0])))
                    needs = pa.schema([f for f in schema if f.name.casefold() in words] or [schema.field(0)])
                    _refuse_case_clashes(text, [name for name in schema.names if name.casefold() in words])
                    # A filter refuses aggregates and windows, whose result would depend on the piece.
                    _project(cursor, pa.Table.from_batches([], needs), so_far).filter(
                        f"({text}\n) is null"
                    ).to_arrow_table()
                    so_far[name] = text
                    given = _project(cursor, pa.Table.from_batches([], needs), so_far).to_arrow_table()
                except duckdb.Error as error:
                    raise _unusable(text, error) from None
        return cls(so_far, needs, given.select(list(so_far)).schema)

    def evaluate(self, table: pa.Table, valid: Bools | None = None) -> pa.Table:
        """Compute the expressions. Rows that are not `valid` give NULL, and so cannot raise an error."""
        import duckdb

        if valid is not None:
            values = self.evaluate(table.select(self.needs.names).filter(valid))
            return values.take(pa.array(valid.cumsum() - 1, mask=~valid))
        inputs = decoded(table.select(self.needs.names), self.needs)
        with _database().cursor() as cursor:
            try:
                values = _project(cursor, nan_as_null(inputs), self.texts).to_arrow_table()
                if asking := [name for name, text in self.texts.items() if _ASKS_FOR_NAN.search(text)]:
                    as_stored = _project(cursor, inputs, self.texts).to_arrow_table()
                    return pa.table({n: (as_stored if n in asking else values)[n] for n in self.texts})
                return values.select(list(self.texts))
            except duckdb.Error as error:
                raise _unusable("; ".join(self.texts.values()), error) from None


@cache
def _database() -> duckdb.DuckDBPyConnection:
    connection = sql.connect()
    connection.execute("set threads = 1; set global TimeZone = 'UTC'")  # pieces already run in parallel
    # A replay evaluates the expressions of a run folder, which must not be able to read other files.
    connection.execute("set enable_external_access = false")
    # 0 / 0 gives NaN, which DuckDB sorts above every number.
    connection.execute(
        'create macro "/"(a, b) as '
        'case when isnan(try_cast(system.main."/"(a, b) as double)) then null else system.main."/"(a, b) end'
    )
    return connection


def _project(
    cursor: duckdb.DuckDBPyConnection, table: pa.Table, texts: Mapping[str, str]
) -> duckdb.DuckDBPyRelation:
    relation = cursor.from_arrow(table)
    for name, text in texts.items():
        relation = relation.project(f"*, ({text}\n) as {sql.identifier(name)}")
    return relation


def _refuse_case_clashes(text: str, names: list[str]) -> None:
    """Refuse column names that differ only in case: SQL would take the first of `kg` and `KG`."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name:
            raise _unusable(text, ValueError(f"SQL cannot tell {other!r} from {name!r}, so rename one"))


def _column_words(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (name.casefold() for name in node.get("column_names") or [])
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _column_words(child)


def _unusable(text: str, error: Exception) -> InputError:
    text = re.sub(r"\((.*?)\n\)::\w+", r"\1", text, flags=re.DOTALL)  # as the user wrote it, without our cast
    cause = str(error).split("\n")[0].rstrip(".!")
    return InputError(f"Cannot evaluate {text!r}: {cause}. Write DuckDB SQL over the columns of one row.")
