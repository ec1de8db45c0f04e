"""What the queue's page shows: a page of findings, and one of them in full."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.reports.content import Json
from farout.reports.reasons import reason
from farout.reports.row_text import row_texts, shown_columns
from farout.reports.words import NOTHING, cell, clipped, count, distinct, listing, number, spoken, total
from farout.stats.arrays import Ints
from farout.store.partitions import in_order
from farout.ui.pages.neighbours import comparisons, describe_rows
from farout.ui.pages.paging import PAGE_SIZE, Page
from farout.ui.pages.row_history import history_url
from farout.ui.queue import MENUS, Filter
from farout.ui.table import Table


def queue_page(table: Table, wanted: Filter, page_number: int, finding_id: str) -> Json:
    """The page that has the finding `finding_id`, if that still matches, and else the page `page_number`."""
    queue, query = table.queue, wanted.given()
    findings = queue.findings(queue.matching(wanted) & table.undecided)
    shown = queue.find(finding_id)
    if shown is not None and shown in findings:
        page = Page(int(np.searchsorted(findings, shown)) // PAGE_SIZE + 1, len(findings), query)
    else:
        page = Page.nearest(page_number, len(findings), query)
        shown = findings[page.first - 1] if len(findings) else None
    return {
        "filter": wanted.model_dump(),
        "filtered": bool(query),
        "menus": list(_menus(table, wanted)),
        "page": page,
        "digest": queue.digest(findings),
        "items": [_item(table, finding, query) for finding in findings[page.items]],
        "finding": None if shown is None else finding_detail(table, table.awaiting(shown)),
    }


def finding_detail(table: Table, positions: Ints) -> Json:
    """The finding whose undecided flags are at `positions`, with its whole row."""
    queue, flag = table.queue, _first_flag(table, positions)
    folder, name = table.folder(flag["run_id"]), queue.finding_id(queue.finding[positions[0]])
    derived = list(folder.derived)
    columns = shown_columns([*folder.schema.names, *derived], table.manifest)
    row = np.array([flag["row"]])
    source = row_texts(folder.source(row, columns))[0]
    alike = _alike(flag)
    can_correct = flag["column"] not in derived
    suggestion = "Use suggestions" if flag["cells"] > 1 else f"Use {cell(flag['suggestion'])}"
    return {
        "id": name,
        "flag": flag,
        "source": source,
        "also_flagged": folder["flagged"].about(row, ["column"])[0].to_pylist(),
        "place": _place(table, flag, named=True),
        "reason": reason(flag, table.manifest),
        "cautions": list(_cautions(table, flag)),
        "figures": list(_figures(table, flag, positions)),
        "suggestion": suggestion if can_correct and flag["suggestion"] is not None else "",
        "can_correct": can_correct and flag["cells"] == 1,
        "history": history_url(table, source),
        "report": table.report_url(flag["run_id"]),
        "alike": len(queue.findings(queue.matching(alike) & table.undecided)),
        "alike_url": f"{table.url}/queue?{urlencode(alike.given())}",
        "neighbours": f"{table.url}/findings/{name}/neighbours",
        "comparisons": [
            (by, describe_rows({column: source[column] for column in shared}))
            for by, shared in comparisons(table, folder).items()
        ],
    }


def _first_flag(table: Table, positions: Ints) -> Json:
    level = "extreme" if table.queue.extreme[positions].any() else "outlier"
    return table.queue.records(positions[:1])[0] | {"cells": len(positions), "level": level}


def _item(table: Table, finding: int, query: dict[str, str]) -> Json:
    flag, name = _first_flag(table, table.awaiting(finding)), table.queue.finding_id(finding)
    if flag["cells"] > 1:
        hint = f"{spoken(flag['cause'])}, {count(flag['cells'], 'cell')}"
    elif flag["suggestion"] is not None:
        hint = f"\N{RIGHTWARDS ARROW} {cell(flag['suggestion'])}"
    else:
        hint = "" if flag["expected"] is None else f"expected {number(flag['expected'])}"
    url = f"{table.url}/queue?{urlencode(query | {'finding': name})}"
    return {"id": name, "url": url, "flag": flag, "place": _place(table, flag, named=False), "hint": hint}


def _menus(table: Table, wanted: Filter) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    for name in MENUS:
        chosen, values = getattr(wanted, name), table.queue.choices[name]
        if chosen or len(values) > 1:
            written = spoken if name == "cause" else str
            yield name, f"Any {name}", [(v, written(v)) for v in in_order({*values, chosen} - {""})]


def _place(table: Table, flag: Json, *, named: bool) -> str:
    """Where a flag is. `named` adds the names of the key's and the group's columns."""
    manifest = table.manifest
    titles = {"key": shown_columns(manifest["key"], manifest), "group": manifest["group_by"]}
    in_key = set(titles["group"]) <= set(titles["key"])
    parts = [
        (f"{clipped(' / '.join(titles.get(part, [part])), 40)} " if named else "") + clipped(flag[part], 60)
        for part in ("key", "group", "partition")
        if flag[part] and not (part == "group" and in_key)
    ]
    row = [f"row {flag['row']:,}"] if named or not flag["key"] else []
    return " · ".join([*parts, *row])


def _alike(flag: Json) -> Filter:
    """Flags are alike if they share a named fault in one column, or else a column, a level and a group."""
    if flag["cause"] in ("unknown", "natural"):
        return Filter(**{name: flag[name] for name in ("column", "cause", "level", "group")})
    return Filter(column=flag["column"], cause=flag["cause"])


def _cautions(table: Table, flag: Json) -> Iterator[str]:
    if pc.sum(pc.equal(table.queue.flags["cell"], pa.scalar(flag["cell"], pa.uint64()))).as_py() > 1:
        same = f"the same {listing(key)}" if (key := table.manifest["key"]) else "the same values"
        yield (
            f"Several rows have {same}, so a run cannot tell which one a decision is about, and will not "
            "apply it. Set `key` to columns that tell the rows apart."
        )


def _figures(table: Table, flag: Json, positions: Ints) -> Iterator[tuple[str, str, str]]:
    """The tiles under the evidence: each has a title, a figure and a note."""
    if flag["cells"] > 1:
        rows = table.queue.row[positions]
        yield "Cells", f"{flag['cells']:,}", f"from row {rows[0]:,} to {rows[-1]:,}"
    first = " in the first" if flag["cells"] > 1 else ""
    bounds = [bound for bound in (flag["lower"], flag["upper"]) if bound is not None]
    span = (
        " to ".join(distinct(bound, flag["value"], *bounds) for bound in bounds) if len(bounds) == 2 else ""
    )
    yield f"Expected{first}", number(flag["expected"]), span or f"by {flag['method']}"
    suggested = flag["suggestion"] is not None
    yield (
        f"Suggested{first}",
        cell(flag["suggestion"]),
        spoken(flag["cause"]) if suggested else "no likely value",
    )
    yield f"Treated{first}", *_treated(table, flag)
    if flag["impact"] is not None:
        impact = pc.sum(table.queue.flags["impact"].take(positions)).as_py()
        yield "Impact", total(impact), clipped(table.manifest["config"]["impact"], 40)


def _treated(table: Table, flag: Json) -> tuple[str, str]:
    """What the run made of the cell, and how."""
    folder, rows = table.folder(flag["run_id"]), np.array([flag["row"]])
    if len(folder["quarantine"].about(rows, ["_row"])):
        return NOTHING, "the row was dropped"
    for change in folder["changes"].about(rows, ["column", "new", "treatment"]).to_pylist():
        if change["column"] == flag["column"]:
            return "NULL" if change["new"] is None else cell(
                float(change["new"])
            ), f"by {change['treatment']}"
    return cell(flag["value"]), "kept as read"
