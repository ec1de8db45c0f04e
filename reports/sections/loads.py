"""A table's loads over time and their incidents, for the report, the index and the review app."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farout.plain import plain
from farout.reports.content import Entry, Json, Listing
from farout.reports.sections.listings import figure
from farout.reports.words import chart_label, clipped, count, spoken, visible

_LOADS, _CHARTS, _INCIDENTS = 400, 9, 100


@dataclass(frozen=True)
class LoadHistory:
    charts: list[Json] = field(default_factory=list)
    """What loads.js draws: the rows of each load, and then the medians of the measures."""
    caption: str = ""
    incidents: Listing | None = None


def load_history(tables: tuple[pa.Table, pa.Table] | None) -> LoadHistory:
    """Lay out the contents of loads.parquet and incidents.parquet, if there are any."""
    if tables is None:
        return LoadHistory()
    loads, incidents = tables
    row_counts, found = (
        loads.filter(pc.field("column").is_null()),
        incidents.drop_columns("period").to_pylist(),
    )
    labels = row_counts["load"].to_pylist()
    listed = _listing(found, labels) if found else None
    if len(shown := labels[-_LOADS:]) < 2:
        return LoadHistory(incidents=listed)
    notes = {incident["load"]: visible(clipped(incident["message"], 300)) for incident in reversed(found)}
    common = {
        "labels": [chart_label(_load_name(load)) for load in shown],
        "levels": row_counts["level"][-_LOADS:].to_pylist(),
        "notes": [notes.get(load) for load in shown],
    }
    concerned = {incident["column"] for incident in found if incident["level"] == "error"}
    measures = sorted(
        pc.unique(loads["column"].drop_null()).to_pylist(), key=lambda name: name not in concerned
    )
    charts = [common | _series("rows", row_counts, shown)]
    for name in measures[: _CHARTS - 1]:
        charts.append(
            common
            | _series(f"median of {chart_label(name)}", loads.filter(pc.field("column") == name), shown)
        )
    caption = (
        f"The last {len(shown):,} of {len(labels):,} loads."
        if len(labels) > _LOADS
        else f"{len(shown)} loads."
    )
    if (omitted := len(measures) + 1 - len(charts)) > 0:
        caption += f" Not shown: {count(omitted, 'more column')}."
    return LoadHistory(charts, caption, listed)


def _series(name: str, rows: pa.Table, loads: list[str]) -> Json:
    """Return one chart's values for each of `loads`. A load from before the column was measured has none."""
    rows = rows.take(pc.index_in(pa.array(loads), rows["load"].combine_chunks()))
    return {"name": name} | {part: plain(rows[part].to_pylist()) for part in ("observed", "lower", "upper")}


def _load_name(label: str) -> str:
    """Return a load's label, or its time in UTC if the load is a whole run."""
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)-[0-9a-f]+$", r"\1-\2-\3 \4:\5:\6", label)


def _listing(incidents: Sequence[Json], loads: list[str]) -> Listing:
    """List the errors and then the warnings, each with the newest load first."""
    position = {load: at for at, load in enumerate(loads)}
    ranked = sorted(incidents, key=lambda each: (each["level"], -position.get(each["load"], len(loads))))
    rows = [
        [
            Entry(clipped(_load_name(incident["load"] or ""), 40), "whole"),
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
