"""Ask for a run with an event, and make sure that the server heard."""

from __future__ import annotations

import time
from datetime import timedelta
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.events import Event, Resource

from farout.errors import FaroutError, InputError, did_you_mean
from farout.flows.bursts import superseded_by
from farout.flows.deployments import deployed
from farout.flows.listings import flow_runs
from farout.secrets import scrub
from farout.tasks.announce import event_name, resource

_HEARING_SECONDS = 30
_CLOCKS_DIFFER = timedelta(minutes=5)


def request_run(table: str, reason: str, partition: str | None = None) -> FlowRun:
    """Send a request event, and return the flow run that the server queues for it."""
    known = {each.name: each for each in deployed()}
    if table not in known:
        advice = did_you_mean(table, known) if known else "Start `farout serve`, or run `farout deploy`."
        raise InputError(f"The server has no deployment for a table {table!r}. {advice}")
    payload = {"reason": scrub(reason), "partition": partition}
    event = Event(event=event_name("requested"), resource=Resource(resource(table)), payload=payload)
    around = {"after_": event.occurred - _CLOCKS_DIFFER, "before_": event.occurred + _CLOCKS_DIFFER}
    this_table = {"any_": [known[table].id]}
    deadline = time.monotonic() + _HEARING_SECONDS
    with get_client(sync_client=True) as client:
        # Not `emit_event`, which drops the event in silence when the server is down.
        client.request("POST", "/events", json=[event.model_dump(mode="json")])
        while time.monotonic() < deadline:
            time.sleep(0.2)
            for run in flow_runs(client, deployment_id=this_table, expected_start_time=around):
                if str(event.id) in str(run.parameters.get("trigger")):
                    return run
    raise FaroutError(
        f"The server took the event for {table!r}, but queued no run in {_HEARING_SECONDS} s. "
        "Check that its automations are enabled."
    )


def final_state(run: FlowRun) -> State[Any]:
    """Wait for a flow run to end or, if it is superseded, for the one that did its work."""
    awaited = run.id
    with get_client(sync_client=True) as client:
        while True:
            run = client.read_flow_run(awaited)
            if (state := run.state) and state.is_final():
                if (other := superseded_by(run)) is None:
                    return state
                awaited = other
            time.sleep(0.5)
