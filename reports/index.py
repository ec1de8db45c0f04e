"""The index page: each table's loads and runs, and the drift of its fences."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import quote

from farout.reports.content import Json
from farout.reports.document import page
from farout.reports.sections.loads import load_history
from farout.reports.words import chart_label, clipped, listing, when

_MOST_CHARTS = 12


def render_index(tables: Sequence[Json]) -> str:
    """Return the index page. Each table has its name, its `total` of runs, its newest `runs`, and `loads`."""
    histories: list[Json] = [
        table
        | {"runs": run_rows(table["runs"], "./"), "loads": load_history(table["loads"])}
        | _drift(table["runs"])
        for table in tables
        if table["runs"]
    ]
    charted = any(table["drift"] or table["loads"].charts for table in histories)
    return page("index.html", ["drift.js", "loads.js"] if charted else [], tables=histories)


def run_rows(runs: Sequence[Json], output_url: str) -> list[Json]:
    """Return the rows of a list of runs. `output_url` is the output folder's address."""
    return [run | _described(run, output_url) for run in runs]


def _described(run: Json, output_url: str) -> Json:
    notes = [
        clipped(run["error"] or "", 300),
        run["failed_gates"] and f"failed {listing(run['failed_gates'])}",
        run["partitions"] and f"partitions: {listing(run['partitions'], 2)}",
        *(state for state in ("published", "pinned", "pruned") if run[state]),
    ]
    rows, flags, user = run["rows"] or {}, run["flags"] or {}, (run["by"] or {}).get("user")
    return {
        "incidents": {level: n for level, n in (run["incidents"] or {}).items() if n},
        "notes": "; ".join(filter(None, notes)),
        "link": run["path"]
        and not run.get("trimmed")
        and output_url + quote(f"{run['table']}/{run['run_id']}/report.html"),
        "counts": [rows.get("source"), rows.get("quarantined"), flags.get("extreme"), flags.get("outlier")],
        "starter": clipped(", ".join(filter(None, [run["trigger"], user]))),
    }


def _drift(runs: Sequence[Json]) -> Json:
    """Return a chart for each column whose fences have moved, those that moved most first."""
    charts: dict[str, list[Json]] = {}
    for run in reversed(runs):
        about = {"started": when(run["started"]), "status": run["status"]}
        for column, (lower, upper) in (run["fences"] or {}).items():
            if lower is not None or upper is not None:
                charts.setdefault(column, []).append(about | {"lower": lower, "upper": upper})
    movement = {name: _movement(fences) for name, fences in charts.items()}
    columns = sorted(filter(movement.get, charts), key=lambda name: -movement[name])
    drift = [{"name": chart_label(name), "runs": charts[name]} for name in columns[:_MOST_CHARTS]]
    return {"drift": drift, "steadier": len(columns) - len(drift)}


def _movement(runs: Sequence[Json]) -> float:
    """Return how far a fence has ranged, as a share of the range of both."""
    sides = [[run[side] for run in runs if run[side] is not None] for side in ("lower", "upper")]
    both = sides[0] + sides[1]
    return float(max(max(side) - min(side) for side in sides if side) / (max(both) - min(both) or 1))
