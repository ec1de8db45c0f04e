"""Point this process's Prefect at a server, and wait for the server to record everything on exit."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from farout.errors import FaroutError, InputError
from farout.flows.server.embedded import Server, ServerAddress
from farout.flows.server.environment import NO_TELEMETRY, unless_set, variables
from farout.secrets import scrub

_RECORDING_SECONDS = 20


@contextmanager
def connected(address: ServerAddress | None, defaults: Mapping[str, str] = {}) -> Iterator[None]:
    """Use one of farout's own servers or, with None, the one in PREFECT_API_URL."""
    client_settings = address.client_variables() if address else {}
    with variables({**unless_set({**NO_TELEMETRY, **defaults}), **client_settings}):
        _import_prefect()
        from farout.flows.server.internals import settings_from_environment

        with settings_from_environment():
            yield


@contextmanager
def embedded(
    server: Server, defaults: Mapping[str, str] = {}, meanwhile: Callable[[], object] | None = None
) -> Iterator[None]:
    """Use a server that is still starting, and that will be stopped straight after.

    `meanwhile` is called once Prefect is configured, while the server may still be starting.
    """
    with connected(server.address, defaults):
        from farout.tasks import live

        if meanwhile:
            meanwhile()
        server.wait_until_ready()
        live.latest_tasks.clear()
        try:
            yield
        finally:
            _wait_for_records()


def require_server() -> None:
    """Refuse at once when the server is down or turns us away. Prefect would retry, or drop an event."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}), get_client(sync_client=True) as client:
        where = scrub(f"The Prefect server at {client.api_url}")
        try:
            client.request("POST", "/flows/count", json={}, timeout=20)
        except httpx.HTTPStatusError as error:
            raise InputError(
                f"{where} answered {error.response.status_code}. Check PREFECT_API_URL, which ends in /api, "
                "and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            ) from None
        except httpx.HTTPError:
            raise FaroutError(f"{where} does not answer. Start it, or change PREFECT_API_URL.") from None


def _import_prefect() -> None:
    if "prefect" not in sys.modules:
        gc.disable()  # collecting during this import finds nothing, and takes a third of its time
        try:
            import_module("farout.flows.server.internals")
            gc.freeze()
        finally:
            gc.enable()


def _wait_for_records() -> None:
    """Wait until the server has recorded the last tasks, which report through a queue."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId

    from farout.flows.server.internals import flush
    from farout.tasks import live

    flush()
    ids, deadline = list(set(live.latest_tasks)), time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while ids and time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=TaskRunFilter(id=TaskRunFilterId(any_=ids)))
            if sum(bool(task.state and task.state.is_final()) for task in found) == len(ids):
                return
            time.sleep(0.05)
