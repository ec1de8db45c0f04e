"""What `farout serve`, `deploy` and `trigger` do. Prefect is imported once its settings are in place."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from farout.errors import FaroutError, InputError
from farout.flows import directory
from farout.flows.server.connection import connected, require_server
from farout.flows.server.embedded import Server, ServerAddress
from farout.store.record import user

if TYPE_CHECKING:
    from prefect.runner import Runner

    from farout.flows.watching import Watcher


def serve(config: Path, port: int, parallel: int, memory_limit: int, take_over: bool) -> None:
    """Serve the config's tables until a signal comes."""
    from farout.engine.workspace import default_memory_limit
    from farout.flows.watching import watchers
    from farout.pipeline.request import RunRequest

    jobs = RunRequest(str(config)).jobs()
    watching = watchers(jobs)
    with ExitStack() as stack:
        server = None
        if not os.environ.get("PREFECT_API_URL"):
            folder = stack.enter_context(directory.claimed(config))
            login = directory.lasting_login(folder, os.environ.get("PREFECT_SERVER_API_AUTH_STRING"))
            server = Server(folder, login, port, lasting=True)
            stack.callback(server.stop)
        stack.enter_context(connected(server.address if server else None))
        from prefect.runner import Runner

        from farout.flows.deployments import clear_old_deployments, deployment
        from farout.flows.recovery import (
            make_up_missed_ticks,
            requeue_interrupted_runs,
            requeue_runs_stopped_since,
        )
        from farout.flows.server.internals import flush

        if server:
            server.wait_until_ready()
            stack.callback(flush)
        require_server()
        clear_old_deployments(config, jobs, take_over)
        requeue_interrupted_runs(config, jobs)
        parallel = min(parallel, len(jobs))
        share = (memory_limit or default_memory_limit()) // parallel
        runner = Runner("farout", query_seconds=0.5 if server else 1, prefetch_seconds=0, limit=parallel)
        logging.getLogger("prefect.runner").setLevel(logging.WARNING)  # it remarks on each run that waits
        down_until = datetime.now(UTC)
        for job in jobs:
            runner.add_deployment(deployment(config, job, share))
        make_up_missed_ticks(config, jobs, down_until)
        stack.enter_context(_in_background(config, watching))
        _say(f"Serving {', '.join(job.name for job in jobs)}. Ctrl-C stops it.")
        if server:
            directory.announce_address(server.address, [job.name for job in jobs])
            _say(f"Prefect's UI: {server.address.url}\nIts login is in {server.address.folder / 'login'}")
        stopped = asyncio.run(_run_until_stopped(runner, server))
        requeue_runs_stopped_since(stopped, config)


async def _run_until_stopped(runner: Runner, server: Server | None) -> datetime:
    """Run until a signal comes, and return a moment just before it."""
    from farout.flows.server.internals import is_stopping, stop_handler

    signal.signal(signal.SIGINT, stop_handler(runner))
    serving = datetime.now(UTC)
    running = asyncio.create_task(runner.start())
    while not running.done():
        if server and not server.alive:
            runner.pause_on_shutdown = False
            running.cancel()
            raise FaroutError(f"The Prefect server stopped. See {server.address.folder / 'server.log'}.")
        serving = serving if is_stopping(runner) else datetime.now(UTC)
        await asyncio.wait([running], timeout=1)
    await running
    return serving


def deploy(config: Path, work_pool: str, memory_limit: int, take_over: bool, watch: bool) -> None:
    """Register the config's tables with a work pool of the server in PREFECT_API_URL."""
    from farout.flows.watching import watchers
    from farout.pipeline.request import RunRequest

    if not os.environ.get("PREFECT_API_URL"):
        raise InputError("Set PREFECT_API_URL to the server that has the work pool, or use `farout serve`.")
    jobs = RunRequest(str(config)).jobs()
    watching = watchers(jobs) if watch else []
    with connected(None):
        require_server()
        from farout.flows.deployments import clear_old_deployments, deployment, require_work_pool

        require_work_pool(work_pool)
        clear_old_deployments(config, jobs, take_over)
        for job in jobs:
            deployment(config, job, memory_limit, work_pool).apply()
        _say(f"Deployed {', '.join(job.name for job in jobs)} to the work pool {work_pool}.")
        if watch:
            _say("Watching sources and reviews. Ctrl-C stops it.")
            with _in_background(config, watching), suppress(KeyboardInterrupt):
                threading.Event().wait()
        elif any(job.table.watch for job in jobs):
            _say("`watch` needs a process that stays up: add --watch.")


def trigger(table: str, config: Path | None, partition: str | None, reason: str | None, wait: bool) -> int:
    """Ask the server for a run of the table, print its id, and return the exit status."""
    with connected(None if os.environ.get("PREFECT_API_URL") else _find_server(table, config)):
        require_server()
        from farout.flows.requests import final_state, request_run

        why = f"farout trigger by {user()}" + (f": {reason}" if reason else "")
        run = request_run(table, why, partition)
        print(f"{table}: queued as flow run {run.name}.", flush=True)
        if not wait:
            return 0
        state = final_state(run)
    if state.is_completed():
        print(f"{table}: passed, or was skipped as unchanged.")
        return 0
    if state.name == "Blocked":
        print(state.message)
        return 1
    raise FaroutError(f"The flow run ended as {state.name}. {state.message or ''}")


def _find_server(table: str, config: Path | None) -> ServerAddress:
    if served := directory.serving(config or Path("farout.yaml")):
        return served
    # A config that is named, or is here, is the one that is meant. Another project may have such a table too.
    others = [] if config or Path("farout.yaml").exists() else directory.serving_table(table)
    if len(others) > 1:
        raise InputError(f"Several configs with a table {table!r} are being served. Name one with --config.")
    if not others:
        raise FaroutError(
            f"No server is there to run {table!r}. Start `farout serve`, or set PREFECT_API_URL. "
            "`farout run` needs neither."
        )
    return others[0]


@contextmanager
def _in_background(config: Path, watching: Sequence[Watcher]) -> Iterator[None]:
    from farout.flows.recovery import keep_slots_free
    from farout.flows.requests import request_run

    stopping = threading.Event()
    for loop in ((keep_slots_free, config), *((watcher.run, request_run) for watcher in watching)):
        threading.Thread(target=copy_context().run, args=(*loop, stopping), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
