"""Tell a webhook of a table's new incidents, and when it changes between passed, blocked and failed."""

import html
import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise
from shlex import quote
from typing import Any

from farout import secrets
from farout.errors import FaroutError
from farout.reports.words import clipped, count
from farout.schemas.config import Job
from farout.schemas.manifest import IncidentRow
from farout.store.history import folder_of, read_manifest
from farout.store.ledger import read_ledger
from farout.store.record import Entry, Record

_TIMEOUT_SECONDS = 10
_LONGEST_LINE = 1000
_MOST_INCIDENTS = 5
_RUNS_RETRIED = 3
"""The incidents of a message that was not delivered are sent after any of this many runs."""


def notify(job: Job) -> None:
    """Call after each run. A message that is not delivered fails no run, and is tried after the next."""
    if not (job.table.notify and job.output):
        return
    record = Record(job.output)
    try:
        with record.lock(f".notify-{job.name}"):
            runs = record.entries(job.name, "run", "failure")
            told = record.entries(job.name, "notification")[-1:] or [{"state": "passed", "number": -1}]
            if not runs:
                return
            state, incidents = _state(runs[-1]), _unsent_incidents(job, record, runs, told[0]["number"])
            if incidents or state != told[0]["state"]:
                lines = _lines(job, record, runs[-1], incidents, changed=state != told[0]["state"])
                text = "\n".join(clipped(line, _LONGEST_LINE) for line in map(secrets.scrub, lines))
                # Slack reads <...> as a link or a mention, and asks for these three characters to be escaped.
                _post(job.table.notify, html.escape(text, quote=False))
                record.append("notification", job.name, run_id=runs[-1]["run_id"], state=state)
    except (FaroutError, OSError) as error:
        logging.getLogger(__name__).warning(f"farout: {job.name}: the webhook was not told. {error}")


def _state(entry: Entry) -> str:
    status: str = entry.get("status", "failed")
    return "passed" if status == "skipped" else status


def _unsent_incidents(job: Job, record: Record, runs: Sequence[Entry], since: int) -> list[IncidentRow]:
    """Return the incidents of the runs after entry number `since`, but for those that the run before had."""
    levels = {"error", job.table.monitor.alert} if job.table.monitor else set()
    committed = [{}, *(entry for entry in runs if "manifest" in entry)][-_RUNS_RETRIED - 1 :]
    untold: list[IncidentRow] = []
    for before, entry in pairwise(committed):
        if entry["number"] > since and (found := _incidents(record, entry)):
            seen = {_identity(each) for each in _incidents(record, before)}
            untold[:0] = [each for each in found if each["level"] in levels and _identity(each) not in seen]
    return untold


def _incidents(record: Record, entry: Entry) -> list[IncidentRow]:
    if not (any(entry.get("incidents", {}).values()) and (folder := folder_of(record, entry)).is_dir()):
        return []
    return list(read_manifest(folder)["monitor"]["incidents"])


def _identity(incident: IncidentRow) -> tuple[Any, ...]:
    """Each broken load is news. A warning that goes on from load to load is not."""
    load = incident["load"] if incident["level"] == "error" else None
    return load, incident["kind"], incident["column"], incident["group"]


def _lines(
    job: Job, record: Record, entry: Entry, incidents: Sequence[IncidentRow], *, changed: bool
) -> Iterator[str]:
    state, folder = _state(entry), record.output / job.name / (entry.get("same_as") or entry["run_id"])
    if state == "failed":
        yield f"farout: {job.name} failed. {entry.get('error')}"
    elif state == "blocked":
        # An incident's gate would only repeat the incident.
        gates = [
            g
            for g in read_manifest(folder)["gates"]
            if not (g["passed"] or (incidents and g["name"] == "incident"))
        ]
        failed = " ".join(f"{gate['name']}: {gate['message']}" for gate in gates)
        yield f"farout: {job.name} is blocked." + f" Failed gates: {failed}" * bool(failed)
    else:
        yield f"farout: {job.name} " + (
            "passes again." if changed else f"has {count(len(incidents), 'incident')}."
        )
    for each in incidents[:_MOST_INCIDENTS]:
        held = ", held" * each["held"]
        yield f"{each['level'].capitalize()} in load {each['load']} ({each['kind']}{held}): {each['message']}"
    if len(incidents) > _MOST_INCIDENTS:
        yield "There are more in incidents.parquet."
    if state != "failed" and (incidents or state == "blocked"):
        yield from _next_steps(job, record, folder.name)
    yield f"Run {entry['run_id']} in {record.location}"


def _next_steps(job: Job, record: Record, run_id: str) -> Iterator[str]:
    """Say what was published, and what to run."""
    ledger, table = read_ledger(record, job.name), quote(job.name)
    if not job.table.publish or run_id not in ledger.published_runs:
        yield "Nothing was published."
    else:
        yield "What is held was not published, and the rest was." if ledger.held else "The run was published."
    yield f"To see what to correct: farout show {table}"
    if held := [version for version in ledger.held.values() if not version.waits]:
        option = f" --partition {quote(held[-1].label)}" if held[-1].by and not ledger.is_held_as_one else ""
        yield f"If it is right: farout approve {table}{option} --reviewer NAME --reason TEXT"


def _post(setting: str, text: str) -> None:
    import httpx

    url = secrets.expand(setting)
    # The errors of httpx quote the URL, which is a secret.
    try:
        response = httpx.post(url, json={"text": text, "mrkdwn": False}, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise FaroutError(f"It cannot be reached ({type(error).__name__}). Check `notify`.") from None
    if not response.is_success:
        raise FaroutError(f"It answered {response.status_code}. Check `notify`.")
