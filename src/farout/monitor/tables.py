"""A run's findings, and the tables `incidents.parquet` and `loads.parquet`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from farout.engine.outputs import Outputs
from farout.monitor.absent_loads import absent_loads
from farout.monitor.incident import Incident
from farout.monitor.judging import Judged
from farout.monitor.loads import Split
from farout.monitor.summary import Stat
from farout.schemas import outputs
from farout.schemas.manifest import IncidentRow
from farout.store.partitions import in_order


@dataclass(frozen=True)
class Finding:
    """An incident, with its load and what this run does about it."""

    incident: Incident
    load: str
    period: datetime | None = None
    held: bool = False
    new: bool = True
    """No earlier run has reported it."""
    whole_run: bool = False
    """It concerns all of the run's rows, and `load` is a run's id."""

    @property
    def text(self) -> str:
        return self.incident.message if self.whole_run else f"Load {self.load}: {self.incident.message}"

    @property
    def row(self) -> IncidentRow:
        own = self.incident
        return {
            "period": self.period.isoformat() if self.period else None,
            "kind": own.kind,
            "level": own.level,
            "column": own.column,
            "group": own.group,
            "rows": own.rows,
            "observed": own.observed,
            "expected": own.expected,
            "message": own.message,
            "load": self.load,
            "held": self.held,
        }


def timeline(judged: Sequence[Judged], known: Sequence[Judged]) -> list[Judged]:
    """The latest version of each load, in order."""
    latest = {each.label: each for each in (*known, *judged)}
    return [latest[label] for label in in_order(latest)]


def of_loads(judged: Sequence[Judged], known: Sequence[Judged], split: Split) -> list[Finding]:
    """The findings in a run's loads and in the gaps before them, in order."""
    before = {each.label: each for each in known}
    gaps = absent_loads(timeline(judged, known), split)
    findings = []
    for each in judged:
        earlier = before.get(each.label)
        if gap := gaps.get(each.label):
            findings.append(Finding(gap[1], gap[0].label, gap[0].start, new=earlier is None))
        for incident in each.incidents:
            is_new = not (earlier and any(map(incident.is_like, earlier.incidents)))
            held = each.held and incident.level == "error"
            findings.append(
                Finding(incident, each.label, each.summary.load.start, held, is_new, not split.column)
            )
    return findings


def by_urgency(findings: Sequence[Finding]) -> list[Finding]:
    """Those that hold a load, then other errors, then warnings; the newest load's first."""
    position = {each.load: at for at, each in enumerate(findings)}
    return sorted(findings, key=lambda each: (not each.held, each.incident.level, -position[each.load]))


def write(target: Outputs, findings: Sequence[Finding], loads: Sequence[Judged]) -> None:
    incidents = [{**each.row, "period": each.period} for each in findings]
    for name, schema, rows in (
        ("incidents", outputs.INCIDENTS, incidents),
        ("loads", outputs.LOADS, list(_load_rows(loads))),
    ):
        with target.writer(name, schema) as write_table:
            columns = [pa.array([row[f.name] for row in rows], f.type, from_pandas=True) for f in schema]
            write_table(pa.table(columns, schema=schema))


def _load_rows(loads: Sequence[Judged]) -> Iterator[dict[str, Any]]:
    """For each load, its row count and each measure's median, with the range that was expected."""
    for each in loads:
        summary, level = each.summary, each.incidents[0].level if each.incidents else None
        medians = dict(zip(summary.measures, summary.stats[:, Stat.MEDIAN].tolist(), strict=True))
        for column, observed in ({"": summary.rows} | medians).items():
            expected, lower, upper = each.ranges.get(column, (None, None, None))
            row = {"load": each.label, "period": summary.load.start, "column": column or None, "level": level}
            yield row | {"observed": observed, "expected": expected, "lower": lower, "upper": upper}
