"""The child process behind `Server`. It prints its port, and a second line once it answers."""

import asyncio
import gc
import os
import socket
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

_ONE_COMMAND = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    # Even with no blocks to register, this would import every Prefect integration, Dask included.
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # The command waits for these records, and by default each state of each task is a transaction.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "0.1",
}
_RUN_ROUTES = (
    "/admin",
    "/csrf-token",
    "/flows",
    "/flow_runs",
    "/events",
    "/artifacts",
    "/logs",
    "/task_runs",
)
_LASTING = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(Path.cwd() / "ui"),
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_DEPLOYMENTS_CONCURRENCY_SLOT_WAIT_SECONDS": "1",
}


def main(port: int, lasting: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        print(os.strerror(error.errno or 0).lower(), flush=True)
        return
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.environ.update(_LASTING if lasting else _ONE_COMMAND)
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://127.0.0.1:{port}"
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"
    os.environ["PREFECT_SERVER_LOGGING_LEVEL"] = "ERROR"
    asyncio.run(_serve(listener, lasting))


def _end_with_parent() -> None:
    """Exit when the parent's pipe closes, however the parent ended. SQLite needs no orderly shutdown."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


async def _serve(listener: socket.socket, lasting: bool) -> None:
    gc.disable()  # collecting while Prefect is imported finds nothing, and takes a third of the time
    import uvicorn
    from prefect.server.api import server as api

    await _prepare_database()
    # FastAPI prepares each router when a request first passes it, so those that a run needs go first.
    routers = sorted(api.API_ROUTERS, key=lambda router: router.prefix not in _RUN_ROUTES)
    api.API_ROUTERS = tuple(routers)  # type: ignore[assignment]
    app = api.create_app(ephemeral=not lasting)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    serving = asyncio.create_task(server.serve([listener]))
    while not (server.started or serving.done()):
        await asyncio.sleep(0.005)
    if server.started:
        print("ready", flush=True)
    await serving


async def _prepare_database() -> None:
    from prefect.server.database import provide_database_interface

    migrated = Path("migrated")
    with FileLock("migration.lock"):
        if not migrated.exists():
            for left in Path().glob("prefect.db*"):  # by a first start that was cut short
                left.unlink()
        elif migrated.read_text() == version("prefect"):
            return
        await provide_database_interface().create_db()
        migrated.write_text(version("prefect"))


if __name__ == "__main__":
    main(int(sys.argv[1]), bool(int(sys.argv[2])))
