"""Read whole listings from Prefect's API, which returns 200 rows a page."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort

T = TypeVar("T")


def every_page(read: Callable[..., list[T]], **filters: Any) -> list[T]:
    found: list[T] = []
    while page := read(**filters, offset=len(found)):
        found += page
    return found


def flow_runs(client: SyncPrefectClient, **conditions: Any) -> list[FlowRun]:
    """Return all the flow runs that meet the conditions, which are the fields of a `FlowRunFilter`."""
    wanted = FlowRunFilter.model_validate(conditions)
    return every_page(client.read_flow_runs, flow_run_filter=wanted, sort=FlowRunSort.ID_DESC)


def due_runs(client: SyncPrefectClient, deployment_id: UUID) -> list[FlowRun]:
    """Return a deployment's runs that are due, and have not started."""
    return flow_runs(
        client,
        deployment_id={"any_": [deployment_id]},
        state={"type": {"any_": ["SCHEDULED"]}},
        expected_start_time={"before_": datetime.now(UTC)},
    )
