"""The text of `farout runs` and `farout show`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farout.reports.words import clipped, count, listing, when

_MARKS = ("published", "pinned", "pruned")


def runs(data: dict[str, Any]) -> Iterator[str]:
    table = [["Run", "Table", "Status", "Rows", "Removed", "Outliers", "Extremes", "Notes"]]
    for run in data["runs"]:
        counts = (
            [run["rows"]["source"], run["rows"]["quarantined"], *run["flags"].values()] if run["rows"] else []
        )
        numbers = [f"{n:,}" for n in counts] or [""] * 4
        table.append([run["run_id"], run["table"], run["status"], *numbers, clipped("; ".join(_notes(run)))])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "  ".join(f"{text:{'>' if 3 <= i < 7 else '<'}{widths[i]}}" for i, text in enumerate(row))
    if more := data["total"] - len(data["runs"]):
        yield f"... and {count(more, 'older run')}; --limit shows more."
    yield f"Record head: {data['head']}" if data["head"] else "This folder has no record."


def show(run: dict[str, Any]) -> Iterator[str]:
    facts = {
        "Run": f"{run['run_id']} of {run['table']}: {run['status']}",
        "Started": f"{when(run['started'])} by {run['by']['user']} on {run['by']['host']} ({run['trigger']})",
        "Flow run": run["flow_run_id"],
        "Source": run["fingerprint"],
        "Version": f"farout {run['version']}",
        "Notes": "; ".join(_notes(run)),
        "Entry": run["hash"] or "not in a record",
    }
    yield from (f"{name + ':':10}{fact}" for name, fact in facts.items() if fact)
    for event in run["events"]:
        yield f"{'Then:':10}{event['kind']}, {when(event['time'])} by {event['by']['user']}"
    if run["path"]:
        from farout.reports.text.terminal import summary

        yield ""
        yield from summary(Path(run["path"])).splitlines()


def _notes(run: dict[str, Any]) -> Iterator[str]:
    yield from (mark for mark in _MARKS if run[mark])
    if run["partitions"]:
        yield listing(run["partitions"], 1)
    if run["failed_gates"]:
        yield f"failed {listing(run['failed_gates'])}"
    if run["same_as"]:
        yield f"as {run['same_as']}"
    if run["error"]:
        yield run["error"]
