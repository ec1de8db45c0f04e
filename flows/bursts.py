"""Let one run answer a whole burst of requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.states import Cancelled

from farout.flows.listings import due_runs

_SUPERSEDED = "Superseded"


@contextmanager
def standing_in_for_waiting_runs() -> Iterator[None]:
    """Afterwards, cancel the deployment's like runs that were due before this one read its source.

    They would read nothing that it did not. A request that comes later keeps its own run, and so do all
    of them when this process dies.
    """
    context = FlowRunContext.get()
    own = context and context.flow_run
    if not (own and own.deployment_id):
        yield
        return
    with get_client(sync_client=True) as client:
        due = {run.id for run in due_runs(client, own.deployment_id) if _asks(run) == _asks(own)}
        yield
        state: Any = Cancelled(name=_SUPERSEDED, message=f"Flow run {own.name} did this work: {own.id}")
        for run in due_runs(client, own.deployment_id) if due else ():
            if run.id in due:
                client.set_flow_run_state(run.id, state)


def stand_in(state: State[Any]) -> UUID | None:
    """The flow run that did the work of one which ended in this state, if another did."""
    return UUID(str(state.message).rpartition(" ")[2]) if state.name == _SUPERSEDED else None


def _asks(run: FlowRun) -> dict[str, Any]:
    return {name: value for name, value in run.parameters.items() if value and name != "trigger"}
