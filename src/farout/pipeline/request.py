"""What to run, as plain values that a command line or a flow's parameters can hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from farout.context import Options, StepProgress
from farout.locations import output_folder
from farout.pipeline.outcome import Outcome
from farout.schemas.config import Config, Job, table_name
from farout.schemas.documents import Document
from farout.schemas.loading import load_config, parse


@dataclass(frozen=True)
class RunRequest:
    config: str = "farout.yaml"
    tables: Sequence[str] = ()
    source: str | None = None
    """One data file, to clean with `settings` in place of a config."""
    settings: dict[str, Any] = field(default_factory=dict)
    output: str | None = None
    force: bool = False
    partition: str | None = None
    memory_limit: int = 0
    trigger: str = Options.trigger

    def jobs(self) -> list[Job]:
        if self.source is None:
            config, base = load_config(Path(self.config)), Path(self.config).parent
        else:
            tables = {table_name(self.source): {"source": self.source} | self.settings}
            config, base = parse(Config, Document({"tables": tables}, "the options")), Path.cwd()
        jobs = config.jobs(base, self.tables)
        return (
            [replace(job, output=output_folder(self.output, Path.cwd())) for job in jobs]
            if self.output
            else jobs
        )

    def options(self) -> Options:
        return Options(
            force=self.force, partition=self.partition, memory_limit=self.memory_limit, trigger=self.trigger
        )

    def run_directly(self, progress: StepProgress | None = None) -> list[Outcome]:
        from farout.pipeline.runner import clean_table

        return [clean_table(job, replace(self.options(), progress=progress)) for job in self.jobs()]
