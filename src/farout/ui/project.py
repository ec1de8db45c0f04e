"""The config behind an output folder. Without one, the app can neither run a table nor approve a load."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from farout.schemas.config import Job


@dataclass(frozen=True)
class Project:
    config: Path
    output: Path
    direct: bool = False
    """Whether to run tables without Prefect."""

    def request(self, table: str) -> dict[str, Any]:
        """Return the keys of a `RunRequest` for one table. The config is read afresh, as a command would."""
        from farout.pipeline.request import RunRequest

        keys: dict[str, Any] = {"config": str(self.config), "tables": [table]}
        # With an `output`, a run would not go to the server of the config's `farout serve`.
        return (
            keys
            if RunRequest(**keys).jobs()[0].output == self.output
            else keys | {"output": str(self.output)}
        )

    def job(self, table: str) -> Job:
        from farout.pipeline.request import RunRequest

        return RunRequest(**self.request(table)).jobs()[0]
