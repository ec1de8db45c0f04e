"""Clean several tables at once, as far as memory and their dependence on each other allow."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from farout.context import Options
from farout.engine.threads import on_daemon_thread
from farout.engine.workspace import default_memory_limit, default_threads
from farout.flows.preload import preload
from farout.pipeline.outcome import Outcome
from farout.schemas.config import Job
from farout.schemas.sections.delivery import Publish
from farout.schemas.sections.source import Source
from farout.sources.files.selection import split_glob

_STOPPING_SECONDS = 3
_LEAST_BYTES = 1 << 30  # with less than this each, tables would lose more by spilling than they gain


def clean_concurrently(
    clean: Callable[[Job, Options], Outcome], jobs: Sequence[Job], options: Options
) -> list[Outcome]:
    """Clean the jobs concurrently, with the outcomes that cleaning them in order would give."""
    earlier = [{i for i in range(j) if must_follow(job, jobs[i])} for j, job in enumerate(jobs)]
    limit = options.memory_limit or default_memory_limit()
    unchained = sum(j - 1 not in needs for j, needs in enumerate(earlier))
    width = min(unchained, default_threads(), limit // _LEAST_BYTES)
    if width < 2:
        return [clean(job, options) for job in jobs]
    stopping = threading.Event()

    def progress(table: str, step: str, done: int, total: int) -> None:
        if stopping.is_set():  # a signal reaches only the main thread
            raise KeyboardInterrupt
        if options.progress:
            options.progress(table, step, done, total)

    share = replace(options, memory_limit=limit // width, progress=progress)
    preload(jobs)  # two threads that enter one package by different modules can see it half imported
    started: dict[int, Future[Outcome]] = {}
    try:
        while len(done := {j for j, future in started.items() if future.done()}) < len(jobs):
            ready = [j for j in range(len(jobs)) if j not in started and earlier[j] <= done]
            for j in ready[: width - len(started) + len(done)]:
                started[j] = on_daemon_thread(partial(clean, jobs[j], share))
            wait([future for j, future in started.items() if j not in done], return_when=FIRST_COMPLETED)
    finally:
        stopping.set()
        wait(started.values(), _STOPPING_SECONDS)
    return [started[j].result() for j in range(len(jobs))]


def must_follow(job: Job, earlier: Job) -> bool:
    return earlier.name in job.table.after or _disturbs(earlier, job) or _disturbs(job, earlier)


def _disturbs(writer: Job, other: Job) -> bool:
    """Whether `writer` may write where `other` reads or publishes."""
    source = place_of(other, other.table.source)
    if source and writer.output and _nested(source, writer.output / writer.name):
        return True
    if not writer.table.publish:
        return False
    target = place_of(writer, writer.table.publish)
    used = [source, *([place_of(other, other.table.publish)] if other.table.publish else [])]
    return target is None or any(place is None or _nested(place, target) for place in used)


def place_of(job: Job, setting: Source | Publish) -> Path | None:
    """Return the local file or folder of a source or target, or None if it could be anywhere."""
    location = setting.path or setting.url or ""
    if "://" in location or "${" in location:
        return None
    return (job.base / Path(split_glob(location)[0]).expanduser()).resolve()


def _nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
