"""Describe each measure and fit each model: with the flagged rows, without them, and treated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

from farout.analysis.models import Regressions, not_fitted, regress
from farout.analysis.profile import Profile, profile
from farout.analysis.sensitivity import Sensitivity, sensitivity
from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext, step
from farout.pipeline.steps.validate import Validated


@dataclass(frozen=True)
class Compared:
    """The regressions, profile and sensitivity. Without a folder, the last two are computed on demand."""

    cleaned: Cleaned
    regressions: Regressions
    ready_profile: Profile | None = None

    @cached_property
    def profile(self) -> Profile:
        return profile(self.cleaned) if self.ready_profile is None else self.ready_profile

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return sensitivity(self.cleaned, self.profile, self.regressions)


@step
def compare(run: RunContext, validated: Validated, cleaned: Cleaned) -> Compared:
    """Measure what the flagged rows and their treatment do to the statistics and the models."""
    if not cleaned.rows["source"]:
        compared = Compared(cleaned, not_fitted(run.job.table.models))
    elif run.folder and 8 * cleaned.rows["source"] < run.work.worker_bytes:  # the profile's sort leaves room
        both = run.work.together(partial(regress, cleaned, validated.models), partial(profile, cleaned))
        compared = Compared(cleaned, *both)
    else:
        compared = Compared(cleaned, regress(cleaned, validated.models))
    if run.folder:
        run.write_json("regression.json", compared.regressions.entries)
        run.write_json("profile.json", compared.profile)
        run.write_json("sensitivity.json", compared.sensitivity.summary)
    return compared
