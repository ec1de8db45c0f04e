"""Judge each load by the loads before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext, step
from farout.engine.dataset import Dataset
from farout.errors import InputError, NoSuchColumnError
from farout.monitor import storage, tables
from farout.monitor.incident import Incident
from farout.monitor.judging import Judged, judge_ended, judge_loads
from farout.monitor.loads import Split
from farout.monitor.storage import Memory
from farout.monitor.summarising import summarise_loads
from farout.monitor.summary import Summary
from farout.monitor.table_changes import schema_changes, shrinkage
from farout.monitor.tables import Finding
from farout.pipeline.steps.loads import Loads
from farout.pipeline.steps.validate import Validated
from farout.reports.words import count
from farout.schemas.manifest import Gate, MonitorSummary
from farout.schemas.sections.monitor import Monitor
from farout.schemas.table import Table
from farout.store.history import read_manifest
from farout.store.ledger import Ledger, read_ledger
from farout.store.partitions import in_order

_LISTED, _NOTICES = 20, 3
_SHAPING = ("query", "types", "header", "sheet")
"""Keys of `source`. One who changes them means to change the columns."""


@dataclass(frozen=True)
class Monitored:
    summary: MonitorSummary | None = None
    """None if no load was judged."""
    gates: list[Gate] = field(default_factory=list)
    """A failed gate for each load to hold."""
    notices: list[str] = field(default_factory=list)
    """The first of the new findings that no gate tells of."""


@step
def monitor(run: RunContext, validated: Validated, cleaned: Cleaned) -> Monitored:
    """Write `incidents` and `loads`, store the loads' summaries, and say which loads to hold."""
    settings, loads, data, plan = run.job.table.monitor, validated.loads, cleaned.data, cleaned.plan
    if not (settings and loads):
        tables.write(run.outputs, [], [])
        return Monitored()
    holding = _is_holding(run.job.table)
    split, memory, measures = loads.layout.split, loads.memory, tuple(plan.measures)
    known = memory.loads if memory.split == split else []
    # Under other settings old loads have new findings, which is no reason to hold them now.
    first = not known or (known[-1].summary.measures, memory.group_by) != (measures, plan.group_by)
    known = [replace(each, summary=each.summary.with_measures(measures)) for each in known]
    fresh = _recognised(summarise_loads(data, loads.layout, plan, loads.samples), known, split)
    ended = judge_ended(known, fresh, split, run.started)
    # Earlier runs have reported the others, since a partition's summary stays as its own run stored it.
    just_ended = [each for each in ended if each.label == in_order({own.label for own in known})[-1]]
    before, known = known, [*known, *ended]
    judged = judge_loads(fresh, known, split, run.run_id, holding=holding, first=first)
    if run.stage:
        storage.save(run.stage.folder, Memory(storage.to_keep(judged, known, split), split, plan.group_by))
    findings = tables.of_loads([*just_ended, *judged], before, split)
    for incident in _of_table(run, settings, data, loads, known, holding):
        findings.append(
            Finding(incident, run.run_id, held=holding and incident.level == "error", whole_run=True)
        )
    tables.write(run.outputs, findings, tables.timeline(judged, known))

    news = tables.by_urgency([each for each in findings if each.new or each.held])
    summary: MonitorSummary = {
        "by": split.description,
        "loads": len(judged),
        "errors": sum(each.incident.level == "error" for each in news),
        "warnings": sum(each.incident.level == "warning" for each in news),
        "incidents": [each.row for each in news[:_LISTED]],
    }
    return Monitored(summary, _gates(findings, split), _notices([each for each in news if not each.held]))


@contextmanager
def explaining_lost_columns(run: RunContext) -> Iterator[None]:
    """Where a setting names a column that the source used to have, report a change of schema and no typo."""
    try:
        yield
    except NoSuchColumnError as error:
        before = _last_accepted(run, read_ledger(run.record, run.job.name)) if run.record else None
        if not before or all(column["name"] != error.column for column in before["source"]["schema"]):
            raise
        contract = run.job.table.contract
        where = contract if error.setting == "contract" and isinstance(contract, str) else "the config"
        then = ", run again, and approve the change" if _is_holding(run.job.table) else ""
        raise InputError(
            f"The source's columns have changed, and nothing was cleaned or published. {error} "
            f"Restore it in the source, or else rename or remove it in {where}{then}."
        ) from None


def _is_holding(table: Table) -> bool:
    return bool(table.monitor and (table.publish if table.monitor.hold is None else table.monitor.hold))


def _last_accepted(run: RunContext, ledger: Ledger) -> dict[str, Any] | None:
    """Return the manifest of the table's last accepted run, if its folder is there."""
    accepted = max((version.run_id for version in ledger.accepted.values()), default=None)
    if run.record and accepted and (folder := run.record.output / run.job.name / accepted).is_dir():
        return read_manifest(folder)
    return None


def _recognised(fresh: list[Summary], known: Sequence[Judged], split: Split) -> list[Summary]:
    """Allow for a first load that an earlier run has seen."""
    if not known or split.partitioned:
        return fresh
    oldest = fresh[0]
    if split.column is None:  # the same rows again are the same load
        return [replace(oldest, load=known[-1].summary.load)] if oldest.digest == known[-1].digest else fresh
    # A source that holds the last few days cuts into its oldest one. That day was judged when it was whole.
    whole = {each.label: each for each in known}.get(oldest.load.label)
    is_cut = len(fresh) > 1 and whole and not whole.held and whole.summary.rows > oldest.rows
    return fresh[1:] if is_cut else fresh


def _of_table(
    run: RunContext, settings: Monitor, data: Dataset, loads: Loads, known: Sequence[Judged], holding: bool
) -> list[Incident]:
    """Compare the table with its last accepted run, which may be from before loads were summarised."""
    if (before := _last_accepted(run, loads.ledger)) is None:
        return []
    rows = data.snapshot.rows
    found = list(schema_changes(before, data.snapshot.schema, settings.schema_changes, rows))
    source = run.job.table.source.model_dump(mode="json")
    if any(before["config"]["source"].get(key) != source[key] for key in _SHAPING):
        found = [replace(each, level="warning") for each in found]
    # A source that was one load is judged as a load, which allows for its weekdays.
    was_one_load = known and before.get("monitor") and before["monitor"]["loads"] <= 2
    # New days in place of the old are a feed, unless they would replace a published table.
    is_feed = known and not holding and loads.layout.loads[0].label > known[-1].label
    if not (loads.layout.split.partitioned or before["scope"]["partitions"] or was_one_load or is_feed):
        found += shrinkage(before, rows)
    return found


def _gates(findings: Sequence[Finding], split: Split) -> list[Gate]:
    by_load: dict[str, list[Finding]] = {}
    for each in findings:
        if each.held:
            by_load.setdefault(each.load, []).append(each)
    gates = []
    for label, (first, *others) in by_load.items():
        more = f" See incidents.parquet for {count(len(others), 'more error')}." if others else ""
        gate: Gate = {"name": "incident", "passed": False, "message": first.text + more, "limit": 0}
        gate["value"] = len(others) + 1
        if split.partitioned and not first.whole_run:
            gate["partition"] = split.partition_of(label)
            if gate["partition"] == label:
                gate["message"] = first.incident.message + more
        gates.append(gate)
    return gates


def _notices(news: Sequence[Finding]) -> list[str]:
    notices = [f"{each.incident.level.capitalize()}: {each.text}" for each in news[:_NOTICES]]
    if len(news) > _NOTICES:
        notices.append(
            f"See incidents.parquet for {count(len(news) - _NOTICES, 'more finding')} about loads."
        )
    return notices
