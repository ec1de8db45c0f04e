"""What the command line, the flow and its tasks share within one process."""

from collections import deque
from contextvars import ContextVar
from uuid import UUID

from prefect.runtime import task_run

from farout.context import StepProgress

progress: ContextVar[StepProgress | None] = ContextVar("progress", default=None)
"""The command line's progress display, which cannot be a parameter of the flow."""
latest_tasks: deque[UUID] = deque(maxlen=50)
"""The task runs that a server must have recorded before it is stopped."""


def note_task() -> None:
    if task_run.id:
        latest_tasks.append(UUID(task_run.id))
