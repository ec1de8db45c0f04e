"""Recover from downtime: queue the runs that were cut off or missed, and free stranded slots."""

import logging
import threading
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.states import Crashed

from farout.flows.deployments import deployed
from farout.flows.listings import due_runs, flow_runs
from farout.schemas.config import Job
from farout.store.record import Record

SLOT_CHECK_SECONDS = 30
_ACTIVE = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}


def requeue_runs_stopped_since(moment: datetime, config: Path) -> None:
    """Queue again the runs that an orderly stop cut off."""
    ids, stopped = [each.id for each in _of(config)], ["Crashed", "Cancelling", "Cancelled"]
    with get_client(sync_client=True) as client:
        for run in flow_runs(client, deployment_id={"any_": ids}, state={"name": {"any_": stopped}}):
            if run.deployment_id and run.state and run.state.timestamp >= moment:
                client.create_flow_run_from_deployment(run.deployment_id, parameters=run.parameters)


def requeue_interrupted_runs(config: Path, jobs: Sequence[Job]) -> None:
    """At start-up, queue again the runs that the server shows as running, but that no process is running."""
    idle = {job.name for job in jobs if job.output and not Record(job.output).is_locked(job.name)}
    with get_client(sync_client=True) as client:
        for each in (each for each in _of(config) if each.name in idle):
            for run in _active(client, each):
                client.set_flow_run_state(run.id, Crashed(message="`farout serve` stopped."), force=True)
                if run.state_type != "CANCELLING":
                    client.create_flow_run_from_deployment(each.id, parameters=run.parameters)
            _free_slot(client, each)


def make_up_missed_ticks(config: Path, jobs: Sequence[Job], now: datetime) -> None:
    """Queue one run of each table whose schedule fell due between its last run and `now`."""
    deployments = {each.name: each for each in _of(config)}
    with get_client(sync_client=True) as client:
        for job in (job for job in jobs if job.output and job.table.schedule):
            assert job.output
            deployment, times = deployments[job.name], Record(job.output).stream(job.name, "run")
            created = (
                deployment.created or now
            ).isoformat()  # Prefect's times are Pendulum's, which divide badly
            last = datetime.fromisoformat(max((entry["time"] for entry in times), default=created))
            missed = min(schedule.next_after(last) for schedule in job.table.schedule)
            if missed < now and not due_runs(client, deployment.id):
                trigger = f"schedule: missed at {missed.isoformat(timespec='minutes')}"
                client.create_flow_run_from_deployment(deployment.id, parameters={"trigger": trigger})


def keep_slots_free(config: Path, stopping: threading.Event) -> None:
    """Free stranded slots until `stopping` is set. A restarted server has lost their leases."""
    suspects: set[UUID] = set()
    while not stopping.wait(SLOT_CHECK_SECONDS):
        try:
            suspects = free_stranded_slots(config, suspects)
        except httpx.HTTPError as error:
            logging.getLogger(__name__).debug(f"The server's slots were not checked: {error}")


def free_stranded_slots(config: Path, suspects: set[UUID]) -> set[UUID]:
    """Return the deployments whose slot is taken by no run, and free it for those that were suspects already.

    One look is not enough, since a run takes its slot a moment before it shows as pending.
    """
    with get_client(sync_client=True) as client:
        taken = (
            e for e in _of(config) if e.global_concurrency_limit and e.global_concurrency_limit.active_slots
        )
        stranded = [each for each in taken if not _active(client, each)]
        for each in stranded:
            if each.id in suspects:
                _free_slot(client, each)
    return {each.id for each in stranded} - suspects


def _of(config: Path) -> list[DeploymentResponse]:
    return [each for each in deployed() if each.parameters.get("config") == str(config.resolve())]


def _active(client: SyncPrefectClient, deployment: DeploymentResponse) -> list[FlowRun]:
    return flow_runs(client, deployment_id={"any_": [deployment.id]}, state=_ACTIVE)


def _free_slot(client: SyncPrefectClient, deployment: DeploymentResponse) -> None:
    if limit := deployment.global_concurrency_limit:
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
