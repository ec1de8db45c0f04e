"""Run the pieces of a step as Prefect tasks on a Dask cluster, over shared storage."""

from __future__ import annotations

import asyncio
import pickle
import shutil
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.parse import urlsplit

from prefect.runtime import task_run
from prefect.settings import get_current_settings

from farout.context import RunContext
from farout.errors import FaroutError, InputError
from farout.flows.concurrency import place_of
from farout.flows.server.internals import flush, without_parameters
from farout.pipeline.order import Steps
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.extract import Extracted
from farout.secrets import scrub
from farout.sources.extras import require
from farout.tasks.pieces import pieces, save, send_by_value
from farout.version import VERSION

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
# A task costs Prefect about as much as a piece costs farout, and a killed worker's task is done again whole.
_MOST_PIECES_PER_TASK = 64


@dataclass(frozen=True)
class DaskCluster:
    client: Any

    def workers(self) -> dict[str, int]:
        """Return each worker's thread count. Wait a while for the first worker, or for one to come back."""
        deadline = time.monotonic() + _NO_WORKER_SECONDS
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise FaroutError(
                    f"The Dask cluster has had no worker for {_NO_WORKER_SECONDS} s. Start one."
                )
            time.sleep(0.2)
        return dict(threads)


@contextmanager
def joined(address: str | None) -> Iterator[DaskCluster | None]:
    if address is None:
        yield None
        return
    require("prefect_dask", "dask", "--dask")
    from prefect_dask.client import PrefectDaskClient

    try:
        client = PrefectDaskClient(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            scrub(f"No Dask scheduler answers at {address}. Give its address, such as tcp://127.0.0.1:8786.")
        ) from None
    with client:
        try:
            yield DaskCluster(client)
        finally:
            # A worker keeps its connection to the first Prefect server that it met, which may soon be gone.
            with suppress(OSError):
                client.run(_flush_worker, on_error="ignore")


@dataclass
class ClusterMapper:
    """A `Workspace`'s mapper. Only paths travel through the scheduler."""

    cluster: DaskCluster
    _run: RunContext = field(init=False)

    def checking(self, steps: Steps) -> Steps:
        """Return the steps, with a check of the workers before the first."""

        def extract(run: RunContext) -> Extracted | Outcome:
            self._attach(run)
            return steps.extract(run)

        return replace(steps, extract=extract)

    def _attach(self, run: RunContext) -> None:
        """Take the run whose pieces are to come, and check that each worker is fit to work on it."""
        self._run = run
        self.cluster.workers()
        table = run.job.table
        places = filter(
            None, (place_of(run.job, setting) for setting in (table.source, table.publish) if setting)
        )
        # A target may not be there yet, and a file may be replaced at any time. Their folders last.
        folders = [next(filter(Path.is_dir, (place, *place.parents))) for place in places]
        inodes = {str(folder): folder.stat().st_ino for folder in folders}
        needs = str(run.work.scratch), inodes, VERSION, str(get_current_settings().api.url)
        for worker, problem in self.cluster.client.run(_lack, *needs, on_error="return").items():
            if isinstance(problem, ImportError):
                problem = "lacks farout. Install the same version there"
            if isinstance(problem, str):
                raise InputError(f"The Dask worker at {worker} {problem}.")

    def __call__(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if not items:
            return []
        threads = sum(self.cluster.workers().values())
        count = min(len(items), max(threads, -(-len(items) // _MOST_PIECES_PER_TASK)))
        edges = [len(items) * share // count for share in range(count + 1)]
        folder = Path(mkdtemp(prefix="pieces-", dir=self._run.work.scratch))
        send_by_value(self._run.job.table.contract, self._run.job.base)
        save(folder / "work", work)
        futures = []
        try:
            for share, (start, end) in enumerate(pairwise(edges)):
                save(folder / f"items-{share}", items[start:end])
                label = f"{task_run.name}: pieces {start + 1} to {end} of {len(items)}"
                parameters = {"folder": str(folder), "share": share, "label": label}
                with without_parameters():
                    futures.append(self.cluster.client.submit(pieces, parameters=parameters, pure=False))
            results: list[Any] = []
            for share, future in enumerate(futures):
                results += self._results(future, folder, share)
                if self._run.work.progress:
                    self._run.work.progress(len(results), len(items))
            return results
        finally:
            self.cluster.client.cancel(futures)
            shutil.rmtree(folder, ignore_errors=True)

    def _results(self, future: Any, folder: Path, share: int) -> list[Any]:
        while not future.done():
            try:
                future.exception(timeout=5)
            except TimeoutError:
                self.cluster.workers()
        if (failure := folder / f"error-{share}").exists():
            raise pickle.loads(failure.read_bytes())
        future.result()
        return list(pickle.loads((folder / f"results-{share}").read_bytes()))


def _lack(scratch: str, inodes: dict[str, int], version: str, api_url: str) -> str | None:
    if version != VERSION:
        return f"has farout {VERSION}. Install {version} there"
    if not Path(scratch).is_dir():
        return f"cannot see {scratch}. Put `output` on storage that all machines mount at the same path"
    for folder, inode in inodes.items():
        if not Path(folder).is_dir() or Path(folder).stat().st_ino != inode:
            return (
                f"does not share {folder}. Put the source and the target on storage that all machines mount"
            )
    if (api := urlsplit(api_url)).hostname in ("127.0.0.1", "localhost") and api.port:
        try:
            socket.create_connection((api.hostname, api.port), _CONNECT_SECONDS).close()
        except OSError:
            return "cannot reach this machine's Prefect server. Set PREFECT_API_URL to one that it can reach"
    return None


async def _flush_worker() -> None:
    await asyncio.to_thread(flush)
