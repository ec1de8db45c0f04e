"""The report's tables of cells, and of `impact` by group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict

from farout.plain import plain
from farout.reports.brief import Brief
from farout.reports.content import Cell, Content, Entry, Listing
from farout.reports.reasons import outcome, probable_value, reason
from farout.reports.words import cell, change, clipped, count, number, total


def worst_flags(content: Content, brief: Brief) -> Listing:
    places, rows = _places(content, content.flags)
    for row, flag in zip(rows, content.flags, strict=True):
        level = "extreme" if flag.extreme else "outlier"
        row += [(level, level, ""), figure(number(flag.score, 3), flag.score)]
        stored = plain(asdict(flag)) | {"value": flag.value, "expected": None}
        suggestion = probable_value(stored) and f" It may stand for {probable_value(stored)}."
        row += [(reason(stored, content.manifest) + suggestion, "prose", "")]
        row += [(outcome(flag.treatment, flag.new), "whole", "")]
    order = "by impact" if content.manifest["impact"] else "taken from each column in turn"
    every = brief.cells("flags")
    caption = f"The worst {len(rows):,} of {every:,} flags, {order}. All are in flagged.parquet."
    return Listing(
        caption if every > len(rows) else "Every flag, the worst first.",
        [*places, ("Level", ""), ("Score", "n"), ("Reason", "prose"), ("Outcome", "")],
        rows,
    )


def not_assessed(content: Content, brief: Brief) -> Listing:
    places, rows = _places(content, content.unassessed)
    for row, own in zip(rows, content.unassessed, strict=True):
        row.append((clipped(own.reason, 200), "prose", ""))
    every, order = (
        brief.cells("not_assessed"),
        "by impact" if content.manifest["impact"] else "of each column",
    )
    caption = f"{count(every, 'cell')} could not be judged, which is not the same as passing."
    largest = f" These are the largest {order}." if every > len(rows) else ""
    return Listing(caption + largest, [*places, ("Reason", "prose")], rows)


def impact_totals(content: Content) -> list[list[str]]:
    if not (whole := content.manifest["impact"]):
        return []
    lines = [(own.label, own.before, own.flagged, own.after) for own in content.impact]
    lines = lines if content.manifest["group_by"] else []
    lines.append(("Total", whole["before"], sum(own.flagged for own in content.impact), whole["after"]))
    # Beside large totals, a few small ones with decimals would break the column's alignment.
    written = number if abs(whole["before"] or 0) >= 1e5 else total
    return [[label, *map(written, sums), change(sums[0], sums[2])] for label, *sums in lines]


def _places(content: Content, cells: Sequence[Cell]) -> tuple[list[tuple[str, str]], list[list[Entry]]]:
    """The headings and entries that say which cell is meant, and what it holds."""
    manifest = content.manifest
    key, group = (clipped(" / ".join(names), 30) for names in (manifest["key"], manifest["group_by"]))
    headings = [("Row", "n"), (key, ""), (group, ""), ("Column", ""), ("Value", "n")]
    headings.append(("Impact" if manifest["impact"] else "", "n"))
    rows = [
        [
            figure(str(own.row), own.row),
            *(
                (text, "whole" if len(text) < 16 else "", "")
                for text in (own.key, own.group, clipped(own.column, 40))
            ),
            figure(cell(own.value), own.value),
            figure(total(own.impact), own.impact),
        ]
        for own in cells
    ]
    used = [index for index, (name, _) in enumerate(headings) if name]
    return [headings[index] for index in used], [[row[index] for index in used] for row in rows]


def figure(text: str, value: float | None) -> Entry:
    """The number is written as JavaScript reads it. An unknown one sorts below all others."""
    return (
        text,
        "n",
        "-Infinity" if value is None or math.isnan(value) else repr(value).replace("inf", "Infinity"),
    )
