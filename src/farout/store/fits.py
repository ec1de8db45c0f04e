"""Fitted methods as plain data in a run folder. Their bounds and statistics are those of `fences.parquet`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.methods.base import Fit
from farout.methods.group_fences import BOUNDS, Fences
from farout.store.remote.mirror import fetch


@dataclass(frozen=True)
class StoredFit:
    method: dict[str, Any]
    """The method's settings."""
    columns: tuple[str, ...]
    fit: Fit
    keys: pa.Table
    """The groups that the fit numbers."""


def save_model(folder: Path, fits: Sequence[StoredFit]) -> None:
    """`fences.parquet` must hold the fits' fences in this same order."""
    inputs = folder / "inputs"
    described, arrays, first = [], dict[str, Any](), 0
    groupings: list[pa.Table] = []
    for number, each in enumerate(fits):
        fences = {}
        for column, own in each.fit.fences.items():
            fences[column] = {"offset": first, "rows": len(own.n), "statistics": list(own.statistics)}
            first += len(own.n)
        groups = None
        if each.keys.num_columns:
            known = next((i for i, keys in enumerate(groupings) if keys is each.keys), len(groupings))
            groups = f"groups-{known}.parquet"
            if known == len(groupings):
                groupings.append(each.keys)
                pq.write_table(each.keys, inputs / groups)
        # Arrays go by number, since their names may hold a column's name.
        arrays |= {f"{number}-{i}": array for i, array in enumerate(each.fit.arrays.values())}
        described.append(
            {"method": each.method, "columns": each.columns, "groups": groups, "fences": fences}
            | {"arrays": list(each.fit.arrays), "facts": each.fit.facts}
        )
    text = json.dumps(described, default=lambda value: value.tolist())
    (inputs / "model.json").write_text(text, encoding="utf-8")
    if arrays:
        np.savez(inputs / "model.npz", allow_pickle=False, **arrays)


def load_model(folder: Path) -> list[StoredFit]:
    inputs = fetch(folder, "inputs/", "fences") / "inputs"
    rows = pq.ParquetFile(folder / "fences.parquet").read()
    arrays = {}
    if (inputs / "model.npz").exists():
        with np.load(inputs / "model.npz", allow_pickle=False) as stored:
            arrays = dict(stored)
    described = json.loads((inputs / "model.json").read_bytes())
    groups = {name: pq.ParquetFile(inputs / name).read() for name in {e["groups"] for e in described} if name}
    fits = []
    for number, each in enumerate(described):
        fences = {
            column: _fences(rows.slice(own["offset"], own["rows"]), own["statistics"])
            for column, own in each["fences"].items()
        }
        own_arrays = {name: arrays[f"{number}-{i}"] for i, name in enumerate(each["arrays"])}
        keys = groups.get(each["groups"], pa.table({}))
        fits.append(
            StoredFit(each["method"], tuple(each["columns"]), Fit(fences, own_arrays, each["facts"]), keys)
        )
    return fits


def _fences(rows: pa.Table, statistics: Sequence[str]) -> Fences:
    reasons = rows["not_assessed"]
    return Fences(
        n=rows["n"].to_numpy(),
        **{name: rows[name].to_numpy() for name in BOUNDS},
        statistics={name: rows[name].to_numpy() for name in statistics},
        not_assessed={
            reason: pc.equal(reasons, reason).fill_null(False).to_numpy()
            for reason in reasons.drop_null().unique().to_pylist()
        },
    )
