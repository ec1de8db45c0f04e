"""Step 6: decide whether the run passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext, step
from farout.engine.names import match_column
from farout.pipeline.compare import Compared
from farout.pipeline.extract import Extracted
from farout.pipeline.freshness import check_age
from farout.schemas.gates import DEFAULT_SHARE
from farout.schemas.manifest import CountKind, Gate, Total
from farout.schemas.regression import Regression
from farout.schemas.table import Table

# For each gate on cells: its counts in `Cleaned.columns`, and how a message words it.
_CELLS: dict[str, tuple[CountKind, str]] = {
    "flagged": ("flags", "flagged"),
    "changed": ("changed", "changed"),
    "not_changed": ("not_changed", "due a treatment that could not be made"),
    "not_assessed": ("not_assessed", "not assessed"),
}
_GUARDED = ("removed", "changed", "not_changed")


@dataclass(frozen=True)
class Gated:
    gates: list[Gate]

    @property
    def status(self) -> Literal["passed", "blocked"]:
        return "passed" if all(gate["passed"] for gate in self.gates) else "blocked"


@step
def gate(run: RunContext, extracted: Extracted, cleaned: Cleaned, compared: Compared) -> Gated:
    """Check the counts, totals and verdicts against the config's limits."""
    table = run.job.table
    gates = [_min_rows(table, cleaned)]
    if cleaned.rows["source"]:
        gates += [*_removed(table, cleaned), *_cells(table, cleaned), *_totals(table, cleaned)]
        gates += [*_verdicts(table, compared), *check_age(run, extracted.scope.source, cleaned.data)]
    return Gated(gates)


def _min_rows(table: Table, cleaned: Cleaned) -> Gate:
    rows, limit = cleaned.rows, table.gates.min_rows
    finding = f"{rows['treated']:,} of {rows['source']:,} rows reach the treated table"
    message = f"{finding if rows['source'] else 'The source has no rows'}; the minimum is {limit:,}."
    return _gate("min_rows", rows["treated"] >= limit, message, rows["treated"], limit)


def _removed(table: Table, cleaned: Cleaned) -> Iterator[Gate]:
    count, rows = cleaned.rows["quarantined"], cleaned.rows["source"]
    finding = f"{count:,} of {rows:,} rows ({_percent(count / rows)}) were removed"
    for name, value in (("max_removed", count), ("max_removed_share", count / rows)):
        if (limit := getattr(table.gates, name)) is not None:
            yield _at_most(name, value, limit, finding)
    if _by_default(table, cleaned, "removed", None):
        yield _at_most("max_removed_share", count / rows, None, finding)


def _cells(table: Table, cleaned: Cleaned) -> Iterator[Gate]:
    rows = cleaned.rows["source"]
    for subject, (kind, verb) in _CELLS.items():
        name, share = f"max_{subject}", f"max_{subject}_share"
        counts = {column: sum(own[kind].values()) for column, own in cleaned.columns.items()}
        if isinstance(limit := getattr(table.gates, name), int):
            total = sum(counts.values())
            yield _at_most(name, total, limit, f"{total:,} of {rows * len(counts):,} cells were {verb}")
        by_count = _by_column(table, cleaned, name) if isinstance(limit, dict) else {}
        by_share: dict[str, float | None] = {
            c: None for c in counts if _by_default(table, cleaned, subject, c)
        }
        by_share |= _by_column(table, cleaned, share)
        for each, limits, whole in ((name, by_count, 1), (share, by_share, rows)):
            gates = []
            for column, own in limits.items():
                count = counts[column]
                finding = f"{count:,} of {rows:,} cells ({_percent(count / rows)}) of {column} were {verb}"
                gates.append(_at_most(each, count / whole, own, finding, column))
            yield from _telling(gates)


