"""Tell Prefect how a run ended."""

import logging
import re

from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from farout.pipeline.outcome import Outcome
from farout.reports.text.markdown import findings
from farout.tasks import live


def resource(table: str) -> dict[str, str]:
    """Return a table's resource in Prefect's events."""
    return {"prefect.resource.id": f"farout.table.{table}"}


def event_name(what: str) -> str:
    """Return an event's name. `what` is `requested`, a run's status, or what else it did."""
    return f"farout.table.{what}"


def artifact_key(table: str, kind: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"farout {table} {kind}".lower())


@task(task_run_name="announce {outcome.table}", cache_policy=NO_CACHE, persist_result=False, retries=0)
def announce(outcome: Outcome) -> None:
    live.note_task()
    table = outcome.table
    level = logging.WARNING if outcome.exit_status else logging.INFO
    get_run_logger().log(level, f"{table} {outcome.status}: {outcome.error or outcome.url or outcome.path}")
    if outcome.path and outcome.status != "skipped":
        create_markdown_artifact(findings(outcome.path), artifact_key(table, "findings"))
    if outcome.head:
        text = f"The head of the record after run `{outcome.run_id}`:\n\n`{outcome.head}`"
        create_markdown_artifact(text, artifact_key(table, "record"))
    emit_event(event_name(outcome.status), resource(table), payload=outcome.as_json())
    if outcome.status == "blocked" and outcome.published:
        emit_event(event_name("partly_published"), resource(table), payload=outcome.as_json())
    for incident in outcome.incidents:
        payload = {"table": table, "run_id": outcome.run_id, "published": outcome.published, **incident}
        emit_event(event_name(f"incident.{incident['level']}"), resource(table), payload=payload)
