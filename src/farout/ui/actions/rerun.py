"""Run a table again in a process of its own, and follow its progress.

As a script, this is that process. It prints one JSON object a line: its progress, and then its outcome.
"""

from __future__ import annotations

import json
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from farout.errors import FaroutError
from farout.secrets import scrub
from farout.ui.project import Project

_ENDINGS = {
    "passed": "The run passed.",
    "skipped": "Nothing has changed since the last run.",
    "blocked": "The run is blocked: a load is held.",
}


@dataclass(frozen=True)
class Progress:
    running: bool = False
    step: str = ""
    share: float = 0.0
    passed: bool = False
    message: str = "No run was started from this app."


class Reruns:
    """The runs that the app has started, at most one at a time for each table."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._progress: dict[str, Progress] = {}
        self._lock = threading.Lock()

    def progress(self, table: str) -> Progress:
        return self._progress.get(table, Progress())

    def start(self, table: str, reviewer: str) -> Progress:
        """Start a run, unless this table has one going."""
        with self._lock:
            if not self.progress(table).running:
                self._progress[table] = Progress(running=True, step="starting")
                threading.Thread(target=self._follow, args=(table, reviewer), daemon=True).start()
        return self.progress(table)

    def _follow(self, table: str, reviewer: str) -> None:
        arguments = json.dumps({**asdict(self.project), "table": table, "reviewer": reviewer}, default=str)
        last = Progress(message="The run's process died, perhaps for lack of memory. Try `farout run`.")
        try:
            command = [sys.executable, "-P", "-m", __name__, arguments]
            with subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
            ) as process:
                for line in process.stdout or ():
                    if (progress := Progress(**json.loads(line))).running:
                        self._progress[table] = progress
                    else:
                        last = progress
        finally:
            self._progress[table] = last


def _run(config: str, output: str, table: str, reviewer: str, direct: bool) -> None:
    # Whatever else is printed, as by a contract's code, must not mix with the progress.
    channel, sys.stdout = sys.stdout, sys.stderr

    def tell(progress: Progress) -> None:
        channel.write(json.dumps(asdict(progress)) + "\n")
        channel.flush()

    from farout.flows.launch import launch
    from farout.pipeline.order import Steps
    from farout.pipeline.request import RunRequest

    steps = [step.name for step in fields(Steps)]

    def on_progress(_: str, step: str, done: int, pieces: int) -> None:
        if step in steps:
            tell(Progress(True, step, (steps.index(step) + done / max(pieces, 1)) / len(steps)))

    try:
        keys = Project(Path(config), Path(output)).request(table)
        keys["trigger"] = f"farout ui by {reviewer}"
        (outcome,) = (
            RunRequest(**keys).run_directly(on_progress) if direct else launch(keys, None, on_progress)
        )
    except FaroutError as error:
        return tell(Progress(message=scrub(str(error))))
    published = f" Published to {outcome.published}." if outcome.published else ""
    message = f"The run failed: {outcome.error}" if outcome.error else _ENDINGS[outcome.status] + published
    tell(Progress(passed=not outcome.exit_status, message=message))


if __name__ == "__main__":
    _run(**json.loads(sys.argv[1]))
