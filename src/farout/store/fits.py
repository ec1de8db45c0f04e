"""Store fitted methods in a run folder, as plain data. Their fences are the rows of `fences.parquet`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from farout.methods.base import Fit
from farout.methods.group_fences import BOUNDS, Fences
from farout.methods.registry import METHODS, MULTIVARIATE
from farout.store.links import LARGE_BYTES
from farout.store.remote.mirror import fetch


@dataclass(frozen=True)
class StoredFit:
    method: dict[str, Any]
    """The method's settings."""
    version: int
    """The method's `fit_version` when the fit was made."""
    columns: tuple[str, ...]
    fit: Fit
    keys: pa.Table
    """The groups that the fit numbers."""

    @property
    def is_outdated(self) -> bool:
        """Whether the method has changed since, so that this release cannot score by the fit."""
        return _is_outdated(self.method["name"], self.version)


class _FenceRows(TypedDict):
    offset: int
    rows: int
    statistics: list[str]


class _Description(TypedDict):
    """One fit in `model.json`. The optional keys are absent before release 0.5."""

    method: dict[str, Any]
    version: NotRequired[int]
    columns: list[str]
    groups: str | None
    fences: dict[str, _FenceRows]
    arrays: list[str]
    """The names of the arrays in `model.npz`, whose keys are `FIT-ARRAY` by position."""
    array_files: NotRequired[dict[str, str]]
    facts: dict[str, Any]


def save_fits(folder: Path, fits: Sequence[StoredFit]) -> None:
    """Write the fits under `inputs/`. `fences.parquet` must hold their fences in this same order."""
    inputs = folder / "inputs"
    descriptions, arrays, offset = list[_Description](), dict[str, Any](), 0
    groupings: list[pa.Table] = []
    for number, each in enumerate(fits):
        fences: dict[str, _FenceRows] = {}
        for column, bounds in each.fit.fences.items():
            fences[column] = {"offset": offset, "rows": len(bounds.n), "statistics": list(bounds.statistics)}
            offset += len(bounds.n)
        groups = None
        if each.keys.num_columns:
            known = next((i for i, keys in enumerate(groupings) if keys is each.keys), len(groupings))
            groups = f"groups-{known}.parquet"
            if known == len(groupings):
                groupings.append(each.keys)
                pq.write_table(each.keys, inputs / groups)
        small = {name: array for name, array in each.fit.arrays.items() if array.nbytes < LARGE_BYTES}
        arrays |= {f"{number}-{i}": array for i, array in enumerate(small.values())}
        descriptions.append(
            {
                "method": each.method,
                "version": each.version,
                "columns": list(each.columns),
                "groups": groups,
                "fences": fences,
                "arrays": list(small),
                "array_files": {
                    n: _save_array(inputs, a) for n, a in each.fit.arrays.items() if n not in small
                },
                "facts": each.fit.facts,
            }
        )
    text = json.dumps(descriptions, default=lambda value: value.tolist())
    (inputs / "model.json").write_text(text, encoding="utf-8")
    if arrays:
        np.savez(inputs / "model.npz", allow_pickle=False, **arrays)


def load_fits(folder: Path) -> list[StoredFit]:
    """Read a run's fits, outdated ones included."""
    inputs, descriptions = fetch(folder, "inputs/", "fences") / "inputs", _descriptions(folder)
    rows = pq.ParquetFile(folder / "fences.parquet").read()
    small = {}
    if (inputs / "model.npz").exists():
        with np.load(inputs / "model.npz", allow_pickle=False) as stored:
            small = dict(stored)
    groups = {n: pq.ParquetFile(inputs / n).read() for n in {each["groups"] for each in descriptions} if n}
    fits = []
    for number, each in enumerate(descriptions):
        fences = {
            column: _fences(rows.slice(span["offset"], span["rows"]), span["statistics"])
            for column, span in each["fences"].items()
        }
        arrays = {name: small[f"{number}-{i}"] for i, name in enumerate(each["arrays"])}
        for name, file in each.get("array_files", {}).items():
            arrays[name] = np.load(inputs / Path(file).name, allow_pickle=False)
        keys = groups[each["groups"]] if each["groups"] else pa.table({})
        fit = Fit(fences, arrays, each["facts"])
        fits.append(StoredFit(each["method"], each.get("version", 1), tuple(each["columns"]), fit, keys))
    return fits


def has_outdated_fits(folder: Path) -> bool:
    return any(_is_outdated(e["method"]["name"], e.get("version", 1)) for e in _descriptions(folder))


def _is_outdated(method: str, version: int) -> bool:
    current = (METHODS | MULTIVARIATE).get(method)
    return current is None or current.fit_version != version


def _descriptions(folder: Path) -> list[_Description]:
    return list(json.loads((fetch(folder, "inputs/model.json") / "inputs" / "model.json").read_bytes()))


def _save_array(inputs: Path, array: NDArray[Any]) -> str:
    """Write an array under a name that its content decides, so that runs can share the file."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    name = f"array-{digest.hexdigest()[:24]}.npy"
    np.save(inputs / name, array, allow_pickle=False)
    return name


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
