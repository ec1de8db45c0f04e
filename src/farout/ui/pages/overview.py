"""A table's state: its last run, what is held, and what awaits a decision."""

from __future__ import annotations

from farout.reports.content import Json
from farout.reports.words import when
from farout.ui.actions.holds import held_loads
from farout.ui.actions.rerun import Reruns
from farout.ui.table import Table


def heading(table: Table, reruns: Reruns | None) -> Json:
    """What the top of each of a table's pages shows."""
    return {
        "name": table.name,
        "url": table.url,
        "waiting": len(table.queue.findings(table.undecided)),
        "can_run": reruns is not None,
        "running": reruns is not None and reruns.progress(table.name).running,
        "unapplied": table.unapplied,
    }


def summary(table: Table, reruns: Reruns | None) -> Json:
    last, newest = table.runs[0], next((run for run in table.runs if run["path"]), None)
    held = held_loads(table)
    return heading(table, reruns) | {
        "status": "failed" if last["error"] else "held" if held else "passed",
        "error": last["error"],
        "held": held,
        # A run's id guards an approval of all that is held only if that run holds it all.
        "holding_run": held[0]["run_id"] if len(held) > 1 and len({h["run_id"] for h in held}) == 1 else None,
        "waiting_extreme": len(table.queue.findings(table.undecided & table.queue.extreme)),
        "loads": table.loads,
        "decided": len(table.reviews),
        "publication": _publication(table),
        "rows": newest and newest["rows"]["source"],
        "started": last["started"],
        "report": newest and table.report_url(newest["run_id"]),
    }


def _publication(table: Table) -> str:
    if published := table.ledger.last_publish:
        return f"last published {when(published['time'])}"
    return (
        "nothing is published yet"
        if table.manifest.get("config", {}).get("publish")
        else "nothing is set to publish"
    )
