"""A run's summary and progress bars, for the terminal."""

import shutil
import sys
import textwrap
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from farout.reports.brief import HEADINGS, Brief
from farout.reports.words import clipped, visible

_MOST_COLUMNS, _MOST_LINES = 12, 6


def summary(folder: Path, reworded: Callable[[str], str] = str) -> str:
    """Summarise the run in `folder`. Each sentence is `reworded` before it is wrapped."""
    brief = Brief.read(folder)
    # A log or a pipe gets whole sentences, so that they can be searched.
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize

    def wrapped(text: str, first: str = "", rest: str = "") -> str:
        return textwrap.fill(
            visible(reworded(text)),
            width,
            initial_indent=first,
            subsequent_indent=rest,
            break_on_hyphens=False,
        )

    blocks = [f"{brief.manifest['table']}: {brief.manifest['status']}\n{wrapped(brief.headline)}"]
    if rows := brief.totals(_MOST_COLUMNS):
        blocks.append(f"{_aligned([HEADINGS, *rows], width)}\n  {brief.omitted(_MOST_COLUMNS)}".rstrip())
    if topics := [*brief.alerts(), *brief.topics(_MOST_LINES)]:
        lines = [[topic.title, *(wrapped(line, "  ", "    ") for line in topic.lines)] for topic in topics]
        blocks.append("\n".join(line for topic in lines for line in topic))
    return "\n\n".join([*blocks, f"Report: {visible(str(folder / 'report.html'))}\n"])


@contextmanager
def progress_bars() -> Iterator[Callable[[str, str, int, int], None] | None]:
    """Yield a callback for `Options.progress` that draws on stderr, or None if that is not a terminal."""
    stream = getattr(sys.stderr, "unescaped", sys.stderr)  # the bars need their control characters
    if not stream.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False), BarColumn()
    # Redirecting stdout would send a piped --json to the terminal.
    bars = Progress(
        *columns, TimeElapsedColumn(), console=Console(file=stream), transient=True, redirect_stdout=False
    )
    starting, tasks, lock = bars.add_task("starting", total=None), dict[str, TaskID](), threading.Lock()

    def show(table: str, step: str, done: int, pieces: int) -> None:
        with lock:
            if table not in tasks:
                tasks[table] = bars.add_task("") if tasks else starting
        # A step may make several passes, so a bar never quite fills: a full one would stop its clock.
        bars.update(tasks[table], description=f"{table}: {step:8}", completed=done, total=pieces + 0.01)

    with bars:
        yield show


def _aligned(rows: Sequence[Sequence[str]], room: int) -> str:
    """Align the table of totals. The Method column is left out if the terminal is too narrow."""
    columns = [[clipped(visible(text), 32) for text in column] for column in zip(*rows, strict=True)]
    widths = [max(map(_width, column)) for column in columns]
    shown = [index for index in range(len(columns)) if index != 1 or sum(widths) + 2 * len(widths) <= room]

    def padded(index: int, row: int) -> str:
        text = columns[index][row]
        gap = " " * (widths[index] - _width(text))
        return f"  {text}{gap}" if index < 2 else f"  {gap}{text}"

    return "\n".join("".join(padded(index, row) for index in shown) for row in range(len(rows)))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
