"""A table's held loads, and their approval."""

from __future__ import annotations

from urllib.parse import urlencode

from farout.reports.content import Json
from farout.reports.next_steps import advice
from farout.reports.words import count, listing, when
from farout.store.ledger import WHOLE, Version
from farout.store.partitions import in_order
from farout.store.record import Record
from farout.ui.actions.decisions import Signed
from farout.ui.project import Project
from farout.ui.table import Table


class Approval(Signed):
    run_id: str
    """The run whose result the page showed. The approval is refused if another has replaced it."""
    partition: str | None = None
    """None for all that are held."""
    discard: bool = False


def held_loads(table: Table) -> list[Json]:
    """Describe what is held, the newest partition first. Those held for one reason are one load."""
    held = table.ledger.held
    if table.ledger.is_held_as_one:
        first, *_, last = in_order(held)
        title = f"{count(len(held), 'partition')}, {first} to {last}"
        return [
            _describe(table, held[last]) | {"title": title, "partition": None, "queue": f"{table.url}/queue"}
        ]
    return [_describe(table, held[label]) for label in reversed(in_order(held))]


def end_hold(project: Project, table: str, request: Approval) -> Json:
    """Approve a held load and publish it, or discard it."""
    from farout.pipeline.index import write_index
    from farout.publish.approval import approve

    job = project.job(table)
    entry = approve(
        job,
        request.partition,
        request.reviewer,
        request.reason,
        run_id=request.run_id,
        discard=request.discard,
    )
    write_index(Record(project.output))
    labels = [label for label in entry["partitions"] if label != WHOLE]
    done = "Discarded" if request.discard else "Approved and published" if job.table.publish else "Approved"
    return {"message": f"{done} {listing(labels) or 'the load'}."}


def _describe(table: Table, version: Version) -> Json:
    partition = None if version.by is None else version.label
    title = partition or f"the run of {when(version.entry['started'])}"
    return {
        "title": title if version.rows is None else f"{title}, {count(version.rows, 'row')}",
        "run_id": version.run_id,
        "partition": partition,
        "reasons": version.reasons,
        "advice": advice(version.gates),
        "report": table.report_url(version.run_id),
        "queue": f"{table.url}/queue" + (f"?{urlencode({'partition': partition})}" if partition else ""),
    }
