"""A Prefect flow with farout's defaults."""

from contextlib import ExitStack
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import get_current_settings

from farout.flows.server.connection import embedded
from farout.flows.server.embedded import Server
from farout.secrets import mask

P = ParamSpec("P")
R = TypeVar("R")


class PrivateFlow(Flow[P, R]):
    """Records no password, and never falls back on Prefect's temporary server, which has no login."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return dict(mask(super().serialize_parameters(parameters)))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:  # type: ignore[override]
        with ExitStack() as stack:
            if not (get_current_settings().api.url or FlowRunContext.get() or TaskRunContext.get()):
                server = Server.for_one_command()
                stack.callback(server.stop)
                stack.enter_context(embedded(server))
            return super().__call__(*args, **kwargs)
