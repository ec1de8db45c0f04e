"""One piece's rows of `flagged`, `changes` and `quarantine`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.cleaning.edits import Change
from farout.cleaning.flag import Findings
from farout.cleaning.plan import Plan
from farout.contract.checks import Failure
from farout.methods.batch import Batch
from farout.methods.flags import CAUSES, Flags
from farout.schemas import outputs


def flagged_rows(schema: pa.Schema, plan: Plan, batch: Batch, findings: Findings) -> pa.Table:
    """Build a piece's rows of `flagged`. `batch` must hold the key and group columns."""
    found = list(findings.found.values())
    if not any(len(each.flags) for each in found):
        return pa.Table.from_batches([], schema)
    flags = Flags.concat([each.flags for each in found])
    order = np.argsort(flags.position, kind="stable")
    position = flags.position[order]
    numbers = {name: getattr(flags, name) for name in ("score", "lower", "upper", "expected", "suggestion")}
    numbers["value"] = np.concatenate(list(findings.values.values()))
    methods = list(dict.fromkeys(names := [*(d.method.name for d in plan.detectors), "review"]))
    method = np.array([methods.index(name) for name in names])[
        np.concatenate([each.detector for each in found])
    ]
    column = np.repeat(np.arange(len(found)), [len(each.flags) for each in found])
    arrays = {name: pa.array(values[order], from_pandas=True) for name, values in numbers.items()} | {
        "row": pa.array(position + batch.first_row, pa.int64()),
        "column": outputs.labels(column[order], list(findings.found)),
        "method": outputs.labels(method[order], methods),
        "level": outputs.labels(flags.extreme[order].astype(np.int8), outputs.LEVELS),
        "cause": outputs.labels(flags.cause[order], CAUSES),
    }
    if flags.evidence is None or flags.finding is None:
        arrays |= {name: pa.nulls(len(order), schema.field(name).type) for name in ("evidence", "finding")}
    else:
        arrays["evidence"] = pa.array(flags.evidence[order], pa.string())
        arrays["finding"] = pa.array(flags.finding[order], pa.int64(), mask=flags.finding[order] == 0)
    for name, columns in (("key", plan.key), ("group", plan.group_by)):
        if columns:
            arrays[name] = outputs.struct(batch.table.select(columns).take(position), schema.field(name).type)
    return pa.table({name: arrays[name] for name in schema.names})


def change_rows(batch: Batch, changes: Sequence[Change]) -> pa.Table:
    tables = [
        pa.table(
            [
                change.position + batch.first_row,
                pa.repeat(change.column, len(change.new)),
                batch.table[change.column].take(change.position).cast(pa.string()),
                change.new.cast(pa.string()),
                pa.repeat(change.treatment, len(change.new)),
                pa.repeat(change.reason, len(change.new)),
            ],
            schema=outputs.CHANGES,
        )
        for change in changes
    ]
    return pa.concat_tables(tables).sort_by("row") if tables else outputs.CHANGES.empty_table()


def quarantine_rows(
    source: pa.Table, first_row: int, failures: Sequence[Failure], raw: dict[int, str]
) -> pa.Table:
    """Build a piece's rows of `quarantine`: whole and unchanged, each with all of its reasons."""
    failures = sorted(failures, key=lambda failure: failure.check)
    every = np.concatenate([np.empty(0, np.int64), *(failure.position for failure in failures)])
    order = np.argsort(every, kind="stable")
    position, starts = np.unique(every[order], return_index=True)
    codes = np.repeat(np.arange(len(failures)), [len(failure.position) for failure in failures])[order]
    checks = pa.array([failure.check for failure in failures], pa.string()).take(codes)
    reasons = pc.binary_join(
        pa.ListArray.from_arrays(np.append(starts, len(every)).astype(np.int32), checks), "; "
    )
    texts = (
        pa.array(map(raw.get, position.tolist()), pa.string())
        if raw
        else pa.nulls(len(position), pa.string())
    )
    added = [pa.array(position + first_row), reasons, texts]
    return pa.table(
        [*source.take(position).columns, *added], [*source.column_names, *outputs.QUARANTINE_FIELDS.names]
    )
