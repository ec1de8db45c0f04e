"""One Prefect task for each step of a run. Each calls its step, and logs what that found.

A task's arguments and result stay in this process: Prefect stores only states, logs and which task fed which.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.utilities.annotations import opaque

from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext
from farout.errors import TransientError
from farout.pipeline.order import Steps
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.compare import Compared
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.gate import Gated
from farout.pipeline.steps.monitor import Monitored
from farout.pipeline.steps.report import Reported
from farout.pipeline.steps.validate import Validated
from farout.reports.words import count
from farout.secrets import without_secrets
from farout.tasks import live

P = ParamSpec("P")
R = TypeVar("R")
RETRY_SECONDS = [1.0, 3.0, 9.0]
_PLAIN = Steps()


def _step_task(*, retried: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function a Prefect task that stores no result, and whose errors hold no secret.

    Only a task that talks to another system is `retried`, and only after a `TransientError`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def guarded(*arguments: P.args, **keys: P.kwargs) -> R:
            live.note_task()
            try:
                return function(*arguments, **keys)
            except Exception as error:
                safe = without_secrets(error)
            raise safe

        return task(
            task_run_name=function.__name__ + " {run.job.name}",
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS) if retried else 0,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_is_transient,
        )(guarded)

    return decorate


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


def _log(message: str) -> None:
    """Log counts and names only, never a value from the table."""
    get_run_logger().info(message)


@_step_task(retried=True)
def extract(run: RunContext) -> Extracted | Outcome:
    extracted = _PLAIN.extract(run)
    if isinstance(extracted, Outcome):
        _log(f"Nothing has changed since run {extracted.run_id}.")
    else:
        scope = extracted.scope
        within = f" in {count(len(scope.due), 'partition')}" if scope.partitions else ""
        _log(f"Read {count(scope.source.rows, 'row')}; {scope.snapshot.rows:,}{within} to clean.")
    return extracted


@_step_task()
def validate(run: RunContext, extracted: Extracted) -> Validated:
    validated = _PLAIN.validate(run, extracted)
    data = validated.data
    valid = int(data.group_sizes.sum())
    invalid = data.snapshot.rows - valid
    _log(f"{count(valid, 'valid row')} in {count(len(data.groups), 'group')}; {invalid:,} invalid.")
    return validated


@_step_task()
def fit(run: RunContext, extracted: Extracted, validated: Validated) -> Fitted:
    fitted = _PLAIN.fit(run, extracted, validated)
    methods = [f"{d.method.name} on {count(len(d.columns), 'column')}" for d in validated.plan.detectors]
    baseline = f" {fitted.drift['description']}" if fitted.drift else ""
    _log(f"Fitted {', '.join(methods) or 'no method'}.{baseline}")
    return fitted


@_step_task()
def apply(run: RunContext, validated: Validated, fitted: Fitted) -> Cleaned:
    cleaned = _PLAIN.apply(run, validated, fitted)
    changed = sum(sum(column["changed"].values()) for column in cleaned.columns.values())
    _log(
        f"Flagged {cleaned.flags['extreme']:,} extreme and {count(cleaned.flags['outlier'], 'outlier')}, "
        f"changed {count(changed, 'cell')} and quarantined {count(cleaned.rows['quarantined'], 'row')}."
    )
    return cleaned


@_step_task()
def monitor(run: RunContext, validated: Validated, cleaned: Cleaned) -> Monitored:
    monitored = _PLAIN.monitor(run, validated, cleaned)
    if found := monitored.summary:
        news = f"{count(found['errors'], 'error')} and {count(found['warnings'], 'warning')}"
        _log(f"Judged {count(found['loads'], 'load')}: {news}.")
    else:
        _log("No load to judge.")
    return monitored


@_step_task()
def compare(run: RunContext, validated: Validated, cleaned: Cleaned) -> Compared:
    compared = _PLAIN.compare(run, validated, cleaned)
    regressions = count(len(compared.regressions.entries), "regression")
    _log(f"Profiled {count(len(cleaned.columns), 'column')} and compared {regressions}.")
    return compared


@_step_task()
def gate(
    run: RunContext, extracted: Extracted, cleaned: Cleaned, compared: Compared, monitored: Monitored
) -> Gated:
    gated = _PLAIN.gate(run, extracted, cleaned, compared, monitored)
    failed = ", ".join(dict.fromkeys(each["name"] for each in gated.gates if not each["passed"]))
    _log(f"Checked {count(len(gated.gates), 'gate')}. " + (f"Failed: {failed}." if failed else "All passed."))
    return gated


@_step_task()
def report(
    run: RunContext,
    extracted: Extracted,
    validated: Validated,
    fitted: Fitted,
    compared: Compared,
    monitored: Monitored,
    gated: Gated,
) -> Reported:
    reported = _PLAIN.report(run, extracted, validated, fitted, compared, monitored, gated)
    _log(f"Wrote the report, with {count(len(reported.manifest['notices']), 'notice')}.")
    return reported


@_step_task()
def commit(
    run: RunContext, extracted: Extracted, validated: Validated, fitted: Fitted, reported: Reported
) -> Outcome:
    committed = _PLAIN.commit(run, extracted, validated, fitted, reported)
    _log(f"Committed {committed.url or committed.path} as {committed.status}.")
    return committed


@_step_task(retried=True)
def publish(run: RunContext, committed: Outcome) -> Outcome:
    outcome = _PLAIN.publish(run, committed)
    _log(f"Published to {outcome.published}." if outcome.published else "Nothing to publish.")
    return outcome


def _opaque(step: Callable[..., R]) -> Callable[..., R]:
    """Wrap a task so that Prefect links each argument to the task that gave it, without searching inside."""
    return lambda *arguments: step(*map(opaque, arguments))


TASKS = Steps(
    extract=_opaque(extract),
    validate=_opaque(validate),
    fit=_opaque(fit),
    apply=_opaque(apply),
    monitor=_opaque(monitor),
    compare=_opaque(compare),
    gate=_opaque(gate),
    report=_opaque(report),
    commit=_opaque(commit),
    publish=_opaque(publish),
)
