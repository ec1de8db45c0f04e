"""What the page of decided cells shows: the decisions in force, newest first."""

from __future__ import annotations

from collections import Counter, defaultdict

from farout.reports.content import Json
from farout.reports.row_text import shown_columns
from farout.reports.words import cell, label
from farout.store.reviews import Review
from farout.ui.paging import Page
from farout.ui.row_history import history_url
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


def decided_page(table: Table, search: str, page_number: int) -> Json:
    words = search.lower().split()
    decisions = defaultdict[tuple[int, str, str, str], list[Review]](list)
    for review in table.reviews.values():
        if not words or all(word in _text(table, review) for word in words):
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
    key = _shown_key(table, review)
    return {
        "id": review["cell"],
        "column": review["column"],
        "value": cell(float(review["value"])),
        "correction": "" if review["correction"] is None else cell(review["correction"]),
        "place": f"{' / '.join(key)} {label(key)}" if key else f"row {review['reviewed_row']:,}",
        "history": history_url(table, key),
    }


def _shown_key(table: Table, review: Review) -> dict[str, str | None]:
    key = review.get("key", {})
    return {name: key[name] for name in shown_columns(key, table.manifest)}


def _text(table: Table, review: Review) -> str:
    fields = (review[name] for name in ("column", "value", "decision", "correction", "reviewer", "reason"))
    return " ".join(str(text) for text in (*fields, *_shown_key(table, review).values()) if text).lower()
