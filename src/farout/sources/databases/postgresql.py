"""A table or a query in PostgreSQL, from one read-only transaction."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.engine.snapshot import Snapshot, decoded
from farout.sources.connection import Database, quoted_name
from farout.sources.databases.rows import sorted_snapshot, spool, statement
from farout.sources.request import Request, check_names
from farout.sources.storable import DIALECT_KEY, TYPE_KEY

# The driver hands these over as they are. Every other type comes as text, which PostgreSQL reads back.
_PLAIN = ("bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "bpchar", "bytea")
# And these, unless a value meets the condition: the driver would flatten the array, or overflow on infinity.
_ODD = dict.fromkeys(("date", "timestamp", "timestamptz"), "not isfinite({0})") | {"time": "{0} = '24:00'"}
_ODD |= {f"_{name}": "array_ndims({0}) > 1 or array_lower({0}, 1) <> 1" for name in _PLAIN}
_NUMBERS = ("numeric", "money")
_DECIMAL_DIGITS, _FLOAT_DIGITS = 38, 15


@dataclass(frozen=True)
class _Column:
    name: str
    base_type: str
    """As the catalog spells it: int4, or _int4 for an array."""
    declared: str
    """As `format_type` spells it: numeric(12,2)."""
    precision: tuple[int, int] | None


def read(database: Database, request: Request) -> Snapshot:
    with session(database) as cursor:
        columns = _describe(cursor, request)
        as_text = {c.name for c in columns if c.base_type not in (*_PLAIN, *_ODD, *_NUMBERS)}
        while True:
            fetched, odd = _fetch(cursor, columns, as_text, request)
            if not odd:
                break
            as_text |= odd
    schema = pa.schema(
        pa.field(
            column.name,
            _number_type(fetched, column) if column.base_type in _NUMBERS else field.type,
            metadata={TYPE_KEY: column.declared, DIALECT_KEY: "postgresql"},
        )
        for column, field in zip(columns, fetched.schema, strict=True)
    )
    return sorted_snapshot(fetched, request, schema)


def rows(database: Database, query: str) -> list[tuple[Any, ...]]:
    with session(database, builtin_types=True) as cursor:
        return list(cursor.execute(query).fetchall())


@contextmanager
def session(database: Database, *, builtin_types: bool = False) -> Iterator[Any]:
    """Open a cursor in a read-only transaction, in which views and queries give what they do in psql."""
    options = dict(database.options)
    part_is_wanted = options.pop("row_security", "").lower() in ("true", "on")
    opened = replace(database, options=options).adbc(read_only=True, builtin_types=builtin_types)
    with opened as connection, connection.cursor() as cursor:
        cursor.execute("set time zone default")
        # Off does not bypass a policy. It makes a query fail where a policy would hide rows.
        cursor.execute(f"set row_security = {'on' if part_is_wanted else 'off'}")
        # Text in these forms reads back the same under any settings.
        cursor.execute("set datestyle = 'ISO'")
        cursor.execute("set intervalstyle = 'postgres'")
        yield cursor


def _describe(cursor: Any, request: Request) -> list[_Column]:
    query = statement(request.source)
    schema = cursor.adbc_execute_schema(f"select * from ({query}) source")
    check_names(schema.names, "The query")
    facts = [{key.decode(): value.decode() for key, value in field.metadata.items()} for field in schema]
    modifiers = [int(fact.get("POSTGRESQL:typmod", -1)) for fact in facts]
    if request.source.table:
        cursor.execute(
            "select format_type(atttypid, atttypmod) from pg_attribute "
            "where attrelid = $1::regclass and attnum > 0 and not attisdropped order by attnum",
            (quoted_name(request.source.table),),
        )
    else:
        # The driver does not know every type's name, but a row of nulls in the query's types does.
        kinds = [f"pg_typeof(nulls.{sql.identifier(name)})" for name in schema.names]
        types = ", ".join(
            f"format_type({kind}, case {kind} when 'numeric'::regtype then {modifier} else -1 end)"
            for kind, modifier in zip(kinds, modifiers, strict=True)
        )
        cursor.execute(
            f"select unnest(array[{types}]) from (select) one "
            f"left join (select * from ({query}) source limit 0) nulls on true"
        )
    declared = [row[0] for row in cursor.fetchall()]
    return [
        _Column(name, fact["POSTGRESQL:type"], kind, divmod(modifier - 4, 1 << 16) if modifier > 0 else None)
        for name, fact, kind, modifier in zip(schema.names, facts, declared, modifiers, strict=True)
    ]


def _fetch(
    cursor: Any, columns: list[_Column], as_text: set[str], request: Request
) -> tuple[Snapshot, set[str]]:
    """Return the rows, and any columns that turned out to need fetching again as text."""
    values, tests = [], []
    for place, column in enumerate(columns):
        value = sql.identifier(column.name)
        if column.name in as_text:
            value = f"{value}::text"
        elif column.base_type in _NUMBERS:
            value = f"{value}::numeric"
        elif column.base_type in _ODD:
            odd = _ODD[column.base_type].format(value)
            tests.append(f"when {odd} then {place}")
            value = f"case when {odd} then null else {value} end"
        values.append(value)
    values.append(f"case {' '.join(tests)} end" if tests else "null::int")
    cursor.execute(f"select {', '.join(values)} from ({statement(request.source)}) source")
    stream = cursor.fetch_record_batch()
    kinds = [getattr(kind, "storage_type", kind) for kind in stream.schema.types]
    schema = pa.schema(zip((column.name for column in columns), kinds, strict=False))
    odd_places: set[int] = set()

    def plain(batch: pa.RecordBatch) -> pa.RecordBatch:
        *arrays, odd = (getattr(array, "storage", array) for array in batch.columns)
        odd_places.update(pc.unique(odd.drop_null()).to_pylist())
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    fetched = spool(schema, map(plain, stream), request)
    return fetched, {columns[place].name for place in odd_places}


def _number_type(fetched: Snapshot, column: _Column) -> pa.DataType:
    """Return the type that holds a NUMERIC column exactly. The driver hands it over as text."""
    special = pa.array(["nan", "inf", "-inf"])
    finite = not any(pc.any(pc.is_in(text, special)).as_py() for text in _texts(fetched, column.name))
    if finite and column.precision and column.precision[1] <= column.precision[0] <= _DECIMAL_DIGITS:
        return pa.decimal128(*column.precision)
    before = after = significant = 0
    for text in _texts(fetched, column.name):
        parts = pc.extract_regex(text, r"^-?0*(?P<before>\d*)\.?(?P<after>\d*)$").drop_null()
        whole, fraction = parts.flatten()
        digits = pc.utf8_trim(pc.binary_join_element_wise(whole, fraction, ""), "0")
        before, after = max(before, _longest(whole)), max(after, _longest(fraction))
        significant = max(significant, _longest(digits))
    if finite and before + after <= _DECIMAL_DIGITS:
        return pa.decimal128(_DECIMAL_DIGITS, after)
    # A decimal has no NaN. A float gives back any number of up to 15 digits.
    return pa.float64() if significant <= _FLOAT_DIGITS and max(before, after) < 300 else pa.string()


def _texts(fetched: Snapshot, name: str) -> Iterator[pa.ChunkedArray]:
    return (decoded(fetched.read(piece, [name]), fetched.schema)[name] for piece in fetched.pieces)


def _longest(text: pa.ChunkedArray) -> int:
    return int(pc.max(pc.binary_length(text)).as_py() or 0)
