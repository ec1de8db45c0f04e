"""What the benchmarks share: timing a whole process, and printing a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

SCRIPTS = (sys.executable, Path(__file__).parent / "speed" / "scripts.py")
SHARED = Path(os.environ.get("FAROUT_SHARED", Path(__file__).parents[2] / "shared"))
FAROUT = (sys.executable, "-m", "farout")


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float
    output: str


def measure(*command: object) -> Measured:
    """Run a command to its end, which must be a success."""
    os.sync()  # or it would pay for writing out its predecessor's files
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} exited with {process.returncode}:\n{err.read()}")
        return Measured(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, out.read())


def middle(runs: Sequence[Measured]) -> Measured:
    """The median times, and the highest peak."""
    seconds, cpu_seconds, peaks, outputs = zip(*runs, strict=True)
    return Measured(median(seconds), median(cpu_seconds), max(peaks), outputs[-1])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
