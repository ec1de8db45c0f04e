"""The report's tables of cells, and of `impact` by group."""

from __future__ import annotations

import math
from collections.abc import Sequence

from farout.reports.brief import Brief
from farout.reports.content import Cell, Content, Entry, FlaggedCell, Listing
from farout.reports.reasons import outcome, probable_value, reason
from farout.reports.row_text import shown_columns
from farout.reports.words import cell, change, clipped, count, number, total

_CONTEXT_BYTES, _LESS_PER_COLUMN = 400_000, 1500
"""The budget for the flags' other columns, which shrinks to make room for each column's charts."""


def worst_flags(content: Content, brief: Brief) -> Listing:
    places, rows = _places(content, [listed.cell for listed in content.flags])
    for row, listed in zip(rows, content.flags, strict=True):
        flag = listed.flag
        row += [
            figure(
                probable_value(flag), flag["expected"] if flag["suggestion"] is None else flag["suggestion"]
            ),
            Entry(flag["level"], flag["level"]),
            figure(number(flag["score"], 3), flag["score"]),
            Entry(_extent(listed) + reason(flag, content.manifest), "prose"),
            Entry(outcome(listed.treatment, listed.new), "whole"),
        ]
    order = "by impact" if content.manifest["impact"] else "taken from each column in turn"
    every, where = brief.cells("flags"), "`farout ui`" if content.stored else "`result.flagged`"
    shown = sum(listed.cells for listed in content.flags)
    cut_short = every > shown
    return Listing(
        f"The worst {shown:,} of {every:,} flags, {order}." if cut_short else "Every flag, the worst first.",
        [*places, ("Likely value", "n"), ("Level", ""), ("Score", "n"), ("Reason", "prose"), ("Outcome", "")],
        rows,
        _contexts(content.flags, _CONTEXT_BYTES - _LESS_PER_COLUMN * len(content.boxes)),
        {"groups": content.flags_by_group, "advice": f"Only the worst are on this page: {where} has all."}
        if cut_short
        else None,
    )


def _extent(listed: FlaggedCell) -> str:
    return f"The first of a run of {listed.cells:,} cells. " if listed.cells > 1 else ""


def _contexts(flags: Sequence[FlaggedCell], budget: int) -> list[dict[str, str]]:
    """Return the rest of each flag's row, shortened. Once the budget is spent, the lesser flags get none."""
    contexts, size = [], 0
    for listed in flags:
        shown = {
            name: "NULL" if text is None else clipped(text, 40) for name, text in listed.other_columns.items()
        }
        size += sum(35 + len(f"{clipped(name, 24)}{text}".encode()) for name, text in shown.items())
        contexts.append(shown if size <= budget else {})
    return contexts


def not_assessed(content: Content, brief: Brief) -> Listing:
    places, rows = _places(content, [listed.cell for listed in content.unassessed])
    for row, listed in zip(rows, content.unassessed, strict=True):
        row.append(Entry(clipped(listed.reason, 200), "prose"))
    every = brief.cells("not_assessed")
    order = "by impact" if content.manifest["impact"] else "of each column"
    caption = f"{count(every, 'cell')} could not be judged, which is not the same as passing."
    largest = f" These are the largest {order}." if every > len(rows) else ""
    return Listing(caption + largest, [*places, ("Reason", "prose")], rows)


def impact_totals(content: Content) -> list[list[str]]:
    if not (whole := content.manifest["impact"]):
        return []
    lines = [(line.label, line.before, line.flagged, line.after) for line in content.impact]
    lines = lines if content.manifest["group_by"] else []
    lines.append(("Total", whole["before"], sum(line.flagged for line in content.impact), whole["after"]))
    # Beside large totals, a few small ones with decimals would break the column's alignment.
    written = number if abs(whole["before"] or 0) >= 1e5 else total
    return [[label, *map(written, sums), change(sums[0], sums[2])] for label, *sums in lines]


def _places(content: Content, cells: Sequence[Cell]) -> tuple[list[tuple[str, str]], list[list[Entry]]]:
    """Return the headings and the entries that say which cell is meant, and what it holds."""
    manifest = content.manifest
    names = {"key": shown_columns(manifest["key"], manifest), "group": manifest["group_by"]}
    if set(names["group"]) <= set(names["key"]):
        names["group"] = []
    names["time"] = [manifest["config"]["order_by"]] if any(each.time for each in cells) else []
    labelled = {part: clipped(" / ".join(columns), 30) for part, columns in names.items() if columns}
    headings = [("Row", "n"), *((text, "") for text in labelled.values()), ("Column", ""), ("Value", "n")]
    rows = []
    for each in cells:
        texts = [*(getattr(each, part) for part in labelled), clipped(each.column, 40)]
        row = [figure(str(each.row), each.row), *(Entry(text, "whole" * (len(text) < 16)) for text in texts)]
        row.append(figure(cell(each.value), each.value))
        rows.append([*row, figure(total(each.impact), each.impact)] if manifest["impact"] else row)
    return [*headings, ("Impact", "n")] if manifest["impact"] else headings, rows


def figure(text: str, value: float | None) -> Entry:
    """Return an entry that sorts by `value`, written as JavaScript reads it. An unknown one sorts first."""
    known = value is not None and not math.isnan(value)
    return Entry(text, "n", repr(value).replace("inf", "Infinity") if known else "-Infinity")
