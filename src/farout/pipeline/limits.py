"""Check one load, which is a partition or a whole table, against the config's limits."""

from __future__ import annotations

import math
from collections.abc import Iterator

from farout.cleaning.partition_counts import LoadCounts
from farout.cleaning.plan import IMPACT
from farout.engine.names import match_column
from farout.schemas.manifest import CountKind, Gate, Total
from farout.schemas.sections.gates import DEFAULT_SHARE
from farout.schemas.table import Table

# For each gate on cells: its kind of count, and how a message words it.
_CELLS: dict[str, tuple[CountKind, str]] = {
    "flagged": ("flags", "flagged"),
    "changed": ("changed", "changed"),
    "not_changed": ("not_changed", "due a treatment that could not be made"),
    "not_assessed": ("not_assessed", "not assessed"),
}
_GUARDED = ("removed", "changed", "not_changed")
FEW_ROWS = 10
"""By default a partition may lose this many rows whatever their share, unless they are most of it."""


def check_load(table: Table, load: LoadCounts) -> list[Gate]:
    if not load.rows:
        return [_min_rows(table, load)]
    return [_min_rows(table, load), *_removed(table, load), *_cells(table, load), *_totals(table, load)]


def check_loss(table: Table, lost: int, before: int) -> Iterator[Gate]:
    """Check the rows that a partition has lost in the source, of those that it had `before`."""
    limit = table.gates.max_lost_share
    if limit is None and (not table.publish or lost <= min(FEW_ROWS, before / 2)):
        return
    finding = f"{lost:,} of its {before:,} rows ({_percent(lost / before)}) are no longer in the source"
    gate = at_most("max_lost_share", lost / before, limit, finding)
    if not gate["passed"]:
        gate["message"] += " If the source holds only recent or new rows, set `incremental.strategy: merge`."
    yield gate


def check_keys(table: Table, repeated: int) -> Gate:
    """Check the count of rows that have the same key as another."""
    limit = table.gates.max_repeated_keys or 0
    finding = f"{repeated:,} treated rows have the same `key` ({', '.join(table.key)}) as another"
    gate = at_most("max_repeated_keys", repeated, limit, finding)
    if not gate["passed"]:
        gate["message"] += " If they are different rows, add a column to `key`."
    return gate


def _min_rows(table: Table, load: LoadCounts) -> Gate:
    limit = table.gates.min_rows
    finding = f"{load.treated:,} of {load.rows:,} rows reach the treated table"
    message = f"{finding if load.rows else 'The source has no rows'}; the minimum is {limit:,}."
    return result("min_rows", load.treated >= limit, message, load.treated, limit)


def _removed(table: Table, load: LoadCounts) -> Iterator[Gate]:
    count, rows = load.rows - load.treated, load.rows
    finding = f"{count:,} of {rows:,} rows ({_percent(count / rows)}) were removed"
    for name, value in (("max_removed", count), ("max_removed_share", count / rows)):
        if (limit := getattr(table.gates, name)) is not None:
            yield at_most(name, value, limit, finding)
    if _by_default(table, load, "removed", None):
        yield at_most("max_removed_share", count / rows, None, finding)


def _cells(table: Table, load: LoadCounts) -> Iterator[Gate]:
    rows = load.rows
    for subject, (kind, verb) in _CELLS.items():
        name, share = f"max_{subject}", f"max_{subject}_share"
        counts = {column: load.cells[kind, column] for column in load.measures}
        if isinstance(limit := getattr(table.gates, name), int):
            total = sum(counts.values())
            yield at_most(name, total, limit, f"{total:,} of {rows * len(counts):,} cells were {verb}")
        by_count = _by_column(table, load, name) if isinstance(limit, dict) else {}
        by_share: dict[str, float | None] = {c: None for c in counts if _by_default(table, load, subject, c)}
        by_share |= _by_column(table, load, share)
        for each, limits, whole in ((name, by_count, 1), (share, by_share, rows)):
            gates = []
            for column, most in limits.items():
                count = counts[column]
                if most is None and subject == "changed":  # the default limit leaves out corrections
                    count -= load.cells["corrected", column]
                finding = f"{count:,} of {rows:,} cells ({_percent(count / rows)}) of {column} were {verb}"
                gates.append(at_most(each, count / whole, most, finding, column))
            yield from failed_or_nearest(gates)


def _totals(table: Table, load: LoadCounts) -> Iterator[Gate]:
    for name in ("max_total_change", "max_total_change_share"):
        limits = _by_column(table, load, name)
        yield from failed_or_nearest([_moved(name, load.totals[c], limit, c) for c, limit in limits.items()])
    for name in ("max_impact_change", "max_impact_change_share"):
        if (limit := getattr(table.gates, name)) is not None and IMPACT in load.totals:
            yield _moved(name, load.totals[IMPACT], limit, None)


def _moved(name: str, total: Total, limit: float, column: str | None) -> Gate:
    before, after = total["before"], total["after"]
    # Totals are sums of floats: twelve digits keep their rounding from crossing a limit.
    change = float(f"{abs(after - before):.12g}")
    share = float(f"{change / abs(before):.12g}") if before else math.inf if change else 0.0
    finding = f"The total of {column or 'impact'} went from {before:,.12g} to {after:,.12g}"
    if name.endswith("_share"):
        return at_most(name, share, limit, finding + (f" ({_percent(share)})" if before else ""), column)
    return at_most(name, change, limit, f"{finding}, a change of {change:,.12g}", column)


def _by_column(table: Table, load: LoadCounts, name: str) -> dict[str, float]:
    """Return a gate's limit for each column that it covers."""
    limit, columns = getattr(table.gates, name), load.measures
    if isinstance(limit, dict):
        return {match_column(column, columns, f"gates.{name}"): most for column, most in limit.items()}
    return {} if limit is None else dict.fromkeys(columns, limit)


def _by_default(table: Table, load: LoadCounts, subject: str, column: str | None) -> bool:
    """Return whether the default limit applies: when publishing, unless the config has one for this."""
    if not table.publish or subject not in _GUARDED:
        return False
    names = f"max_{subject}", f"max_{subject}_share"
    if column is None:
        return all(getattr(table.gates, name) is None for name in names)
    return not any(column in _by_column(table, load, name) for name in names)


def failed_or_nearest(gates: list[Gate]) -> list[Gate]:
    """Return those of one gate's results that fail, or else the one that comes nearest."""
    failed = [gate for gate in gates if not gate["passed"]]
    return failed or (sorted(gates, key=_margin)[:1] if len(gates) > 1 else gates)


def _margin(gate: Gate) -> float:
    used = (gate.get("value") or 0) / (float(gate["limit"]) or 1)
    return used if gate["name"] == "min_rows" else -used


def at_most(name: str, value: float, limit: float | None, finding: str, column: str | None = None) -> Gate:
    """Check a value against a limit or, with none, against the default for publishing."""
    most = DEFAULT_SHARE if limit is None else limit
    shown = f"{100 * most:.12g}%" if name.endswith("_share") else f"{most:,.12g}"
    passed = value <= most
    message = f"{finding}; the limit {'when publishing ' * (limit is None)}is {shown}."
    if limit is None and not passed:
        message += f" If that is right, raise `gates.{name}`."
    gate = result(name, passed, message, value, most)
    return {**gate, "column": column} if column else gate


def result(name: str, passed: bool, message: str, value: float | None, limit: float) -> Gate:
    return {"name": name, "passed": passed, "message": message, "value": value, "limit": limit}


def _percent(share: float) -> str:
    return f"{100 * share:,.1f}%" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"
