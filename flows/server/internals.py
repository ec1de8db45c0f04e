"""Every use of a Prefect name that is not public, in the process that runs the flow.

Check this module and `process.py`, which builds the server, when Prefect is upgraded. ruff refuses these
imports anywhere else.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from prefect import Flow, flow_engine  # noqa: F401 (a flow imports it on its first call)
from prefect.context import FlowRunContext, TaskRunContext, root_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from farout.secrets import mask

if TYPE_CHECKING:
    from prefect.runner import Runner

P = ParamSpec("P")
R = TypeVar("R")
FLUSH_SECONDS = 20


class MaskingFlow(Flow[P, R]):
    """A flow whose parameters are recorded without passwords."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(mask(super().serialize_parameters(parameters)))


def settings_from_environment() -> AbstractContextManager[object]:
    """Read Prefect's settings again, since it may have been imported before the variables were set."""
    return root_settings_context()


def flush() -> None:
    """Send the events and logs that this process holds, and close their connections."""
    EventsWorker.drain_all(FLUSH_SECONDS)
    APILogWorker.drain_all(FLUSH_SECONDS)


@contextmanager
def without_parameters() -> Iterator[None]:
    """Keep the flow's and the calling task's parameters, which hold data and passwords, from Dask workers."""
    with ExitStack() as stack:
        for context in filter(None, (FlowRunContext.get(), TaskRunContext.get())):
            stack.enter_context(context.model_copy(update={"parameters": {}}))
        yield


def hide_tracebacks_of(kind: type[BaseException]) -> None:
    """Keep a deployed run from logging an exception as "unexpected"."""
    logging.getLogger("prefect.flow_runs").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], kind))
    )


def stop_handler(runner: "Runner") -> Callable[..., None]:
    """Return the signal handler that stops a runner in an orderly way."""
    return runner.handle_sigterm


def is_stopping(runner: "Runner") -> bool:
    return runner.stopping
