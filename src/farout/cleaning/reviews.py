"""Find the cells that people have reviewed in this run's rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farout.cleaning.decisions import Decisions
from farout.cleaning.edits import Change, changed
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Piece
from farout.reports.words import listing
from farout.stats.floats import as_floats
from farout.stats.hashing import Hashes, as_text, identities
from farout.stats.types import is_numeric
from farout.store.reviews import Review
from farout.treatments.grid import Grid

Match = tuple[int, dict[str, str | None], set[str]]
"""A row, its values in the reviewed columns as text, and which of those are assessed."""

_NOTICES = {
    "lapsed": "Reviews lapsed, as the value has changed or is no longer assessed",
    "ambiguous": "Reviews were not applied, as several rows match",
    "unmatched": "Reviews match no row, which has changed or gone",
}


@dataclass(frozen=True)
class MatchedReviews:
    """The reviews that concern a run."""

    reviews: Sequence[Review] = ()
    """Each has its `outcome` and, if it found one, its `row`."""
    decisions: dict[str, Decisions] = field(default_factory=dict)
    """Those that apply, by column."""

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(review["outcome"] for review in self.reviews)
        return {outcome: counts[outcome] for outcome in ("applied", *_NOTICES)}

    def notices(self, hidden: Collection[str]) -> list[str]:
        """Name the reviews that were not applied, without the values of the `hidden` columns."""
        cells = {name: [_cell(r, hidden) for r in self.reviews if r["outcome"] == name] for name in _NOTICES}
        return [f"{sentence}: {listing(cells[name])}." for name, sentence in _NOTICES.items() if cells[name]]


def match_reviews(
    data: Dataset, reviews: Sequence[Review], partitions: Collection[str] | None
) -> MatchedReviews:
    """Find each review's row. `partitions` are those in `data`, if it is not the whole table."""
    reviews = [review | {"outcome": "unmatched", "row": None} for review in reviews]
    by_naming = defaultdict[tuple[bool, tuple[str, ...]], list[Review]](list)
    for review in reviews:
        by_naming["key" in review, tuple(review.get("key") or review["over"])].append(review)
    for (keyed, naming), alike in by_naming.items():
        if data.snapshot.rows and set(naming) <= set(data.schema.names):
            _match(data, alike, naming, keyed)
    if partitions is not None:  # the rest are about other partitions
        reviews = [r for r in reviews if r["outcome"] != "unmatched" or r.get("partition") in partitions]
    return with_decisions(data, reviews)


def with_decisions(data: Dataset, reviews: Sequence[Review]) -> MatchedReviews:
    """Turn reviews that have an `outcome` into decisions on cells."""
    cells = defaultdict[str, dict[int, Review]](dict)
    for review in reviews:
        if review["outcome"] == "applied":
            cells[review["column"]][review["row"]] = review
    for column, by_row in _derived_corrections(data, cells).items():
        cells[column] = by_row | cells[column]
    decisions = {}
    for column, by_row in cells.items():
        rows = sorted(by_row)
        decisions[column] = Decisions(
            np.array(rows, np.int64),
            np.array([by_row[row]["decision"] != "accept" for row in rows]),
            np.array([by_row[row]["correction"] for row in rows], float),
        )
    return MatchedReviews(reviews, decisions)


def _derived_corrections(data: Dataset, cells: dict[str, dict[int, Review]]) -> dict[str, dict[int, Review]]:
    """Carry corrections into the derived columns, whose flags could otherwise still drop the row."""
    expressions = data.expressions
    derived = [name for name in data.measures if name in expressions.texts]
    corrections = {
        column: dict(
            sorted((row, r["correction"]) for row, r in by_row.items() if r["correction"] is not None)
        )
        for column, by_row in cells.items()
        if derived and column in expressions.needs.names
    }
    rows = np.array(sorted({row for by_row in corrections.values() for row in by_row}), np.int64)
    found = defaultdict[str, dict[int, Review]](dict)
    for piece in data.snapshot.pieces:
        if not len(here := rows[(rows >= piece.first_row) & (rows < piece.first_row + piece.rows)]):
            continue
        inputs, changes = data.read(piece, expressions.needs.names).take(here - piece.first_row), []
        for column, by_row in corrections.items():
            values = np.array([by_row.get(row, np.nan) for row in here.tolist()])
            position = np.flatnonzero(~np.isnan(values))
            new = Grid(inputs[column].type, None).array(values[position])
            changes.append(Change(column, "correction", "review", position, new))
        before, after = expressions.evaluate(inputs), expressions.evaluate(changed(inputs, changes))
        for name in derived:
            values = as_floats(after[name])
            for at in np.flatnonzero(np.isfinite(values) & (values != as_floats(before[name]))):
                found[name][int(here[at])] = {"decision": "correct", "correction": values[at]}
    return found


