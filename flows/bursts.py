"""Let one run answer a whole burst of requests."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Cancelled

from farout.flows.listings import due_runs

_SUPERSEDED = "Superseded"
_SUCCESSOR = "farout.superseded-by"
"""The label that holds the id of the flow run that did a superseded one's work."""


@contextmanager
def superseding_waiting_runs() -> Iterator[None]:
    """On exit, cancel the deployment's identical runs that were due before this one read its source.

    They would read nothing that it did not. A request that comes later keeps its own run, and so do all
    of them when this process dies.
    """
    context = FlowRunContext.get()
    current = context and context.flow_run
    if not (current and current.deployment_id):
        yield
        return
    with get_client(sync_client=True) as client:
        due = {
            run.id
            for run in due_runs(client, current.deployment_id)
            if _request_of(run) == _request_of(current)
        }
        yield
        state: Any = Cancelled(
            name=_SUPERSEDED, message=f"Flow run {current.name} did this work: {current.id}"
        )
        # A busy server must not fail a run whose work is done. Those left waiting will find nothing changed.
        with suppress(httpx.HTTPError):
            for run in due_runs(client, current.deployment_id) if due else ():
                if run.id in due:
                    client.update_flow_run_labels(run.id, {_SUCCESSOR: str(current.id)})
                    client.set_flow_run_state(run.id, state)


def superseded_by(run: FlowRun) -> UUID | None:
    """Return the flow run that did this one's work, if another did."""
    successor = (run.labels or {}).get(_SUCCESSOR)
    return UUID(str(successor)) if successor and run.state_name == _SUPERSEDED else None


def _request_of(run: FlowRun) -> dict[str, Any]:
    return {name: value for name, value in run.parameters.items() if value and name != "trigger"}
