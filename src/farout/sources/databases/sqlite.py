"""A table or a query in a SQLite file, which is opened read-only.

In SQLite each value has a type of its own, while the driver fixes a column's type from its first rows. So
the types that occur are counted first, and a column that mixes numbers and text is read as a CSV column is.
"""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from farout import sql
from farout.engine.snapshot import Snapshot, decoded
from farout.errors import InputError
from farout.sources.connection import Database
from farout.sources.databases.adbc import rows as rows
from farout.sources.databases.rows import sorted_snapshot, spool, statement
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.conversion import convert
from farout.sources.parsing.inference import Hints
from farout.sources.request import Request, batch_rows, check_names

_EXAMPLES = {"integer": "0", "real": "0.5", "text": "''", "blob": "x'00'"}
_EXACT_IN_A_FLOAT = 2**53


def read(database: Database, request: Request) -> Snapshot:
    source = f"({statement(request.source)})"
    with database.adbc(read_only=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"select * from {source} limit 0")
        names = cursor.fetch_arrow_table().column_names
        check_names(names, "The query")
        cursor.execute(f"select {', '.join(map(_types_in, names))} from {source}")
        found = {
            name: set(str(kinds).split(",")) for name, kinds in zip(names, cursor.fetchone(), strict=True)
        }
        kinds, values = zip(*(_selection(name, found[name]) for name in names), strict=True)
        # A first row of examples tells the driver the types, whatever nulls the table begins with.
        examples = ", ".join(f"{_EXAMPLES[kind]} as c{place}" for place, kind in enumerate(kinds))
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(batch_rows(len(names)))})
        cursor.execute(f"select {examples} union all select {', '.join(values)} from {source}")
        stream = cursor.fetch_record_batch()
        schema = pa.schema(zip(names, stream.schema.types, strict=True))
        batches = (batch.slice(int(index == 0)).rename_columns(names) for index, batch in enumerate(stream))
        fetched = spool(schema, batches, request)
    snapshot = sorted_snapshot(fetched, request)
    texts = [name for name, kind in zip(names, kinds, strict=True) if kind == "text"]
    only_text = {name: "text" for name in texts if found[name].isdisjoint(("integer", "real", "long"))}
    if len(only_text) == len(texts) and not request.source.types:
        return snapshot

    def text_batches() -> Iterator[TextBatch]:
        for piece in snapshot.pieces:
            yield from map(TextBatch, decoded(snapshot.read(piece), schema).to_batches())

    typed = convert(schema, text_batches, request, Hints(types=only_text, pointed=names))
    return replace(typed, fingerprint=snapshot.fingerprint)


def _types_in(name: str) -> str:
    """Return SQL for the list of a column's types, where `long` is an integer that a float would round."""
    value = sql.identifier(name)
    long = f"typeof({value}) = 'integer' and {value} not between -{_EXACT_IN_A_FLOAT} and {_EXACT_IN_A_FLOAT}"
    return f"group_concat(distinct case when {long} then 'long' else typeof({value}) end)"


def _selection(name: str, found: set[str]) -> tuple[str, str]:
    """Return the one type that holds all of a column's values, and the SQL that gives them in it."""
    value, found = sql.identifier(name), found & {*_EXAMPLES, "long"}
    if found and found <= {"integer", "long"}:
        return "integer", value
    if found <= {"integer", "real"}:
        return "real", value
    if "blob" not in found:
        # `quote` writes as many digits as a float needs, where a cast stops at 15.
        return "text", f"case typeof({value}) when 'real' then quote({value}) else cast({value} as text) end"
    if len(found) > 1:
        raise InputError(f"The column {name!r} mixes bytes with other values. Cast it in a `query`.")
    return "blob", value
