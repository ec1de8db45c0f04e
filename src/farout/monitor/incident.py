"""One finding about a whole load."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Level = Literal["error", "warning"]


@dataclass(frozen=True)
class Incident:
    kind: str
    level: Level
    """`error`: the load is probably broken. `warning`: unusual, and probably real."""
    message: str
    """What was seen against what was expected, and the likely cause."""
    rows: int
    """The rows that it concerns."""
    observed: float | None = None
    expected: float | None = None
    column: str | None = None
    group: str | None = None
    """Such as `origin=JFK`."""
    factor: float = 1.0
    """For `scale`, what the values are off by."""

    def is_like(self, earlier: Incident) -> bool:
        """Whether this is an earlier finding over again."""
        if (self.kind, self.column) != (earlier.kind, earlier.column) or earlier.group not in (
            self.group,
            None,
        ):
            return False
        if self.kind == "missing_rows":
            return self.rows >= earlier.rows / 2
        return 1 / 4 < self.factor / earlier.factor < 4


def level_of(is_error: object) -> Level:
    return "error" if is_error else "warning"
