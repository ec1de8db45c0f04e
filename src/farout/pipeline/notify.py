"""Tell a webhook when a table's state changes between passed, blocked and failed."""

import html
import logging

from farout import secrets
from farout.errors import FaroutError
from farout.schemas.config import Job
from farout.store.history import read_manifest
from farout.store.record import Entry, Record

_TIMEOUT_SECONDS = 10
_LONGEST_TEXT = 2000


def notify(job: Job) -> None:
    """Call after each run. A message that is not delivered fails no run, and is tried after the next."""
    if not (job.table.notify and job.output):
        return
    record = Record(job.output)
    try:
        with record.lock(f".notify-{job.name}"):
            runs = record.entries(job.name, "run", "failure")
            told = record.entries(job.name, "notification")
            if runs and (state := _state(runs[-1])) != (told[-1]["state"] if told else "passed"):
                _post(job.table.notify, _text(job, runs[-1]))
                record.append("notification", job.name, run_id=runs[-1]["run_id"], state=state)
    except (FaroutError, OSError) as error:
        logging.getLogger(__name__).warning(f"farout: {job.name}: the webhook was not told. {error}")


def _state(entry: Entry) -> str:
    status: str = entry.get("status", "failed")
    return "passed" if status == "skipped" else status


def _text(job: Job, entry: Entry) -> str:
    if (state := _state(entry)) == "blocked":
        what = f"is blocked. Failed gates: {_failed_gates(job, entry)}"
    else:
        what = "passes again." if state == "passed" else f"failed. {entry.get('error')}"
    assert job.output
    text = (
        f"farout: {job.name} {what[:_LONGEST_TEXT]}\nRun {entry['run_id']} in {Record(job.output).location}"
    )
    # Slack reads <...> as a link or a mention, and asks for these three characters to be escaped.
    return html.escape(secrets.scrub(text), quote=False)


def _failed_gates(job: Job, entry: Entry) -> str:
    assert job.output
    gates = read_manifest(job.output / job.name / (entry.get("same_as") or entry["run_id"]))["gates"]
    return " ".join(f"{gate['name']}: {gate['message']}" for gate in gates if not gate["passed"])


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
