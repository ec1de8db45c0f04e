from __future__ import annotations

import html
import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from farout.api.frames import is_pandas, like, to_pandas
from farout.engine.outputs import Outputs
from farout.pipeline.order import Finished
from farout.pipeline.steps.report import render
from farout.plain import plain

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """What `farout.clean` found. The frames have the columns of the run folder's files of the same name."""

    def __init__(self, finished: Finished, outputs: Outputs, data: Any) -> None:
        assert finished.compared and finished.reported  # `clean` forces its run
        outcome, self._compared, self._manifest = (
            finished.outcome,
            finished.compared,
            finished.reported.manifest,
        )
        self._frame = data.copy(deep=False) if is_pandas(data) else None
        self._outputs = Outputs(outcome.path) if outcome.path else outputs
        self.status = outcome.status
        """`passed`, or `blocked` if a gate failed."""
        self.path = outcome.path
        """The run folder, where `output` was given."""
        self.rows, self.flags = outcome.rows, outcome.flags
        self.regression: list[dict[str, Any]] = plain(self._compared.regressions.entries)

    def arrow(self, name: str) -> pa.Table:
        """`flagged`, `treated`, `changes`, `quarantine`, `fences` or `incidents` as an Arrow table."""
        return self._outputs.read(name)

    @cached_property
    def treated(self) -> pd.DataFrame:
        """The cleaned table. It keeps a pandas frame's index and dtypes."""
        if self._frame is None:
            return to_pandas(self.arrow("treated"))
        changed = {name for name, counts in self._manifest["columns"].items() if counts["changed"]}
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

    @cached_property
    def incidents(self) -> pd.DataFrame:
        """The findings about whole loads."""
        return to_pandas(self.arrow("incidents"))

    @property
    def profile(self) -> dict[str, Any]:
        """Descriptive statistics per column: with the outliers, without them, and treated."""
        return self._compared.profile

    @cached_property
    def sensitivity(self) -> dict[str, Any]:
        """How the findings move under other fences and treatments."""
        found: dict[str, Any] = plain(self._compared.sensitivity.summary)
        return found

    @cached_property
    def manifest(self) -> dict[str, Any]:
        found: dict[str, Any] = (
            json.loads((self.path / "manifest.json").read_bytes()) if self.path else plain(self._manifest)
        )
        return found

    @cached_property
    def report(self) -> str:
        """The report, as one HTML page."""
        if self.path:
            return (self.path / "report.html").read_text(encoding="utf-8")
        return render(self._manifest, self._compared, self._outputs)

    def _repr_html_(self) -> str:
        page, style = html.escape(self.report), "width:100%;height:800px;border:0"
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="{style}"></iframe>'

    def __repr__(self) -> str:
        return f"<farout.Result {self.status}: rows {self.rows}, flags {self.flags}>"
