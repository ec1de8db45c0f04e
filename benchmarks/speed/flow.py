"""What Prefect and Dask cost: `python -m benchmarks.speed.flow`."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import FAROUT, measure, print_table
from farout.engine.snapshot import PIECE_ROWS
from farout.flows import directory
from farout.flows.server.connection import connected
from farout.flows.server.environment import NO_TELEMETRY, variables
from farout.store.record import Record

EMPTY_FLOW = "from prefect import flow\nflow(lambda: None, name='empty')()"
CONFIG = "tables: {%s: {source: %s.parquet, group_by: store, method: iqr, treat: {extreme: cap}}}"
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def background(*command: object) -> Iterator[None]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(part) for part in command], **quiet) as process:
        try:
            yield
        finally:
            process.terminate()


def until(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError("a server did not start")
        time.sleep(0.05)


@contextmanager
def dask_cluster(folder: Path) -> Iterator[str]:
    """A scheduler and two single-threaded worker processes on loopback. Gives the address."""
    from distributed import Client

    dask, file = (sys.executable, "-m", "dask"), folder / "scheduler.json"
    worker = ("--scheduler-file", file, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
    with ExitStack() as stack:
        stack.enter_context(background(*dask, "scheduler", "--port", 0, "--scheduler-file", file, *LOOPBACK))
        for _ in range(2):
            stack.enter_context(background(*dask, "worker", *worker, *LOOPBACK))
        until(file.exists)
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
            address = client.scheduler.address
        yield address


def write_table(name: str, rows: int) -> str:
    random = np.random.default_rng(0)
    columns = {name: random.lognormal(3, 0.5, rows).round(2) for name in ("price", "cost", "tax", "weight")}
    table = pa.table({"store": random.integers(300, size=rows)} | columns)
    pq.write_table(table, f"{name}.parquet", row_group_size=PIECE_ROWS)
    Path(f"{name}.yaml").write_text(CONFIG % (name, name))
    return f"{name}.yaml"


def seconds(repeats: int, *commands: tuple[object, ...]) -> list[float]:
    """Each command's median, taken in turn after one round that is not counted."""
    rounds = [[measure(*command).seconds for command in commands] for _ in range(repeats + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def event_to_run(table: str) -> float:
    from prefect.events import emit_event

    from farout.tasks.announce import event_name, resource

    record = Record(Path("farout-runs"))
    before = len(record.entries(table, "run"))
    event = emit_event(event_name("requested"), resource(table))
    until(lambda: len(record.entries(table, "run")) > before)
    time.sleep(3)  # for the flow to end, and free its place
    return (
        datetime.fromisoformat(record.entries(table, "run")[-1]["started"]) - event.occurred
    ).total_seconds()


def figures(repeats: int, pieces: int) -> Iterator[tuple[str, str]]:
    empty, demo = seconds(repeats, (sys.executable, "-c", EMPTY_FLOW), (*FAROUT, "demo"))
    yield "An empty Prefect flow, default settings but no telemetry", f"{empty:.1f} s"
    yield "`farout demo`, after the first", f"{demo:.1f} s"
    small, large = write_table("small", 2 * PIECE_ROWS), write_table("large", pieces * PIECE_ROWS)
    run = (*FAROUT, "run", "--force", "--json")
    with background(*FAROUT, "serve", small, "--port", 0):
        until(lambda: directory.serving(Path(small)))
        with connected(directory.serving(Path(small))):
            direct, flow = seconds(repeats, (*run, small, "--direct"), (*run, small))
            yield "What the flow adds to `--direct`, against a running server", f"{flow - direct:.1f} s"
            yield (
                "From an event to the start of its run",
                f"{median(event_to_run('small') for _ in range(repeats)):.1f} s",
            )
            with dask_cluster(Path.cwd()) as address:
                dask = (*run, "--dask", address)
                few, many, alone = seconds(repeats, (*dask, small), (*dask, large), (*run, large))
    for label, total, base in (("On two Dask workers", many, few), ("On one machine", alone, flow)):
        each = (total - base) / (pieces - 2)
        yield f"{label}: a run of two pieces", f"{base:.1f} s"
        yield f"{label}: each further piece of {PIECE_ROWS:,} rows", f"{each * 1000:.0f} ms"
    worker_hours = 2 * (many - few) / (pieces - 2) * 1e10 / PIECE_ROWS / 3600
    yield "An estimate, if that scaled linearly: ten billion rows on Dask", f"{worker_hours:.1f} worker hours"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pieces", type=int, default=80, help="the size of the larger table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        homes = {"FAROUT_HOME": f"{folder}/farout", "PREFECT_HOME": f"{folder}/prefect"}
        patient = {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300"}  # for its first migration
        with variables(NO_TELEMETRY | patient | homes | {"PREFECT_API_URL": None}), chdir(folder):
            print_table(("", "Median"), figures(arguments.repeats, arguments.pieces))


if __name__ == "__main__":
    main()
