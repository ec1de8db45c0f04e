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
    for own in row["cells"]:
        yield ""
        yield f"{own['column']} = {_value(own['value'])}: {_finding(own)}"
        yield from (f"  {line}" for line in _details(own, row))


def _finding(own: dict[str, Any]) -> str:
    if flag := own["flag"]:
        score = "" if flag["score"] is None else f", score {number(flag['score'])}"
        return f"{flag['level']} by {flag['method']}{score}"
    return f"not assessed: {own['not_assessed']}" if own["not_assessed"] else "not flagged"


def _details(own: dict[str, Any], row: dict[str, Any]) -> Iterator[str]:
    if flag := own["flag"]:
        if flag.get("evidence"):
            yield flag["evidence"]
        if flag.get("finding") is not None:
            yield f"It shares its fault with a run of cells that starts in row {flag['finding']:,}"
        if flag["lower"] is not None or flag["upper"] is not None:
            yield f"Expected for this row: {number(flag['expected'], 6)}, within {_span(flag)}"
        corrected = own["change"] and own["change"]["treatment"] == "correction"
        likely = (
            ""
            if flag["suggestion"] is None or corrected
            else f"; the value was likely {cell(flag['suggestion'])}"
        )
        yield f"Likely cause: {spoken(flag['cause'])}{likely}"
    for fences in own["fences"]:
        if not fences["not_assessed"] and (fences["lower"] is not None or fences["upper"] is not None):
            outer = (
                "" if _span(fences) == _span(fences, "extreme_") else f", outer {_span(fences, 'extreme_')}"
            )
            basis = f"{fences['method']}, {count(fences['n'], 'value')}"
            yield f"The group's fences ({basis}): {_span(fences)}{outer}"
    if change := own["change"]:
        yield f"Treatment: {change['treatment']} ({change['reason']}), to {_value(change['new'])}"
    elif flag and row["quarantined"]:
        yield "Treatment: the row was dropped"
    elif flag:
        corrected = any(r["outcome"] == "applied" and r["correction"] is not None for r in own["reviews"])
        chosen = "correction" if corrected else own["policy"][flag["level"]]
        yield "Treatment: keep" if chosen == "keep" else f"Treatment: {chosen}, which left it as it was"
        if chosen != "keep" and own["not_changed"]:
            yield f"Changes to this column were held back where: {'; or '.join(own['not_changed'])}"
    for review in own["reviews"]:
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
        lists = {name: own for name, own in data[part].items() if name != "matched_by" and own["count"]}
        if not lists:
            yield from ("", f"The {part} are the same.")
        for name, own in lists.items():
            yield from ("", f"{part.title()} that {spoken(name)}: {own['count']:,}")
            yield from (f"  {tell(each)}" for each in own["shown"])
            if more := own["count"] - len(own["shown"]):
                yield f"  ... and {more:,} more"


def _fences(own: dict[str, Any]) -> str:
    bounds = _span(own) if "old" not in own else f"{_span(own['old'])} -> {_span(own['new'])}"
    if "old" in own and _span(own["old"]) == _span(own["new"]):
        bounds = f"outer {_span(own['old'], 'extreme_')} -> {_span(own['new'], 'extreme_')}"
    return (
        f"{own['column']}{' in ' + label(own['group']) if 'group' in own else ''} ({own['method']}): {bounds}"
    )


def _flag(own: dict[str, Any]) -> str:
    key = f" ({_named(own['key'])})" if "key" in own else ""
    return f"row {own['row']}{key}: {own['column']} = {cell(own['value'])}, {own['level']}"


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
