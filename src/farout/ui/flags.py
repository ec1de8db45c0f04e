"""Read one run's flags, with what the queue needs to rank, search and identify them."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.reports.row_text import labels, shown_columns, texts
from farout.stats.arrays import Floats
from farout.stats.floats import as_floats
from farout.stats.types import is_text
from farout.store import partitions
from farout.store.folder import RunFolder
from farout.store.remote.mirror import fetch
from farout.store.reviewed_cells import flagged_cells

_STORED = pa.schema(
    {"row": pa.int64(), "finding": pa.int64()}
    | dict.fromkeys(("column", "method", "level", "cause", "evidence"), pa.string())
    | dict.fromkeys(("value", "score", "lower", "upper", "expected", "suggestion"), pa.float64())
)
_ADDED = pa.schema(
    dict.fromkeys(("key", "group", "partition", "search"), pa.string())
    | {"impact": pa.float64(), "stake": pa.float64(), "cell": pa.uint64()}
)
SCHEMA = pa.schema([*_STORED, *_ADDED])
"""`finding` is the first row of the flag's run of cells, or its own row. `cell` is from `flagged_cells`."""

_BATCH_FLAGS = 125_000
_SEARCHED_COLUMNS, _SEARCHED_LENGTH = 12, 100


def read_flags(folder: RunFolder, newest: RunFolder) -> pa.Table:
    """The run's flags in `SCHEMA`. The table's `newest` run says what is hidden, and scales the stakes."""
    flagged = folder["flagged"]
    names = [name for name in _STORED.names if name in flagged.schema.names]
    batches = [
        _describe(
            folder, flagged.take(np.arange(start, min(start + _BATCH_FLAGS, len(flagged))), names), newest
        )
        for start in range(0, len(flagged), _BATCH_FLAGS)
    ]
    return pa.concat_tables(batches) if batches else SCHEMA.empty_table()


def _describe(folder: RunFolder, stored: pa.Table, newest: RunFolder) -> pa.Table:
    manifest, settings, count = folder.manifest, newest.manifest, stored.num_rows
    flags = {
        field.name: stored[field.name].cast(field.type)
        if field.name in stored.schema.names
        else pa.nulls(count, field.type)
        for field in _STORED
    }
    rows, row_of_flag = np.unique(stored["row"].to_numpy(), return_inverse=True)
    key, by = shown_columns(manifest["key"], settings), manifest["scope"].get("partition_by")
    searched = [name for name in shown_columns(folder.schema.names, settings) if _is_searched(folder, name)]
    searched = list(dict.fromkeys([*key, *manifest["group_by"], *searched[:_SEARCHED_COLUMNS]]))
    source = folder.source(rows, [*searched, *([by["column"]] if by else [])] or folder.schema.names[:1])
    impact = folder.evaluate(rows, manifest["config"]["impact"]) if manifest["impact"] else None
    partition = (
        partitions.labels(source[by["column"]], by["every"]).cast(pa.string()) if by else labels(source, [])
    )
    words = [pc.utf8_slice_codeunits(texts(source[name]), 0, _SEARCHED_LENGTH) for name in searched]
    by_row = {
        "key": labels(source, key),
        "group": labels(source, manifest["group_by"]),
        "partition": partition,
        "impact": pa.nulls(len(rows), pa.float64()) if impact is None else impact.cast(pa.float64()),
        "search": _joined([pa.array(rows).cast(pa.string()), partition, *words]),
    }
    flags |= {name: column.take(row_of_flag) for name, column in by_row.items()}
    flags["cell"], flags["value"] = map(pa.array, flagged_cells(folder, stored))
    flags["search"] = pc.utf8_lower(
        _joined([flags["column"], flags["value"].cast(pa.string()), flags["search"]])
    )
    flags["finding"] = pc.coalesce(flags["finding"], flags["row"])
    flags["stake"] = np.abs(as_floats(flags["impact"])) if manifest["impact"] else _distances(newest, flags)
    return pa.table({name: flags[name] for name in SCHEMA.names}, SCHEMA)


def _is_searched(folder: RunFolder, name: str) -> bool:
    kind = folder.schema.field(name).type
    names_things = is_text(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind)
    return names_things and name not in folder.manifest["columns"]


def _joined(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*columns, " ", null_handling="replace")


def _distances(folder: RunFolder, flags: dict[str, pa.ChunkedArray]) -> Floats:
    """How far each value is from its likely one, in standard deviations of its column's unflagged values."""
    profile = json.loads((fetch(folder.path, "profile.json") / "profile.json").read_bytes())
    spreads = np.array([*(column["without"]["sd"] or 1.0 for column in profile.values()), 1.0])
    spread = spreads[
        pc.index_in(flags["column"], pa.array(list(profile), pa.string())).fill_null(-1).to_numpy()
    ]
    likely = as_floats(pc.coalesce(flags["suggestion"], flags["expected"]))
    with np.errstate(over="ignore", invalid="ignore"):
        distances: Floats = np.abs(as_floats(flags["value"]) - likely) / spread
    return distances
