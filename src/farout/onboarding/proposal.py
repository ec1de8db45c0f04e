"""Look at a table, and propose its key, groups, partitions, measures and contract."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farout import sql
from farout.engine.snapshot import Snapshot, decoded
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.onboarding.groups import Grouping, find_groups
from farout.onboarding.partitions import find_partitions
from farout.sources.databases.catalog import DeclaredKeys
from farout.sources.measures import choose_measures
from farout.sources.roles import names_a_postcode, names_a_size, names_an_identifier
from farout.stats.floats import as_floats
from farout.stats.sampling import spread_rows
from farout.stats.types import is_numeric, is_text

_SAMPLE_CELLS = 1_000_000
_MOST_KEYS_TRIED = 200
_MOST_MEASURES_WEIGHED = 20
_LEAST_ROWS = 10
_PERIODS = ("a year", "a date or a time")
_CYCLES = ("part of a date or a time", "a time of day")


class NothingToAssessError(InputError):
    """A table has no rows, or no measure."""


@dataclass(frozen=True)
class Proposal:
    rows: int
    key: list[str]
    grouping: Grouping
    order_by: str | None
    is_series: bool
    """Whether each group has one row for each time in `order_by`."""
    partition_by: dict[str, str] | None
    measures: list[str]
    left_out: dict[str, str]
    contract: dict[str, Any]


def propose(snapshot: Snapshot, work: Workspace, declared: DeclaredKeys, *, asked_for: bool) -> Proposal:
    """Propose a table's settings.

    One that was not `asked_for` by name must plainly be worth assessing. It is also published unread, so its
    contract does not turn a row away for a NULL that has merely not occurred yet.
    """
    if snapshot.rows < (1 if asked_for else _LEAST_ROWS):
        raise NothingToAssessError(f"it has {f'only {snapshot.rows}' if snapshot.rows else 'no'} rows")
    sample = _sample(snapshot)
    ids = dict.fromkeys(sorted(declared.foreign), "a foreign key")
    ids |= dict.fromkeys(declared.unique[0] if declared.unique else (), "a declared key")
    measures, left_out = choose_measures(snapshot, ids, or_guess=asked_for)
    left_out |= {f.name: ids[f.name] for f in snapshot.schema if f.name in ids and is_numeric(f.type)}
    if not measures:
        reasons = "; ".join(f"{column}: {why}" for column, why in left_out.items())
        raise NothingToAssessError(f"it has no column of numbers to assess{reasons and f' ({reasons})'}")
    times = [f.name for f in snapshot.schema if _is_time(f.type)]
    # A period is no group: each new load would be a group of its own, with nothing to be judged against.
    periods = [name for name, why in left_out.items() if why in _PERIODS]
    cycles = [name for name, why in left_out.items() if why in _CYCLES]
    others = {*measures, *periods}
    labels = [f.name for f in snapshot.schema if f.name not in others and _is_label(f.type)]
    named = [
        name
        for name in labels
        if (names_an_identifier(name) and not names_a_postcode(name)) or left_out.get(name) == "a row counter"
    ]
    # Warehouses declare keys that they do not enforce, so a declared key is checked like any other.
    holding = (names for names in declared.unique if _identifies(snapshot, names, work))
    key = next(holding, None) or _find_key(snapshot, sample, named, times + periods, labels, work)
    candidates = [name for name in labels if [name] != key and name not in cycles]
    times.sort(key=lambda name: name not in key)
    entities = [name for name in key if name in candidates] if times and times[0] in key else []
    grouping = find_groups(sample, candidates, measures[:_MOST_MEASURES_WEIGHED], entities)
    is_series = bool(times) and set(key) - {*grouping.columns} == {times[0]}
    return Proposal(
        snapshot.rows,
        key,
        grouping,
        next(iter(times), None),
        is_series,
        find_partitions(sample, times, snapshot.rows),
        measures,
        {name: why for name, why in left_out.items() if name not in (*key, *grouping.columns)},
        _contract(snapshot, key, measures, allow_nulls=not asked_for),
    )


def _is_label(kind: pa.DataType) -> bool:
    return is_text(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _sample(snapshot: Snapshot) -> pa.Table:
    stride = snapshot.rows * max(len(snapshot.schema), 20) / _SAMPLE_CELLS
    return pa.concat_tables(
        decoded(
            snapshot.read(piece).take(spread_rows(piece.first_row, piece.rows, stride, 0)), snapshot.schema
        )
        for piece in snapshot.pieces
    )


def _find_key(
    snapshot: Snapshot, sample: pa.Table, ids: list[str], times: list[str], labels: list[str], work: Workspace
) -> list[str]:
    """Return an id that never repeats, or else a time, or else one of those with a second column."""
    complete = {name for name in (*labels, *times) if not sample[name].null_count}
    ids, times, labels = ([name for name in names if name in complete] for names in (ids, times, labels))
    pairs = (
        *combinations(ids, 2),
        *((label, time) for time in times for label in dict.fromkeys(ids + labels)),
    )
    for names in islice([*zip(ids + times), *pairs], _MOST_KEYS_TRIED):
        distinct = sample.group_by(list(names)).aggregate([]).num_rows
        if distinct == sample.num_rows and _identifies(snapshot, names, work):
            return list(names)
    return []


def _identifies(snapshot: Snapshot, names: Sequence[str], work: Workspace) -> bool:
    places = [f"c{place}" for place in range(len(names))]
    schema = pa.schema(zip(places, (snapshot.schema.field(name).type for name in names), strict=True))
    tables = (snapshot.read(piece, names).rename_columns(places).cast(schema) for piece in snapshot.pieces)
    stream = pa.RecordBatchReader.from_batches(schema, (b for table in tables for b in table.to_batches()))
    with sql.connect(scratch=work.scratch, memory=work.memory_limit // 2) as connection:
        rows = connection.from_arrow(stream).filter("columns(*) is not null").distinct().count("*").fetchall()
    return bool(rows[0][0] == snapshot.rows)


def _contract(
    snapshot: Snapshot, key: list[str], measures: list[str], *, allow_nulls: bool
) -> dict[str, Any]:
    """Return what holds for every row today. It sets no upper limits: those are for the fences to find."""
    dtypes = {field.name: dtype for field in snapshot.schema if (dtype := _dtype(field.type))}
    nullable = dtypes.keys() - key if allow_nulls else set()
    unsigned = set(filter(names_a_size, measures))
    for piece in snapshot.pieces:
        table = snapshot.read(piece, list(dtypes))
        nullable |= {name for name in dtypes if pc.any(table[name].is_null(nan_is_null=True)).as_py()}
        unsigned -= {name for name in unsigned if (as_floats(table[name]) < 0).any()}
    columns: dict[str, dict[str, Any]] = {}
    for name, dtype in dtypes.items():
        columns[name] = {"dtype": dtype, "nullable": name in nullable}
        if [name] == key:
            columns[name]["unique"] = True
        if name in unsigned:
            columns[name]["checks"] = {"greater_than_or_equal_to": 0}
    return {"columns": columns} | ({"unique": key} if len(key) > 1 else {})


def _dtype(kind: pa.DataType) -> str | None:
    if is_numeric(kind):
        return "int64" if pa.types.is_integer(kind) else "float64"
    if _is_time(kind):
        return "datetime64[ns]"
    return "bool" if pa.types.is_boolean(kind) else "str" if is_text(kind) else None
