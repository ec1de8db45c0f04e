"""The text of `farout explain`, `diff` and `review`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from farout.reports.words import cell, clipped, count, label, listing, number, spoken, when

_DECISIONS = {"accept": "accepted as real", "wrong": "confirmed as wrong", "correct": "corrected to"}
_OUTCOMES = {"later": " It came after this run.", "lapsed": " It has lapsed: it was about {value}."}


def explanation(row: dict[str, Any]) -> Iterator[str]:
    yield f"Row {row['row']:,} of {row['table']}, run {row['run_id']}"
    yield from (f"{part.title()}: {_named(row[part])}" for part in ("key", "group") if row[part])
    if row["baseline"]:
        yield row["baseline"]
    if removed := row["quarantined"]:
        yield f"Quarantined: {removed['reason']}" + (
            f" (its text: {removed['raw']})" if removed["raw"] else ""
        )
    for entry in row["cells"]:
        yield ""
        yield f"{entry['column']} = {_value(entry['value'])}: {_finding(entry)}"
        yield from (f"  {line}" for line in _details(entry, row))


def _finding(entry: dict[str, Any]) -> str:
    if flag := entry["flag"]:
        score = "" if flag["score"] is None else f", score {number(flag['score'])}"
        return f"{flag['level']} by {flag['method']}{score}"
    return f"not assessed: {entry['not_assessed']}" if entry["not_assessed"] else "not flagged"


def _details(entry: dict[str, Any], row: dict[str, Any]) -> Iterator[str]:
    if flag := entry["flag"]:
        if flag.get("evidence"):
            yield flag["evidence"]
        if flag.get("finding") is not None:
            yield f"It shares its fault with a run of cells that starts in row {flag['finding']:,}"
        if flag["lower"] is not None or flag["upper"] is not None:
            yield f"Expected for this row: {number(flag['expected'], 6)}, within {_span(flag)}"
        corrected = entry["change"] and entry["change"]["treatment"] == "correction"
        likely = (
            ""
            if flag["suggestion"] is None or corrected
            else f"; the value was likely {cell(flag['suggestion'])}"
        )
        yield f"Likely cause: {spoken(flag['cause'])}{likely}"
    for fences in entry["fences"]:
        if not fences["not_assessed"] and (fences["lower"] is not None or fences["upper"] is not None):
            outer = (
                "" if _span(fences) == _span(fences, "extreme_") else f", outer {_span(fences, 'extreme_')}"
            )
            basis = f"{fences['method']}, {count(fences['n'], 'value')}"
            yield f"The group's fences ({basis}): {_span(fences)}{outer}"
    if change := entry["change"]:
        yield f"Treatment: {change['treatment']} ({change['reason']}), to {_value(change['new'])}"
    elif flag and row["quarantined"]:
        yield "Treatment: the row was dropped"
    elif flag:
        corrected = any(r["outcome"] == "applied" and r["correction"] is not None for r in entry["reviews"])
        chosen = "correction" if corrected else entry["policy"][flag["level"]]
        yield "Treatment: keep" if chosen == "keep" else f"Treatment: {chosen}, which left it as it was"
        if chosen != "keep" and entry["not_changed"]:
            yield f"Changes to this column were held back where: {'; or '.join(entry['not_changed'])}"
    for review in entry["reviews"]:
        outcome = _OUTCOMES.get(review["outcome"], "").format(value=review["value"])
        yield f"Review: {describe_review(review)}{outcome}"


def reviews(data: dict[str, Any]) -> Iterator[str]:
    for review in data["reviews"]:
        row = f"row {review['reviewed_row']} of run {review['run_id']}"
        where = f" at {_named(review['key']) if 'key' in review else row}"
        yield f"{review['column']} {review['value']}{where}: {describe_review(review)}"
    yield f"{count(len(data['reviews']), 'review')} in force."


def difference(data: dict[str, Any]) -> Iterator[str]:
    yield " -> ".join(f"{run['run_id']} ({run['status']})" for run in (data["old"], data["new"]))
    yield "The source has changed." if data["source_changed"] else "The source is the same."
    if data["old"]["partitions"] != data["new"]["partitions"]:
        old, new = (listing(data[run]["partitions"] or ["all"], 2) for run in ("old", "new"))
        yield f"The runs hold different partitions: {old} -> {new}."
    if data["contract_changed"]:
        yield "The contract has changed."
    for part in ("config", "versions", "counts"):
        if data[part]:
            yield from ("", part.title())
        for change in data[part]:
            old, new = (
                cell(v) if type(v) in (int, float) else clipped(json.dumps(v, ensure_ascii=False))
                for v in (change["old"], change["new"])
            )
            yield f"  {change['name']}: {old} -> {new}"
    for part, tell in (("fences", _fences), ("flags", _flag)):
        lists = {
            name: changes for name, changes in data[part].items() if name != "matched_by" and changes["count"]
        }
        if not lists:
            yield from ("", f"The {part} are the same.")
        for name, changes in lists.items():
            yield from ("", f"{part.title()} that {spoken(name)}: {changes['count']:,}")
            yield from (f"  {tell(each)}" for each in changes["shown"])
            if more := changes["count"] - len(changes["shown"]):
                yield f"  ... and {more:,} more"


def _fences(fences: dict[str, Any]) -> str:
    bounds = _span(fences) if "old" not in fences else f"{_span(fences['old'])} -> {_span(fences['new'])}"
    if "old" in fences and _span(fences["old"]) == _span(fences["new"]):
        bounds = f"outer {_span(fences['old'], 'extreme_')} -> {_span(fences['new'], 'extreme_')}"
    group = f" in {label(fences['group'])}" if "group" in fences else ""
    return f"{fences['column']}{group} ({fences['method']}): {bounds}"


def _flag(flag: dict[str, Any]) -> str:
    key = f" ({_named(flag['key'])})" if "key" in flag else ""
    return f"row {flag['row']}{key}: {flag['column']} = {cell(flag['value'])}, {flag['level']}"


def describe_review(review: dict[str, Any]) -> str:
    decision = _DECISIONS[review["decision"]] + (
        "" if review["correction"] is None else f" {cell(review['correction'])}"
    )
    return f'{decision} by {review["reviewer"]}, {when(review["time"])}: "{review["reason"]}".'


def _span(bounds: dict[str, Any], prefix: str = "") -> str:
    return " to ".join(number(bounds[prefix + side], 6) for side in ("lower", "upper"))


def _named(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_value(value)}" for name, value in values.items())


def _value(value: Any) -> str:
    return "NULL" if value is None else str(value)
