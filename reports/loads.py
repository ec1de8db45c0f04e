"""A table's loads over time and their incidents, for the report, the index and the review app."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from farout.reports.content import Entry, Json, Listing
from farout.reports.listings import figure
from farout.reports.words import chart_label, clipped, count, spoken, visible

_LOADS, _CHARTS, _INCIDENTS = 400, 9, 100


@dataclass(frozen=True)
class LoadHistory:
    charts: list[Json] = field(default_factory=list)
    """What loads.js draws: the rows of each load, and then the medians of the measures."""
    caption: str = ""
    incidents: Listing | None = None


def load_history(loads: Sequence[Json], incidents: Sequence[Json]) -> LoadHistory:
    """Lay out the rows of loads.parquet and of incidents.parquet."""
    levels = {row["load"]: row["level"] for row in loads}
    shown = list(levels)[-_LOADS:]
    listed = _listing(incidents, list(levels)) if incidents else None
    if len(shown) < 2:
        return LoadHistory(incidents=listed)
    notes = {incident["load"]: visible(clipped(incident["message"], 300)) for incident in reversed(incidents)}
    common = {
        "labels": [chart_label(load_name(load)) for load in shown],
        "levels": [levels[load] for load in shown],
        "notes": [notes.get(load) for load in shown],
    }
    by_column: dict[str | None, dict[str, Json]] = {}
    for row in loads:
        by_column.setdefault(row["column"], {})[row["load"]] = row
    concerned = {incident["column"] for incident in incidents if incident["level"] == "error"}
    columns = sorted(by_column, key=lambda column: (column is not None, column not in concerned))
    charts = [
        common
        | {"name": "rows" if column is None else f"median of {chart_label(column)}"}
        | {
            part: [by_column[column].get(load, {}).get(part) for load in shown]
            for part in ("observed", "lower", "upper")
        }
        for column in columns[:_CHARTS]
    ]
    which = (
        f"The last {len(shown):,} of {len(levels):,} loads"
        if len(levels) > len(shown)
        else count(len(shown), "load")
    )
    omitted = f" Not shown: {count(len(columns) - _CHARTS, 'more column')}." if len(columns) > _CHARTS else ""
    return LoadHistory(charts, f"{which}, oldest first.{omitted}", listed)


def load_name(label: str) -> str:
    """Return a load's label, or its time in UTC if the load is a whole run."""
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)-[0-9a-f]+$", r"\1-\2-\3 \4:\5:\6", label)


def _listing(incidents: Sequence[Json], loads: list[str]) -> Listing:
    """List the errors and then the warnings, each with the newest load first."""
    position = {load: at for at, load in enumerate(loads)}
    ranked = sorted(incidents, key=lambda each: (each["level"], -position.get(each["load"], len(loads))))
    rows = [
        [
            Entry(clipped(load_name(incident["load"] or ""), 40), "whole"),
            Entry(incident["level"], "extreme" if incident["level"] == "error" else "outlier"),
            Entry(spoken(incident["kind"]), "whole"),
            Entry(clipped(incident["column"] or "", 40)),
            figure(f"{incident['rows']:,}", incident["rows"]),
            Entry(clipped(incident["message"], 600), "prose"),
        ]
        for incident in ranked[:_INCIDENTS]
    ]
    caption = "An error has the signature of a fault. A warning is unusual, and probably real."
    if len(ranked) > len(rows):
        caption += f" These are the first {len(rows)} of {len(ranked):,}: incidents.parquet has all."
    headings = [
        ("Load", ""),
        ("Level", ""),
        ("Kind", ""),
        ("Column", ""),
        ("Rows", "n"),
        ("What happened", "prose"),
    ]
    return Listing(caption, headings, rows)
