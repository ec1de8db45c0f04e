"""Delete old run folders. Their entries stay, so the record can still be verified."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from farout.store.history import folder_of, pinned, trimmed_runs
from farout.store.ledger import read_ledger
from farout.store.record import Entry, Record
from farout.store.staging import trash, trim


@dataclass(frozen=True)
class Pruning:
    table: str
    pruned: list[str]
    kept: dict[str, str]
    """The runs that are past their time but needed, and why."""
    trimmed: list[str]
    """Those of them that are kept only for the partitions that they supply, and so lose their report."""


def plan_pruning(
    record: Record, table: str, retention: timedelta, needed: Mapping[str, Collection[str]]
) -> Pruning:
    """Choose the runs to delete. `needed` gives more runs to keep, by reason."""
    entries = record.entries(table)
    stored = [entry for entry in entries if "manifest" in entry]
    ledger = read_ledger(record, table)
    passed = [entry for entry in stored if ledger.holds_nothing(entry)]
    reasons = {
        **needed,
        "pinned": pinned(entries),
        "a baseline": {*needed.get("a baseline", ()), *_baselines(record)},
        "the latest of a partition": {version.run_id for version in ledger.accepted.values() if version.by},
        "held": {version.run_id for version in ledger.held.values()},
        "the latest": {entry["run_id"] for entry in stored[-1:] + passed[-1:]},
    }
    now = datetime.now(UTC)
    old = [e for e in stored if now - datetime.fromisoformat(e["started"]) > retention]
    why = {
        entry["run_id"]: ", ".join(reason for reason, runs in reasons.items() if entry["run_id"] in runs)
        for entry in old
        if folder_of(record, entry).exists()
    }
    whole = {run for reason in ("pinned", "held", "the latest") for run in reasons[reason]}
    whole |= trimmed_runs(entries)
    trimmed = [run for run in why if why[run] and run not in whole and ledger.runs[run].get("partition_by")]
    kept = {run: reason for run, reason in why.items() if reason}
    return Pruning(table, [run for run in why if run not in kept], kept, trimmed)


def prune(record: Record, plan: Pruning, retention: str) -> None:
    """Delete the plan's runs, and record it. The table must be locked since before the plan was made."""
    if plan.pruned or plan.trimmed:
        record.append("prune", plan.table, runs=plan.pruned, trimmed=plan.trimmed, retention=retention)
    for run_id in plan.trimmed:
        trim(record, record.output / plan.table / run_id)
    for run_id in plan.pruned:
        trash(record, plan.table, record.output / plan.table / run_id)


def _baselines(record: Record) -> set[str]:
    """Return the baselines of each table's latest run and latest passed run."""
    latest: dict[tuple[str, str], Entry] = {
        (entry["table"], entry["status"]): entry
        for entry in record.entries(None, "run")
        if "manifest" in entry
    }
    return {run for entry in latest.values() if (run := entry.get("baseline"))}
