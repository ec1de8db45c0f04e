"""Run the flow for the command line."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.flows.directory import serving
from farout.flows.server.embedded import Server

if TYPE_CHECKING:
    from farout.pipeline.outcome import Outcome

# The command prints its own summary and errors. The server still gets Prefect's log.
_QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}


def launch(
    keys: dict[str, Any],
    dask_address: str | None = None,
    progress: Callable[[str, str, int, int], None] | None = None,
    prepare: Callable[[], object] | None = None,
) -> list[Outcome]:
    """Carry out the `RunRequest` with these keys. `prepare` is called while the server starts.

    The server is the one in PREFECT_API_URL, or the config's `farout serve`, or else an embedded one.
    """
    with ExitStack() as stack:
        address = server = None
        if not os.environ.get("PREFECT_API_URL"):
            address = serving(Path(keys["config"])) if "config" in keys and not keys.get("output") else None
            if not address:
                # The server takes longest to start, so it goes first and all that follows overlaps it.
                server = Server.for_one_command()
                stack.callback(server.stop)
        if prepare:
            prepare()
        from farout.flows.preload import preload
        from farout.flows.server.connection import connected, embedded, require_server
        from farout.pipeline.request import RunRequest

        jobs = RunRequest(**keys).jobs()  # a bad config is refused before Prefect is imported
        if server:
            preload(jobs)
            stack.enter_context(
                embedded(server, _QUIET, meanwhile=lambda: import_module("farout.flows.cleaning"))
            )
        else:
            stack.enter_context(connected(address, _QUIET))
            require_server()
        from farout.flows.cleaning import TablesNotCleaned, clean_tables
        from farout.tasks import live

        stack.callback(live.progress.reset, live.progress.set(progress))
        try:
            return clean_tables(**keys, dask=dask_address)
        except TablesNotCleaned as error:
            return error.outcomes
