"""The cells that the report lists: the worst flags, and the largest values that were not assessed."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from farout.analysis.evidence.flags import CELL, Cells, Leaders, foremost, impact_of, size_of
from farout.analysis.evidence.rows import by_piece, fetch
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.plan import IMPACT, Plan
from farout.cleaning.voting import REVIEW
from farout.engine.dataset import Dataset
from farout.methods.flags import CAUSES
from farout.reports.content import Flag, Unjudged
from farout.reports.words import label
from farout.stats.arrays import Ints


def worst_flags(cleaned: Cleaned, cells: Cells) -> list[Flag]:
    data, plan, treated = cleaned.data, cleaned.plan, _treatments(cleaned, cells)
    flags = []
    for cell, place in zip(_records(cells), _places(data, plan, cells), strict=True):
        detector = None if cell["detector"] == REVIEW else plan.detectors[cell["detector"]]
        treatment, new = treated.get((cell["row"], place["column"])) or treated.get(
            (cell["row"], None), ("", None)
        )
        flags.append(
            Flag(
                **place,
                **{name: cell[name] for name in ("extreme", "score", "lower", "upper", "suggestion")},
                method=detector.method.name if detector else "review",
                together=detector.columns if detector and detector.joint else (),
                cause=CAUSES[cell["cause"]],
                treatment=treatment,
                new=new,
            )
        )
    return flags


def largest_unassessed(cleaned: Cleaned, most: int) -> list[Unjudged]:
    """By `impact` where it is set, and else by the value itself."""
    data, plan = cleaned.data, cleaned.plan
    leaders = defaultdict[str, Leaders](lambda: Leaders(most))
    reasons: dict[str, int] = {}
    for piece in data.snapshot.pieces:
        if not (skipped := [own for own in cleaned.findings[piece.index].unassessed if len(own.position)]):
            continue
        batch, impact = data.batch(piece, [own.column for own in skipped]), impact_of(data, piece)
        for name in batch.table.column_names:
            reason = np.full(piece.rows, -1, np.int16)
            for own in skipped:
                if own.column == name:
                    reason[own.position] = reasons.setdefault(own.reason, len(reasons))
            at, values = np.flatnonzero(reason >= 0), batch.assessable(name)
            rank = size_of((values if impact is None else impact)[at])
            chosen = leaders[name].contenders(rank)
            at, cells = at[chosen], np.zeros(len(chosen), CELL)
            cells["row"], cells["column"] = at + piece.first_row, data.measures.index(name)
            cells["group"], cells["value"], cells["rank"] = batch.group[at], values[at], rank[chosen]
            cells["cause"], cells["impact"] = reason[at], np.nan if impact is None else impact[at]
            leaders[name].add(cells)
    cells = foremost(list(leaders.values()), most, fairly=IMPACT not in data.expressions.texts)
    places, texts = _places(data, plan, cells), list(reasons)
    return [Unjudged(**place, reason=texts[why]) for place, why in zip(places, cells["cause"], strict=True)]


def group_labels(data: Dataset, groups: Ints | list[int]) -> list[str]:
    if not data.group_keys.num_columns:
        return [""] * len(groups)
    return _labels(data.group_keys.take(np.asarray(groups, np.intp)))


def _labels(keys: pa.Table) -> list[str]:
    """Arrow writes out the times, since Python's cannot hold them all and converting them imports pandas."""
    columns = [own.cast(pa.string()) if _is_time(own.type) else own for own in keys.columns]
    return [label(key) for key in pa.table(columns, keys.column_names).to_pylist()]


def _is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def _records(cells: Cells) -> list[dict[str, Any]]:
    return [dict(zip(CELL.names or (), cell, strict=True)) for cell in cells.tolist()]


def _places(data: Dataset, plan: Plan, cells: Cells) -> list[dict[str, Any]]:
    """The fields of a `Cell`."""
    keys = [""] * len(cells)
    if plan.key and len(cells):
        batch = fetch(data, cells["row"], plan.key)
        keys = _labels(batch.table.take(np.searchsorted(batch.rows, cells["row"])))
    return [
        {name: cell[name] for name in ("row", "value", "impact")}
        | {"column": data.measures[cell["column"]], "key": key, "group": group}
        for cell, key, group in zip(_records(cells), keys, group_labels(data, cells["group"]), strict=True)
    ]


def _treatments(cleaned: Cleaned, cells: Cells) -> dict[tuple[int, str | None], tuple[str, float | None]]:
    """The treatment and the new value, by row and column. A dropped row has None for its column."""
    treated: dict[tuple[int, str | None], tuple[str, float | None]] = {}
    for piece, position in by_piece(cleaned.data, cells["row"]):
        own = cleaned.edits[piece.index]
        if own.kept is not None:
            for at in position[~own.kept[position]].tolist():
                treated[at + piece.first_row, None] = "drop", None
        for change in own.changes:
            for index in np.flatnonzero(np.isin(change.position, position, kind="table")).tolist():
                new, row = change.new[index].as_py(), int(change.position[index]) + piece.first_row
                treated[row, change.column] = change.treatment, None if new is None else float(new)
    return treated
