"""`method: auto`. Its parts are imported on first use, so that a config loads quickly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from farout.methods.base import Fit, FitData, Method

if TYPE_CHECKING:
    from farout.methods.batch import Batch
    from farout.methods.flags import Scored

_REACH = 400
"""Rows on each side: two weekly cycles of hourly values, and both ends of most runs."""


class Auto(Method):
    """Flags a cell when an error explains it better than chance does, given its group, row and series."""

    name: Literal["auto"] = "auto"
    label: ClassVar[str] = "Likely mistakes"
    explains: ClassVar[bool] = True
    fit_version: ClassVar[int] = 3

    def reach(self) -> int:
        return _REACH

    def also_reads(self, fit: Fit) -> list[str]:
        return list(fit.facts["reads"])

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        from farout.methods.auto.fitting import fit

        model, fences = fit(data, columns)
        return model.as_fit(fences)

    def with_neighbours(self, fit: Fit, data: FitData, columns: Sequence[str]) -> Fit:
        from farout.methods.auto.fitting import with_series
        from farout.methods.auto.model import Model

        return with_series(Model.from_fit(fit), data).as_fit(fit.fences)

    def score(self, fit: Fit, batch: Batch) -> Scored:
        from farout.methods.auto.scoring import score

        return score(fit, batch)