def _match(data: Dataset, reviews: list[Review], naming: tuple[str, ...], keyed: bool) -> None:
    columns = [name for name in data.measures if any(review["column"] == name for review in reviews)]
    if keyed:
        keys = pa.Table.from_pylist(
            [r["key"] for r in reviews], pa.schema(dict.fromkeys(naming, pa.string()))
        )
        wanted, hints = identities(keys), {naming[0]: keys[0].to_pylist()}
    else:
        wanted = np.array([int(review["content"], 16) for review in reviews], np.uint64)
        hints = {name: [r["value"] for r in reviews if r["column"] == name] for name in columns}
    found = defaultdict[int, list[Match]](list)
    search = partial(_search, data, naming, columns, hints, wanted)
    for matches in data.work.map(search, data.snapshot.pieces) if columns else ():
        for name, match in matches:
            found[name].append(match)
    for review, name in zip(reviews, wanted.tolist(), strict=True):
        column = review["column"]
        if column not in columns:
            review["outcome"] = "lapsed"
        elif len(found[name]) > 1:
            review["outcome"] = "ambiguous"
        elif found[name]:
            row, values, assessed = found[name][0]
            same = column in assessed and Decimal(values[column] or "nan") == Decimal(review["value"])
            review |= {"outcome": "applied" if same else "lapsed", "row": row}


def _search(
    data: Dataset,
    naming: tuple[str, ...],
    columns: list[str],
    hints: dict[str, list[str | None]],
    wanted: Hashes,
    piece: Piece,
) -> list[tuple[int, Match]]:
    """Find the rows of a piece with a `wanted` hash. Only those with a hinted value are hashed."""
    hinted = data.read(piece, list(hints))
    position = np.flatnonzero(np.logical_or.reduce([_among(hinted[name], hints[name]) for name in hints]))
    if not len(position):
        return []
    names = identities(data.read(piece, naming).take(position))
    chosen = np.flatnonzero(np.isin(names, wanted))
    # Two rows of a name are enough to know that it is ambiguous.
    first, last = (np.unique(names[order], return_index=True)[1] for order in (chosen, chosen[::-1]))
    chosen = np.union1d(chosen[first], chosen[::-1][last])
    batch = data.batch(piece, columns).take(position[chosen])
    assessed = np.column_stack([~np.isnan(batch.assessable(name)) for name in columns])
    rows = zip(batch.rows.tolist(), as_text(batch.table).to_pylist(), assessed, strict=True)
    matches = [
        (row, values, {c for c, yes in zip(columns, marks, strict=True) if yes})
        for row, values, marks in rows
    ]
    return list(zip(names[chosen].tolist(), matches, strict=True))


def _among(column: pa.ChunkedArray, texts: list[str | None]) -> np.ndarray:
    """Mark the rows whose value has one of these texts, and perhaps some more."""
    hints = pa.array(texts, pa.string())
    if is_numeric(column.type) and not pa.types.is_decimal(column.type):
        try:
            values = as_floats(column)
            numbers = hints.cast(column.type if pa.types.is_floating(column.type) else pa.float64())
            return np.isin(values, as_floats(numbers)) | np.isnan(values)
        except pa.ArrowInvalid:  # the column held text when it was reviewed
            pass
    among: np.ndarray = pc.is_in(as_text(pa.table({"": column}))[0], hints).to_numpy()
    return among


def _cell(review: Review, hidden: Collection[str]) -> str:
    key = ", ".join(f"{name}={value}" for name, value in review.get("key", {}).items() if name not in hidden)
    return f"{review['column']} {review['value']}" + (f" at {key}" if key else "")
