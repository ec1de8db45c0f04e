"""Describe each measure and fit each model: with the flagged rows, without them, and treated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from farout.analysis.models import Regressions, not_fitted, regress
from farout.analysis.profile import Profile, profile
from farout.analysis.sensitivity import Sensitivity, plan_sample, sensitivity
from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext, step
from farout.engine.scans import scan
from farout.pipeline.steps.validate import Validated


@dataclass(frozen=True)
class Compared:
    """The regressions, profile and sensitivity. Without a folder, the last two are computed on demand."""

    cleaned: Cleaned
    regressions: Regressions
    ready: tuple[Profile, Sensitivity] | None = None

    @cached_property
    def profile(self) -> Profile:
        return self.ready[0] if self.ready else profile(self.cleaned)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        if self.ready:
            return self.ready[1]
        if sampler := plan_sample(self.cleaned, self.profile, self.regressions.models):
            scan(self.cleaned.data, [sampler])
        return sensitivity(self.cleaned, self.profile, self.regressions, sampler)


@step
def compare(run: RunContext, validated: Validated, cleaned: Cleaned) -> Compared:
    """Measure what the flagged rows and their treatment do to the statistics and the models."""
    if not cleaned.rows["source"]:
        compared = Compared(cleaned, not_fitted(run.job.table.models))
    elif run.folder:
        described = profile(cleaned)
        sampler = plan_sample(cleaned, described, validated.models)
        regressions = regress(cleaned, validated.models, [sampler] if sampler else [])
        ready = described, sensitivity(cleaned, described, regressions, sampler)
        compared = Compared(cleaned, regressions, ready)
    else:
        compared = Compared(cleaned, regress(cleaned, validated.models))
    if run.folder:
        run.write_json("regression.json", compared.regressions.entries)
        run.write_json("profile.json", compared.profile)
        run.write_json("sensitivity.json", compared.sensitivity.summary)
    return compared
