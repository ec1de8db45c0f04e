"""The order of the steps. The Prefect flow, `--direct` and `farout.clean` all run `run_steps`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.apply import apply
from farout.pipeline.steps.commit import commit
from farout.pipeline.steps.compare import Compared, compare
from farout.pipeline.steps.extract import Extracted, extract
from farout.pipeline.steps.fit import Fitted, fit
from farout.pipeline.steps.gate import Gated, gate
from farout.pipeline.steps.monitor import Monitored, monitor
from farout.pipeline.steps.publish import publish
from farout.pipeline.steps.report import Reported, report
from farout.pipeline.steps.validate import Validated, validate


@dataclass(frozen=True)
class Steps:
    """The function to call for each step. The flow puts its Prefect tasks in their place."""

    extract: Callable[[RunContext], Extracted | Outcome] = extract
    validate: Callable[[RunContext, Extracted], Validated] = validate
    fit: Callable[[RunContext, Extracted, Validated], Fitted] = fit
    apply: Callable[[RunContext, Validated, Fitted], Cleaned] = apply
    monitor: Callable[[RunContext, Validated, Cleaned], Monitored] = monitor
    compare: Callable[[RunContext, Validated, Cleaned], Compared] = compare
    gate: Callable[[RunContext, Extracted, Cleaned, Compared, Monitored], Gated] = gate
    report: Callable[[RunContext, Extracted, Validated, Fitted, Compared, Monitored, Gated], Reported] = (
        report
    )
    commit: Callable[[RunContext, Extracted, Validated, Fitted, Reported], Outcome] = commit
    publish: Callable[[RunContext, Outcome], Outcome] = publish


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    compared: Compared | None = None
    """None if the run was skipped. So is `reported`."""
    reported: Reported | None = None


def run_steps(run: RunContext, steps: Steps) -> Finished:
    extracted = steps.extract(run)
    if isinstance(extracted, Outcome):  # nothing has changed since the last run
        return Finished(extracted)
    validated = steps.validate(run, extracted)
    fitted = steps.fit(run, extracted, validated)
    cleaned = steps.apply(run, validated, fitted)
    monitored = steps.monitor(run, validated, cleaned)
    compared = steps.compare(run, validated, cleaned)
    gated = steps.gate(run, extracted, cleaned, compared, monitored)
    reported = steps.report(run, extracted, validated, fitted, compared, monitored, gated)
    committed = steps.commit(run, extracted, validated, fitted, reported)
    return Finished(steps.publish(run, committed), compared, reported)
