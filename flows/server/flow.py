"""A Prefect flow that starts farout's embedded server when it has no other."""

from contextlib import ExitStack
from typing import ParamSpec, TypeVar

from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import get_current_settings

from farout.flows.server.connection import embedded
from farout.flows.server.embedded import Server
from farout.flows.server.internals import MaskingFlow

P = ParamSpec("P")
R = TypeVar("R")


class PrivateFlow(MaskingFlow[P, R]):
    """A flow that uses the embedded server in place of Prefect's temporary one, which has no login."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:  # type: ignore[override]
        with ExitStack() as stack:
            if not (get_current_settings().api.url or FlowRunContext.get() or TaskRunContext.get()):
                server = Server.for_one_command()
                stack.callback(server.stop)
                stack.enter_context(embedded(server))
            return super().__call__(*args, **kwargs)
