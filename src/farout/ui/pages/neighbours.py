"""The data of the chart that puts a finding among its group, its series or its entity's history."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import match_column
from farout.errors import InputError
from farout.reports.content import Json
from farout.reports.row_text import row_texts, shown_columns
from farout.reports.time_axis import time_positions
from farout.reports.words import chart_label, clipped, count, listing
from farout.stats.arrays import Ints
from farout.stats.floats import as_floats
from farout.stats.types import is_text
from farout.store import partitions
from farout.store.folder import RunFolder
from farout.ui.lookup import Lookup, Values
from farout.ui.table import CurrentRun, Table

_EACH_SIDE, _FINDING_CELLS, _RUNS, _ENTITY_COLUMNS = 300, 1000, 8, 20


def comparisons(table: Table, folder: RunFolder) -> dict[str, list[str]]:
    """The ways to choose a finding's neighbours, the default first. Each names the shared columns."""
    manifest, order_by = folder.manifest, _order_by(folder)
    key = shown_columns(manifest["key"], table.manifest)
    choices = {"entity": [name for name in key if name != order_by] if order_by in key else []}
    choices["group"] = manifest["group_by"]
    choices = {name: columns for name, columns in choices.items() if columns} | {"all": []}
    names = [
        name for name in shown_columns(folder.schema.names, table.manifest) if _is_label_column(folder, name)
    ]
    choices |= {f"column:{name}": [name] for name in names[:_ENTITY_COLUMNS] if [name] != key}
    return {name: columns for name, columns in choices.items() if name == _first_with(choices, columns)}


def describe_rows(values: Values) -> str:
    """Such as "rows with store north"."""
    shared = [
        f"{clipped(name, 30)} {'NULL' if text is None else clipped(text, 40)}"
        for name, text in values.items()
    ]
    return f"rows with {listing(shared)}" if shared else "all rows"


def neighbours(table: Table, lookup: Lookup, positions: Ints, by: str) -> Json:
    """What neighbours.js draws, for the finding whose flags are at `positions`."""
    flag = table.queue.records(positions[:1])[0]
    folder, column = table.folder(flag["run_id"]), flag["column"]
    if (shared := comparisons(table, folder).get(by)) is None:
        raise InputError(f"There is no comparison {by!r}. Pick one from the menu.")
    order_by = _order_by(folder)
    columns = [column, *shared, *([order_by] if order_by else [])]
    first = row_texts(folder.source(np.array([flag["row"]]), columns))[0]
    order_by = order_by if order_by and first[order_by] is not None else None
    values, at = {name: first[name] for name in shared}, first[order_by] if order_by else flag["row"]
    finding_rows = table.queue.row[positions[:: -(-len(positions) // _FINDING_CELLS)]]

    parts: list[pa.Table] = []
    for run in _nearest_runs(table, flag) if order_by else _nearest_runs(table, flag)[:1]:
        source = table.folder(run.run_id)
        if sum(map(len, parts)) > 4 * _EACH_SIDE or not set(columns) <= set(_columns(source)):
            break
        rows = lookup.rows_near(source, values, order_by, str(at), _EACH_SIDE + len(finding_rows))
        focus = finding_rows if source is folder else finding_rows[:0]
        parts.append(_points(table, run, np.union1d(rows, focus), focus, column, order_by))
    points = pa.concat_tables(parts).sort_by("x")
    x, index = as_floats(points["x"]), np.arange(len(points))
    focused = np.flatnonzero(points["focus"].to_numpy())
    start, end = (focused[0], focused[-1]) if len(focused) else (0, 0)
    lone = len(positions) == 1
    return {
        "name": chart_label(column),
        "x_label": chart_label(order_by or "row"),
        "kind": time_positions(folder.source(finding_rows[:1], [order_by])[0])[1] if order_by else "number",
        "x": x,
        **{name: points[name].to_numpy() for name in ("y", "level", "focus")},
        "distance": np.maximum(np.maximum(start - index, index - end), 0),
        "cells": len(positions),
        **{name: flag[name] if lone else None for name in ("value", "lower", "upper", "suggestion")},
        "caption": f"Of {describe_rows(values)}, the {count(len(points), 'value')} nearest in "
        f"{clipped(order_by or 'the source', 40)}, as read.",
    }


def _points(
    table: Table, run: CurrentRun, rows: Ints, focus: Ints, column: str, order_by: str | None
) -> pa.Table:
    """Those of one run's `rows` that are current, passed the contract and can be drawn."""
    folder, queue = table.folder(run.run_id), table.queue
    by = folder.manifest["scope"].get("partition_by")
    source = folder.source(rows, [column, *([order_by] if order_by else []), *([by["column"]] if by else [])])
    x, y = time_positions(source[order_by])[0] if order_by else rows.astype(float), as_floats(source[column])
    level = np.zeros(len(rows), np.int8)
    if len(rows):
        flagged = queue.of_rows(run.run_id, rows, queue.columns.index(column).as_py())
        level[np.searchsorted(rows, queue.row[flagged])] = 1 + queue.extreme[flagged]
    drawn = np.isfinite(x) & np.isfinite(y) & ~np.isin(rows, list(folder.failed_contract(rows)))
    if by and run.partitions is not None:
        labels = partitions.labels(source[by["column"]], by["every"])
        drawn &= pc.is_in(labels, pa.array(run.partitions, pa.string())).to_numpy(zero_copy_only=False)
    return pa.table({"x": x, "y": y, "level": level, "focus": np.isin(rows, focus)}).filter(drawn)


def _nearest_runs(table: Table, flag: Json) -> list[CurrentRun]:
    """The flag's run, and then those of the partitions next to its own."""
    run_of = {label: run for run in table.current for label in run.partitions or [flag["partition"]]}
    labels = partitions.in_order(run_of)
    here = labels.index(flag["partition"])
    nearest = sorted(range(len(labels)), key=lambda index: abs(index - here))
    return list(dict.fromkeys(run_of[labels[index]] for index in nearest))[:_RUNS]


def _order_by(folder: RunFolder) -> str | None:
    """The config's `order_by`, or else the table's first column of dates or times."""
    if named := folder.manifest["config"]["order_by"]:
        return match_column(named, list(_columns(folder)), "order_by")
    dated = (f.name for f in folder.schema if pa.types.is_timestamp(f.type) or pa.types.is_date(f.type))
    return next(iter(shown_columns(dated, folder.manifest)), None)


def _columns(folder: RunFolder) -> Iterator[str]:
    yield from folder.schema.names
    yield from folder.derived


def _is_label_column(folder: RunFolder, name: str) -> bool:
    kind = folder.schema.field(name).type
    return (is_text(kind) or pa.types.is_integer(kind)) and name not in folder.manifest["columns"]


def _first_with(choices: dict[str, list[str]], columns: list[str]) -> str:
    return next(name for name, others in choices.items() if others == columns)
