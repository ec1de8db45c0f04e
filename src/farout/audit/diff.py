"""Compare two runs: their config, counts, fences and flags."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.stats.arrays import Ints
from farout.stats.hashing import Hashes, fields_of, identities, positions_in, row_hashes
from farout.store.folder import RunFolder, StoredTable

_BOUNDS = ("lower", "upper", "extreme_lower", "extreme_upper")
_FLAG = ("row", "key", "group", "column", "value", "level", "cause")


def diff(old: RunFolder, new: RunFolder, limit: int) -> dict[str, Any]:
    """Compare two runs. Each list of fences or flags has its `count`, and its first `limit` as `shown`."""
    a, b = old.manifest, new.manifest

    def changes(*names: str) -> list[dict[str, Any]]:
        return [change for name in names for change in _changes(a[name], b[name], name)]

    contracts = [each["files"].get("inputs/contract.yaml") for each in (a, b)]
    return {
        "old": _named(a),
        "new": _named(b),
        "source_changed": a["source"]["fingerprint"] != b["source"]["fingerprint"],
        "contract_changed": contracts[0] != contracts[1],
        "config": list(_changes(a["config"], b["config"], "")),
        "versions": [c for c in changes("versions") if None not in (c["old"], c["new"])],
        "counts": changes("rows", "flags", "groups", "reviews", "contract_failures", "columns"),
        "fences": _fences(old["fences"], new["fences"], limit),
        "flags": _flags(old, new, limit),
    }


def _named(manifest: dict[str, Any]) -> dict[str, Any]:
    named = {name: manifest[name] for name in ("table", "run_id", "status")}
    return named | {"partitions": manifest["scope"]["partitions"]}


def _changes(old: Any, new: Any, path: str) -> Iterator[dict[str, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(old.get(name), new.get(name), f"{path}.{name}" if path else name)
    elif old != new:
        yield {"name": path, "old": old, "new": new}


def _fences(old: StoredTable, new: StoredTable, limit: int) -> dict[str, Any]:
    was, now, went, came = _match(old, new, ["column", "method", "group"])
    before, after = (np.column_stack([c.to_numpy() for c in t.read(_BOUNDS).columns]) for t in (old, new))
    before, after = before[was], after[now]
    moved = np.flatnonzero(~np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True).all(axis=1))
    with np.errstate(all="ignore"):
        size = np.fmax.reduce(np.abs(after - before)[moved, :2], axis=1) / (
            before[moved, 1] - before[moved, 0]
        )
    largest = moved[np.argsort(-np.nan_to_num(size, nan=np.inf), kind="stable")[:limit]]
    names = ["column", "group", "method"]
    shown = [
        place
        | {
            "old": dict(zip(_BOUNDS, before[i], strict=True)),
            "new": dict(zip(_BOUNDS, after[i], strict=True)),
        }
        for place, i in zip(_rows(new, now[largest], names), largest, strict=True)
    ]
    return {
        "moved": {"count": len(moved), "shown": shown},
        "came": {"count": len(came), "shown": _rows(new, came[:limit], [*names, *_BOUNDS])},
        "went": {"count": len(went), "shown": _rows(old, went[:limit], [*names, *_BOUNDS])},
    }


def _flags(old: RunFolder, new: RunFolder, limit: int) -> dict[str, Any]:
    a, b = old.manifest, new.manifest
    if a["key"] and a["key"] == b["key"]:
        by = ["key"]
    elif a["source"]["fingerprint"] == b["source"]["fingerprint"] and a["scope"] == b["scope"]:
        by = ["row"]
    else:  # rows may have moved
        by = ["group", "value"] if a["group_by"] and a["group_by"] == b["group_by"] else ["value"]
    before, after = old["flagged"], new["flagged"]
    was, now, went, came = _match(before, after, [*by, "column"])
    extreme = [pc.equal(table.read(["level"])[0], "extreme").to_numpy() for table in (before, after)]
    changed = now[extreme[0][was] != extreme[1][now]]
    lists = {"came": (after, came), "went": (before, went), "changed_level": (after, changed)}
    return {"matched_by": by} | {
        name: {"count": len(positions), "shown": _rows(table, positions[:limit], _FLAG)}
        for name, (table, positions) in lists.items()
    }


def _match(old: StoredTable, new: StoredTable, by: list[str]) -> tuple[Ints, Ints, Ints, Ints]:
    """Pair up equal hashes. Return the pairs' positions in `old` and `new`, then those of the rest."""
    partner = positions_in(_names(new, by), _names(old, by))
    now = np.flatnonzero(partner >= 0)
    return partner[now], now, np.setdiff1d(np.arange(len(old)), partner), np.flatnonzero(partner < 0)


def _names(stored: StoredTable, by: list[str]) -> Hashes:
    """Hash each row's `by` columns. Equal rows are numbered, so that they pair off in order."""
    table = stored.read([name for name in by if name in stored.schema.names])
    columns = [identities(fields_of(c)) if pa.types.is_struct(c.type) else c for c in table.columns]
    hashes = row_hashes(pa.table(columns, table.column_names))
    order = np.argsort(hashes, kind="stable")
    hashes[order] += (np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])).astype(np.uint64)
    return hashes


def _rows(stored: StoredTable, positions: Ints, names: list[str] | tuple[str, ...]) -> list[dict[str, Any]]:
    ascending = np.sort(positions)
    table = stored.take(ascending, [name for name in names if name in stored.schema.names])
    rows: list[dict[str, Any]] = table.take(np.searchsorted(ascending, positions)).to_pylist()
    return rows
