"""The report of one run."""

from __future__ import annotations

import json
from typing import Any

from farout.reports.brief import HEADINGS, Brief
from farout.reports.content import Content, Json
from farout.reports.document import page
from farout.reports.sections import listings
from farout.reports.sections.columns import VERSIONS, section
from farout.reports.sections.loads import load_history
from farout.reports.sections.models import comparisons
from farout.reports.sections.sensitivity import sensitivity_tables
from farout.reports.words import chart_label, clipped, listing, percent, when

MAX_BYTES = 3_000_000
_OPEN_COLUMNS, _LEADING_COLUMNS = 6, 10
_MOST_LINES, _MOST_CHECKS, _MOST_FIELDS = 8, 100, 300
_LONGEST_CONFIG = 20_000


def report_page(content: Content) -> str:
    """Return the report's HTML. If it would be over `MAX_BYTES`, fewer columns get charts."""
    charted = len(content.boxes)
    while len((text := _page(content, charted)).encode()) > MAX_BYTES and charted > 1:
        charted = charted * 2 // 3
    return text


def _page(content: Content, charted: int) -> str:
    manifest, brief = content.manifest, Brief(content.manifest, content.regression, content.sensitivity)
    opened = brief.ranked(min(_OPEN_COLUMNS, charted))
    return page(
        "report.html",
        ["distributions.js", "relations.js", "loads.js"] if charted else [],
        content=content,
        manifest=manifest,
        brief=brief,
        alerts=brief.alerts(stored=content.stored),
        topics=brief.topics(_MOST_LINES),
        headings=HEADINGS,
        totals=brief.totals(_LEADING_COLUMNS),
        tabled=max(charted, _LEADING_COLUMNS),
        all_totals=charted > _LEADING_COLUMNS and brief.totals(charted),
        sections=[section(content, name) for name in dict.fromkeys([*opened, *brief.ranked(charted)])],
        opened=opened,
        versions=["", *VERSIONS.values()],
        history=load_history(content.loads),
        models=comparisons(content),
        sensitivity=sensitivity_tables(content.sensitivity),
        clouds=[_cloud(plot) for plot in content.clouds],
        checks=[
            (clipped(check, 200), f"{rows:,}", percent(rows / manifest["rows"]["source"]))
            for check, rows in list(manifest["contract_failures"].items())[:_MOST_CHECKS]
        ],
        flags=listings.worst_flags(content, brief),
        impact=listings.impact_totals(content),
        unassessed=listings.not_assessed(content, brief),
        provenance=_provenance(manifest),
        config=clipped(
            json.dumps(_without_empty(manifest["config"]), indent=2, ensure_ascii=False), _LONGEST_CONFIG
        ),
    )


def _cloud(plot: Json) -> Json:
    labels = {axis: chart_label(plot[axis]) for axis in ("x_label", "y_label")}
    return plot | labels | {"columns": listing([clipped(name, 30) for name in plot["columns"]])}


def _without_empty(config: Any) -> Any:
    """Return a config without its empty keys."""
    if isinstance(config, dict):
        return {key: _without_empty(value) for key, value in config.items() if value not in (None, [], {})}
    return [_without_empty(item) for item in config] if isinstance(config, list) else config


def _provenance(manifest: Json) -> dict[str, str]:
    source = manifest["source"]
    fields = [f"{clipped(f['name'], 40)} ({clipped(f['type'], 40)})" for f in source["schema"]]
    facts = {
        "Run": manifest["run_id"],
        "Started": when(manifest["started"]),
        "Started by": "{}: {user} on {host}".format(clipped(manifest["trigger"], 300), **manifest["by"]),
        "Prefect flow run": manifest["flow_run_id"],
        "Source": clipped(_inline(_location(manifest["config"]["source"])), 1000),
        **_reading(source["read"]),
        "Fingerprint": source["fingerprint"],
        "Columns": listing(fields, _MOST_FIELDS),
        "Versions": ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
        "Seconds by step": ", ".join(
            f"{step} {seconds:.2f}" for step, seconds in manifest["timings"].items()
        ),
    }
    return {name: text for name, text in facts.items() if text}


def _reading(read: Json) -> dict[str, str]:
    """Describe how the source was read. Its columns' types have a line of their own."""
    skipped = {"Skipped above": "skipped_above", "Skipped below": "skipped_below"}
    rest = {key: value for key, value in read.items() if key not in ("types", "columns", *skipped.values())}
    facts = {"Read as": _inline(_without_empty(rest))}
    facts |= {title: " | ".join(read.get(key, ())) for title, key in skipped.items()}
    return {title: clipped(text, 1000) for title, text in facts.items()}


def _location(source: Json) -> Json:
    return {key: source[key] for key in ("path", "url", "table", "query") if source.get(key)}


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_inline(item)}" for key, item in value.items())
    return listing([_inline(item) for item in value]) if isinstance(value, list) else str(value)
