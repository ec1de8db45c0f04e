"""Read one run's flags, with what the queue needs to rank, search and identify them."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.engine.names import is_text
from farout.reports.content import Json
from farout.reports.row_text import labels, shown_columns, texts
from farout.stats.arrays import Floats, Ints
from farout.stats.floats import as_floats
from farout.stats.hashing import Hashes, as_text, identities, mix, row_hashes
from farout.store import partitions
from farout.store.folder import RunFolder
from farout.store.reviews import Review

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
"""`finding` is the first row of the flag's run of cells, or else its own row. `cell` is a hash, which is
the same for the same value in the same cell of any run."""

_BATCH_FLAGS = 125_000
_SEARCHED_COLUMNS, _SEARCHED_LENGTH = 12, 100


def read_flags(folder: RunFolder, settings: Json) -> pa.Table:
    """The run's flags in `SCHEMA`. `settings` is the manifest whose `hidden_columns` apply."""
    flagged = folder["flagged"]
    names = [name for name in _STORED.names if name in flagged.schema.names]
    batches = [
        _describe(
            folder, flagged.take(np.arange(start, min(start + _BATCH_FLAGS, len(flagged))), names), settings
        )
        for start in range(0, len(flagged), _BATCH_FLAGS)
    ]
    return pa.concat_tables(batches) if batches else SCHEMA.empty_table()


def reviewed_cells(reviews: Sequence[Review]) -> Hashes:
    """The hash of the cell that each review is about, as in the flags' `cell`."""
    columns = pa.array([review["column"] for review in reviews], pa.string())
    values = np.array([review["value"] or "nan" for review in reviews], float)
    return _cell_hashes(_reviewed_rows(reviews), columns, values)


def _cell_hashes(rows: Hashes, columns: pa.Array | pa.ChunkedArray, values: Floats) -> Hashes:
    """`rows` are hashes of a key or of a whole row."""
    return mix(rows + row_hashes(pa.table({"column": columns, "value": values + 0.0})))


def _reviewed_rows(reviews: Sequence[Review]) -> Hashes:
    hashes = np.array([int(review.get("content", "0"), 16) for review in reviews], np.uint64)
    keys = [review.get("key", {}) for review in reviews]
    # A NULL adds nothing to a hash, so keys of different columns can share one table.
    if names := {name: pa.string() for key in keys for name in key}:
        hashes += identities(pa.Table.from_pylist(keys, pa.schema(names)))
    return hashes


def _describe(folder: RunFolder, stored: pa.Table, settings: Json) -> pa.Table:
    manifest, count = folder.manifest, stored.num_rows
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
    naming, measures = manifest["key"] or folder.schema.names, pc.unique(flags["column"]).to_pylist()
    source = folder.source(rows, [*naming, *searched, *measures, *([by["column"]] if by else [])])

    # A review holds its value as text, so a float32 0.1 must count as the double 0.1.
    values = np.empty(count)
    for name in measures:
        chosen = pc.equal(flags["column"], name).to_numpy()
        values[chosen] = as_floats(
            as_text(source.select([name]).take(row_of_flag[chosen]))[0].cast(pa.float64())
        )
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
    flags["value"] = pa.array(values)
    flags["search"] = pc.utf8_lower(
        _joined([flags["column"], flags["value"].cast(pa.string()), flags["search"]])
    )
    flags["finding"] = pc.coalesce(flags["finding"], flags["row"])
    flags["stake"] = np.abs(as_floats(flags["impact"])) if manifest["impact"] else _distances(folder, flags)
    row_names = _row_hashes(folder, rows, source.select(naming))
    flags["cell"] = _cell_hashes(row_names[row_of_flag], flags["column"], values)
    return pa.table({name: flags[name] for name in SCHEMA.names}, SCHEMA)


def _is_searched(folder: RunFolder, name: str) -> bool:
    kind = folder.schema.field(name).type
    names_things = is_text(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind)
    return names_things and name not in folder.manifest["columns"]


def _joined(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*columns, " ", null_handling="replace")


def _row_hashes(folder: RunFolder, rows: Ints, naming: pa.Table) -> Hashes:
    """A reviewed row keeps the name that its review gave it, though the key may have changed since."""
    hashes, wanted = identities(naming), set(rows.tolist()) if folder.reviews else set()
    reviews = [review for review in folder.reviews if review["row"] in wanted]
    hashes[np.searchsorted(rows, [review["row"] for review in reviews])] = _reviewed_rows(reviews)
    return hashes


def _distances(folder: RunFolder, flags: dict[str, pa.ChunkedArray]) -> Floats:
    """How far each value is from its likely one, in standard deviations of its column's unflagged values."""
    profile = json.loads((folder.path / "profile.json").read_bytes())
    spreads = np.array([column["without"]["sd"] or 1.0 for column in profile.values()])
    spread = spreads[pc.index_in(flags["column"], pa.array(list(profile))).to_numpy()]
    likely = as_floats(pc.coalesce(flags["suggestion"], flags["expected"]))
    with np.errstate(over="ignore", invalid="ignore"):
        distances: Floats = np.abs(as_floats(flags["value"]) - likely) / spread
    return distances
