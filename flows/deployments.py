"""One Prefect deployment for each table, with its schedules and the events that start it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from prefect import schedules
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType

from farout.errors import InputError
from farout.flows.cleaning import clean_tables
from farout.flows.listings import every_page
from farout.schemas.config import Job
from farout.schemas.duration import as_timedelta
from farout.schemas.sections.scheduling import Schedule
from farout.tasks.announce import event_name, resource

# These two strings are all that an event hands to a run.
_FROM_EVENT = {
    "partition": "{{ (event.payload.get('partition') | string "
    "if event.payload.get('partition') is not none else none) | tojson }}",
    "trigger": "event {{ event.id }}: "
    "{{ event.payload.get('reason', 'no reason given') | string | truncate(300) }}",
}


def deployment(
    config: Path, job: Job, memory_limit: int = 0, work_pool: str | None = None
) -> RunnerDeployment:
    partition = {"__prefect_kind": "jinja", "template": _FROM_EVENT["partition"]}
    requested = DeploymentEventTrigger(
        name=f"farout {job.name} on request",
        expect={event_name("requested")},
        match=resource(job.name),
        parameters=_FROM_EVENT | {"partition": {"__prefect_kind": "json", "value": partition}},
    )
    followed = [
        DeploymentEventTrigger(
            name=f"farout {job.name} after {earlier}",
            expect={event_name("passed"), event_name("partly_published")},
            match=resource(earlier),
            parameters={"trigger": f"after {earlier}, run {{{{ event.payload.get('run_id') }}}}"},
        )
        for earlier in job.table.after
    ]
    made = RunnerDeployment.from_flow(
        clean_tables,
        name=job.name,
        description=f"Cleans the table `{job.name}`.",
        parameters={
            "config": str(config.resolve()),
            "tables": [job.name],
            "memory_limit": memory_limit,
            "trigger": "Prefect's UI or API",
        },
        schedules=[_schedule(each) for each in job.table.schedule],
        triggers=[requested, *followed],
        concurrency_limit=1,  # the others wait their turn: cancelling them would lose updates
        paused=False,
        work_pool_name=work_pool,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    made.entrypoint = "farout.flows.clean_tables"
    return made


def _schedule(setting: Schedule) -> schedules.Schedule:
    parameters = {"trigger": f"schedule: {setting.cron or setting.interval} ({setting.timezone})"}
    if setting.interval:
        every, anchor = as_timedelta(setting.interval), setting.anchor
        return schedules.Interval(every, anchor_date=anchor, timezone=setting.timezone, parameters=parameters)
    return schedules.Cron(setting.cron or "", timezone=setting.timezone, parameters=parameters)


def deployed() -> list[DeploymentResponse]:
    ours = FlowFilter(name=FlowFilterName(any_=[clean_tables.name]))
    with get_client(sync_client=True) as client:
        return every_page(client.read_deployments, flow_filter=ours)


def clear_old_deployments(config: Path, jobs: Sequence[Job], take_over: bool) -> None:
    """Remove the deployments of tables that have left the config, and refuse to replace another config's."""
    names, path = {job.name for job in jobs}, str(config.resolve())
    owners = [(each, each.parameters.get("config")) for each in deployed()]
    for each, owner in owners:
        if each.name in names and owner != path and not take_over:
            raise InputError(
                f"The server has a deployment {each.name!r} from {owner}. "
                "Rename the table, or pass --take-over to replace it."
            )
    with get_client(sync_client=True) as client:
        for each, owner in owners:
            if each.name not in names and owner == path:
                client.delete_deployment(each.id)


def require_work_pool(name: str) -> None:
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(name)
        except ObjectNotFound:
            raise InputError(
                f"The server has no work pool {name!r}. `prefect work-pool create --type process` makes one."
            ) from None