def _totals(table: Table, cleaned: Cleaned) -> Iterator[Gate]:
    for name in ("max_total_change", "max_total_change_share"):
        limits, columns = _by_column(table, cleaned, name), cleaned.columns
        yield from _telling([_moved(name, columns[c]["total"], limit, c) for c, limit in limits.items()])
    for name in ("max_impact_change", "max_impact_change_share"):
        if (limit := getattr(table.gates, name)) is not None and cleaned.impact:
            yield _moved(name, cleaned.impact, limit, None)


def _moved(name: str, total: Total, limit: float, column: str | None) -> Gate:
    before, after = total["before"], total["after"]
    # Totals are sums of floats: twelve digits keep their rounding from crossing a limit.
    change = float(f"{abs(after - before):.12g}")
    share = float(f"{change / abs(before):.12g}") if before else math.inf if change else 0.0
    finding = f"The total of {column or 'impact'} went from {before:,.12g} to {after:,.12g}"
    if name.endswith("_share"):
        return _at_most(name, share, limit, finding + (f" ({_percent(share)})" if before else ""), column)
    return _at_most(name, change, limit, f"{finding}, a change of {change:,.12g}", column)


def _verdicts(table: Table, compared: Compared) -> Iterator[Gate]:
    if (limit := table.gates.max_heterogeneous) is None:
        return
    verdicts = [
        entry["verdict"] if _has_doubts(entry) else "homogeneous" for entry in compared.regressions.entries
    ]
    count, unknown = verdicts.count("heterogeneous"), verdicts.count("not_assessed")
    if unknown == len(verdicts):
        message = "No model could be assessed, so it is not known whether the flagged rows matter."
        yield _gate("max_heterogeneous", False, message, None, limit)
        return
    finding = f"{count:,} of {len(verdicts):,} regressions are heterogeneous"
    yield _at_most(
        "max_heterogeneous", count, limit, finding + (f" and {unknown:,} not assessed" * bool(unknown))
    )


def _has_doubts(regression: Regression) -> bool:
    """A model with no flagged row is not assessed, but only because there is nothing to compare."""
    fits = regression["fits"]
    return not 0 < fits["with"]["n"] == fits["without"]["n"]


def _by_column(table: Table, cleaned: Cleaned, name: str) -> dict[str, float]:
    """A gate's limit for each column that it covers."""
    limit, columns = getattr(table.gates, name), list(cleaned.columns)
    if isinstance(limit, dict):
        return {match_column(column, columns, f"gates.{name}"): own for column, own in limit.items()}
    return {} if limit is None else dict.fromkeys(columns, limit)


def _by_default(table: Table, cleaned: Cleaned, subject: str, column: str | None) -> bool:
    """Whether the default limit holds: when publishing, unless the config has a limit of its own for this."""
    if not table.publish or subject not in _GUARDED:
        return False
    names = f"max_{subject}", f"max_{subject}_share"
    if column is None:
        return all(getattr(table.gates, name) is None for name in names)
    return not any(column in _by_column(table, cleaned, name) for name in names)


def _telling(gates: list[Gate]) -> list[Gate]:
    """Of one gate's columns, those that fail it or else the one that comes nearest."""
    failed = [gate for gate in gates if not gate["passed"]]
    return failed or sorted(gates, key=lambda gate: -(gate["value"] or 0) / (float(gate["limit"]) or 1))[:1]


def _at_most(name: str, value: float, limit: float | None, finding: str, column: str | None = None) -> Gate:
    """With no `limit`, the default for publishing."""
    most = DEFAULT_SHARE if limit is None else limit
    shown = f"{100 * most:.12g}%" if name.endswith("_share") else f"{most:,.12g}"
    passed = value <= most
    message = f"{finding}; the limit {'when publishing ' * (limit is None)}is {shown}."
    if limit is None and not passed:
        message += f" If that is right, raise `gates.{name}`."
    gate = _gate(name, passed, message, value, most)
    return {**gate, "column": column} if column else gate


def _gate(name: str, passed: bool, message: str, value: float | None, limit: float) -> Gate:
    return {"name": name, "passed": passed, "message": message, "value": value, "limit": limit}


def _percent(share: float) -> str:
    return f"{100 * share:,.1f}%" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"
