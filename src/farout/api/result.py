from __future__ import annotations

import html
import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from farout.analysis.sensitivity import sensitivity
from farout.api.frames import is_pandas, like, to_pandas
from farout.engine.outputs import Outputs
from farout.pipeline.manifest import manifest
from farout.pipeline.report import render
from farout.pipeline.run import Outcome, Run
from farout.plain import plain

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """What `farout.clean` found. The frames have the columns of the run folder's files of the same name."""

    def __init__(self, run: Run, outcome: Outcome, data: Any) -> None:
        self._run = run
        self._frame = data.copy(deep=False) if is_pandas(data) else None
        self._outputs = Outputs(outcome.path) if outcome.path else run.outputs
        self.status = outcome.status
        """`passed`, or `blocked` if a gate failed."""
        self.path = outcome.path
        """The run folder, where `output` was given."""
        self.rows, self.flags = outcome.rows, outcome.flags
        self.regression: list[dict[str, Any]] = plain(run.regression)

    def arrow(self, name: str) -> pa.Table:
        """`flagged`, `treated`, `changes`, `quarantine` or `fences` as an Arrow table, in exact types."""
        return self._outputs.read(name)

    @cached_property
    def treated(self) -> pd.DataFrame:
        """The cleaned table. It keeps a pandas frame's index and dtypes."""
        if self._frame is None:
            return to_pandas(self.arrow("treated"))
        changed = {name for name, counts in self._run.applied.columns.items() if counts["changed"]}
        return like(self._frame, self.arrow("treated"), self.arrow("quarantine")["_row"], changed)

    @cached_property
    def flagged(self) -> pd.DataFrame:
        return to_pandas(self.arrow("flagged"))

    @cached_property
    def changes(self) -> pd.DataFrame:
        return to_pandas(self.arrow("changes"))

    @cached_property
    def quarantine(self) -> pd.DataFrame:
        return to_pandas(self.arrow("quarantine"))

    @cached_property
    def fences(self) -> pd.DataFrame:
        return to_pandas(self.arrow("fences"))

    @property
    def profile(self) -> dict[str, Any]:
        """Descriptive statistics per column: with the outliers, without them, and treated."""
        return self._run.profile

    @cached_property
    def sensitivity(self) -> dict[str, Any]:
        """How the findings move under other fences and treatments."""
        found: dict[str, Any] = plain(sensitivity(self._run))
        return found

    @cached_property
    def manifest(self) -> dict[str, Any]:
        found: dict[str, Any] = (
            json.loads((self.path / "manifest.json").read_bytes())
            if self.path
            else plain(manifest(self._run))
        )
        return found

    @cached_property
    def report(self) -> str:
        """The report, as one HTML page."""
        return (self.path / "report.html").read_text(encoding="utf-8") if self.path else render(self._run)

    def _repr_html_(self) -> str:
        page, style = html.escape(self.report), "width:100%;height:800px;border:0"
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="{style}"></iframe>'

    def __repr__(self) -> str:
        return f"<farout.Result {self.status}: rows {self.rows}, flags {self.flags}>"
