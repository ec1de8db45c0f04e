"""What the page of decided cells shows: the decisions in force, newest first."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from farout.reports.content import Json
from farout.reports.row_text import has_text, shown_columns
from farout.reports.words import cell, label
from farout.store.reviews import Review
from farout.ui.pages.paging import Page
from farout.ui.pages.row_history import history_url
from farout.ui.table import Table

_TITLES = {"accept": "Accepted", "wrong": "Wrong", "correct": "Corrected"}
_OUTCOMES = {
    "applied": "applied",
    "lapsed": "lapsed: the value has changed",
    "ambiguous": "not applied: several rows match",
    "unmatched": "not applied: the row has changed or gone",
    None: "waits for the next run",
}
_LISTED_CELLS = 100
_ZERO_FRACTION = re.compile(r"(?<=:\d\d)\.0+(?!\d)")


def decided_page(table: Table, search: str, page_number: int) -> Json:
    words = search.lower().split()
    decisions = defaultdict[tuple[int, str, str, str], list[Review]](list)
    key_columns = _key_columns(table, {name for r in table.reviews.values() for name in r.get("key", ())})
    for review in table.reviews.values():
        if not words or all(map(_text(review, key_columns).__contains__, words)):
            decisions[review["entry"], review["decision"], review["reviewer"], review["reason"]].append(
                review
            )
    page = Page.nearest(page_number, len(decisions), {"search": search} if search else {})
    sizes = Counter(review["entry"] for review in table.reviews.values())
    shown = list(reversed(decisions.values()))[page.items]
    return {"search": search, "page": page, "decisions": [_decision(table, some, sizes) for some in shown]}


def _decision(table: Table, reviews: list[Review], entry_sizes: Counter[int]) -> Json:
    first = reviews[0]
    outcomes = Counter(_OUTCOMES[table.outcome(review)] for review in reviews)
    return {name: first[name] for name in ("entry", "reviewer", "reason", "time")} | {
        "kind": first["decision"],
        "title": _TITLES[first["decision"]],
        "count": len(reviews),
        "whole_entry": len(reviews) == entry_sizes[first["entry"]],
        "outcome": "; ".join(f"{n:,} {text}" if len(outcomes) > 1 else text for text, n in outcomes.items()),
        "cells": [_cell(table, review) for review in reviews[:_LISTED_CELLS]],
    }


def _cell(table: Table, review: Review) -> Json:
    key = {name: review["key"][name] for name in _key_columns(table, review.get("key", ()))}
    return {
        "id": review["cell"],
        "column": review["column"],
        "value": cell(float(review["value"])),
        "correction": "" if review["correction"] is None else cell(review["correction"]),
        "place": f"{' / '.join(key)} {_ZERO_FRACTION.sub('', label(key))}"
        if key
        else f"row {review['reviewed_row']:,}",
        "history": history_url(table, key),
    }


def _key_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Return the key columns that can be shown. Of a UUID, for one, a review holds only a hash."""
    schema = table.folder(table.current[0].run_id).schema if table.current else []
    hashed = {field.name for field in schema if not has_text(field.type)}
    return [name for name in shown_columns(names, table.manifest) if name not in hashed]


def _text(review: Review, key_columns: Collection[str]) -> str:
    key = " ".join(text or "" for name, text in review.get("key", {}).items() if name in key_columns)
    return "{column} {value} {decision} {reviewer} {reason} ".format_map(review).lower() + key.lower()
