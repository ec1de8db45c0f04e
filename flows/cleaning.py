"""The Prefect flow that cleans the tables of a config.

Each table goes through `run_steps` in `farout.pipeline.order`, which gives the order of the steps and what
each takes and returns. Here each step is a task from `farout.tasks.steps`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prefect.client.schemas.objects import FlowRun
from prefect.runtime import flow_run
from prefect.states import Failed

from farout.context import Options
from farout.errors import FaroutError
from farout.flows.bursts import superseding_waiting_runs
from farout.flows.cluster import ClusterMapper, DaskCluster, joined
from farout.flows.concurrency import clean_concurrently
from farout.flows.server.flow import PrivateFlow
from farout.flows.server.internals import hide_tracebacks_of
from farout.pipeline.notify import notify
from farout.pipeline.outcome import Outcome
from farout.pipeline.request import RunRequest
from farout.pipeline.runner import clean_table
from farout.schemas.config import Job
from farout.store.staging import locked
from farout.tasks import live
from farout.tasks.announce import announce
from farout.tasks.steps import TASKS


class TablesNotCleaned(FaroutError):
    """A table was blocked or failed. `outcomes` covers every table, also those that passed."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        super().__init__(outcomes)
        self.outcomes = outcomes
        self.exit_status = max(outcome.exit_status for outcome in outcomes)

    def __str__(self) -> str:
        return " ".join(
            f"{outcome.table} failed: {outcome.error}"
            if outcome.error
            else f"{outcome.table} is blocked by a gate: see {outcome.url or outcome.path}."
            for outcome in self.outcomes
            if outcome.exit_status
        )


def _clean_table(job: Job, options: Options, cluster: DaskCluster | None) -> Outcome:
    mapper = ClusterMapper(cluster) if cluster else None
    outcome = clean_table(job, replace(options, mapper=mapper), mapper.checking(TASKS) if mapper else TASKS)
    announce(outcome)
    return outcome


def _clean_tables(
    config: Path = Path("farout.yaml"),
    tables: list[str] | None = None,
    force: bool = False,
    partition: str | None = None,
    source: str | None = None,
    settings: dict[str, Any] | None = None,
    output: Path | None = None,
    memory_limit: int = 0,
    dask: str | None = None,
    trigger: str | None = None,
) -> list[Outcome]:
    """Clean the tables of a config. Raises `TablesNotCleaned` when one is blocked or fails.

    Args:
        config: The config file.
        tables: Only these tables.
        force: Run even if nothing has changed.
        partition: Only this partition, or the range FROM..TO.
        source: One data file, to clean in place of a config.
        settings: The table keys for `source`, such as `group_by`.
        output: The folder for runs, in place of the config's.
        memory_limit: In bytes, for all tables together. 0 takes it from the machine.
        dask: The address of a Dask scheduler to run the pieces on.
        trigger: What started the run and why, for the record.
    """
    request = RunRequest(
        config=str(config),
        tables=tables or (),
        source=source,
        settings=settings or {},
        output=str(output) if output else None,
        force=force,
        partition=partition,
        memory_limit=memory_limit,
    )
    jobs = request.jobs()
    trigger = trigger or (f"flow run {parent}" if (parent := flow_run.parent_flow_run_id) else "manual")
    options = replace(
        request.options(), trigger=trigger, flow_run_id=flow_run.id, progress=live.progress.get()
    )
    with superseding_waiting_runs(), joined(dask) as cluster:
        outcomes = clean_concurrently(partial(_clean_table, cluster=cluster), jobs, options)
    return _final_state(outcomes)  # type: ignore[no-any-return]


def _final_state(outcomes: list[Outcome]) -> Any:
    """Return the outcomes, or a failed state that Prefect turns into an exception for the caller."""
    statuses = {outcome.status for outcome in outcomes}
    if not statuses & {"blocked", "failed"}:
        return outcomes
    error = TablesNotCleaned(outcomes)
    return Failed(name="Failed" if "failed" in statuses else "Blocked", message=str(error), data=error)


def _report_crash(flow: Any, run: FlowRun, state: Any) -> None:
    """Record and notify a run whose process was killed, say for lack of memory. Its runner calls this."""
    if run.deployment_id:
        for job in RunRequest(run.parameters["config"], run.parameters.get("tables") or ()).jobs():
            if job.table.notify and job.output:
                with locked(job.output, job.name):  # which records the run that died
                    notify(job)


hide_tracebacks_of(TablesNotCleaned)  # the flow's state says the same
clean_tables = PrivateFlow(_clean_tables, name="farout", persist_result=False, on_crashed=[_report_crash])
