"""A table's state: its last run, what is held, and what awaits a decision."""

from __future__ import annotations

from urllib.parse import urlencode

from farout.reports.content import Json
from farout.reports.words import listing, when
from farout.ui.rerun import Reruns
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
    return heading(table, reruns) | {
        "status": last["status"],
        "error": last["error"],
        "held": _held(table),
        "waiting_extreme": len(table.queue.findings(table.undecided & table.queue.extreme)),
        "decided": len(table.reviews),
        "publication": _publication(table),
        "rows": newest and newest["rows"]["source"],
        "started": last["started"],
        "report": newest and table.report_url(newest["run_id"]),
    }


def _publication(table: Table) -> str:
    if published := next((run for run in table.runs if run["published"]), None):
        return f"last published {when(published['started'])}"
    return (
        "nothing is published yet"
        if table.manifest.get("config", {}).get("publish")
        else "nothing is set to publish"
    )


def _held(table: Table) -> list[Json]:
    held = []
    for run in table.current:
        manifest = table.folder(run.run_id).manifest
        if manifest["status"] == "blocked":
            only = {"partition": min(run.partitions)} if run.partitions and len(run.partitions) == 1 else {}
            held.append(
                {
                    "title": listing(sorted(run.partitions))
                    if run.partitions
                    else f"the run of {when(manifest['started'])}",
                    "reasons": [gate["message"] for gate in manifest["gates"] if not gate["passed"]],
                    "advice": "Fix the source, decide its flags or change the gate, and run the table again.",
                    "report": table.report_url(run.run_id),
                    "queue": f"{table.url}/queue?{urlencode(only)}",
                    "can_approve": False,
                }
            )
    return held
