"""Apply a source's `where` to files and lake tables, and work out which files it rules out."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from farout import sql
from farout.engine.expressions import Expressions
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.subsets import subset
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.sources.parts import Part
from farout.stats.arrays import Bools
from farout.stats.types import is_text

_RESULT = "farout.where"
_OPERATORS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_USES_THE_CLOCK = ("age", "ago")
"""Besides these, only functions with no argument, such as now() and random(), give changing results."""
Node = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """Something that every wanted row satisfies, in a form that a lake's library can test on statistics."""

    column: str
    operator: str
    value: Any


def filtered(whole: Snapshot, where: str, work: Workspace) -> Snapshot:
    """Return the rows for which `where` is true, in their order."""
    condition = _bound(where, whole.schema)
    masks = work.map(partial(_mask, whole, condition), whole.pieces)
    # A condition such as `day < current_date` picks other rows from the same files tomorrow.
    digest = hashlib.sha256(whole.fingerprint.encode() + np.packbits(np.concatenate(masks)).tobytes())
    kept = whole if all(mask.all() for mask in masks) else subset(whole, work, lambda p: masks[p.index])
    return replace(kept, fingerprint=digest.hexdigest(), notices=whole.notices, inexact=whole.inexact)


def filtered_parts(
    parts: Sequence[Part], kept_rows: Sequence[int | None], where: str, schema: pa.Schema
) -> list[Part]:
    """Return each file's rows for which `where` is true. One is read only if their number is not known."""
    keep = partial(_kept_batches, _bound(where, schema))
    return [
        replace(part, rows=rows, load=partial(keep, part.load), row_bytes=part.decoded_row_bytes)
        for part, rows in zip(parts, kept_rows, strict=True)
    ]


def is_repeatable(where: str, schema: pa.Schema) -> bool:
    """Return whether `where` keeps the same rows of a file on any day, unlike `day < current_date`."""
    columns = set(map(str.casefold, schema.names))

    def changes(node: Node) -> bool:
        if node.get("class") == "FUNCTION":
            return not node["arguments"] or node["function_name"].lower() in _USES_THE_CLOCK
        if node.get("class") == "COLUMN_REF":  # which is also how `current_date` parses
            return node["column_names"][0].casefold() not in columns
        return node.get("class") == "SUBQUERY"

    return not any(map(changes, sql.nodes(_conditions(where))))


def possible(where: str, partitions: Mapping[str, pa.Array], files: int) -> Bools:
    """Return which files may hold wanted rows, judging by each one's value of the partition columns."""
    kept = np.ones(files, bool)
    if partitions:
        values = pa.table(partitions)
        for node in _conditions(where):
            with suppress(InputError):  # it uses other columns too
                if _has(node, "COLUMN_REF"):
                    result = _bound(_text(node), values.schema).evaluate(values)[_RESULT]
                    kept &= result.fill_null(False).to_numpy()
    return kept


def comparisons(where: str, schema: pa.Schema) -> list[Comparison]:
    """Return the parts of `where` that compare a column with a constant which its type holds exactly."""
    import duckdb

    fields, found = {field.name.casefold(): field for field in schema}, []
    for column, operator, constant in (each for node in _conditions(where) for each in _sides(node)):
        names = column.get("column_names", [])
        field = fields.get(names[0].casefold()) if len(names) == 1 else None
        if field is None or _has(constant, "COLLATE") or not _is_exact(field.type):
            continue
        with sql.connect() as connection, suppress(duckdb.Error):
            [kind], value = (
                connection.from_arrow(pa.table([pa.nulls(0, field.type)], "c")).types,
                _text(constant),
            )
            exact = (
                f"typeof({value}) = 'VARCHAR'" if is_text(field.type) else f"({value})::{kind} = ({value})"
            )
            result = connection.sql(f"select ({value})::{kind} where {exact}").to_arrow_table()
            found += [
                Comparison(field.name, operator, v) for v in result[0].to_pylist() if v not in (None, "")
            ]
    return found


def _bound(where: str, schema: pa.Schema) -> Expressions:
    return Expressions.bind({_RESULT: f"({where}\n)::boolean"}, schema)


def _mask(whole: Snapshot, condition: Expressions, piece: Piece) -> Bools:
    result = condition.evaluate(whole.read(piece, condition.needs.names))[_RESULT]
    mask: Bools = result.fill_null(False).to_numpy()
    if whole.rejects is not None:
        # Text that did not parse is NULL here. Such a row stays, so that it is quarantined and reported.
        rejected = np.isin(np.arange(piece.rows), whole.rejects_in(piece)[0])
        mask = mask | (rejected & result.is_null().to_numpy())
    return mask


def _kept_batches(
    condition: Expressions, load: Callable[[], Iterable[pa.RecordBatch]]
) -> Iterator[pa.RecordBatch]:
    for batch in load():
        yield batch.filter(condition.evaluate(pa.Table.from_batches([batch]))[_RESULT].combine_chunks())


def _is_exact(kind: pa.DataType) -> bool:
    """Floats are left out, since statistics ignore NaN and DuckDB sorts it above every number."""
    return bool(
        pa.types.is_integer(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind) or is_text(kind)
    )


def _conditions(where: str) -> list[Node]:
    """Return the parsed conditions that AND joins, or none if the text does not parse."""
    tree = sql.parse(f"select ({where}\n)")
    if tree["error"]:
        return []
    node = tree["statements"][0]["node"]["select_list"][0]
    return node["children"] if node["type"] == "CONJUNCTION_AND" else [node]


def _sides(node: Node) -> Iterator[tuple[Node, str, Node]]:
    if node["type"] in _OPERATORS:
        yield node["left"], _OPERATORS[node["type"]], node["right"]
    elif node["type"] == "COMPARE_BETWEEN":
        yield from ((node["input"], ">=", node["lower"]), (node["input"], "<=", node["upper"]))


def _has(node: Node, kind: str) -> bool:
    return any(each.get("class") == kind for each in sql.nodes(node))


def _text(node: Node) -> str:
    tree = sql.parse("select 1")
    tree["statements"][0]["node"]["select_list"] = [node]
    with sql.connect() as connection:
        [(text,)] = connection.execute("select json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()
    return str(text).removeprefix("SELECT ")
