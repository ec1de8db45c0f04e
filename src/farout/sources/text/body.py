"""Skip the rows below a header that are no data: blank rows, the header again, and notes at the end."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.cells import as_mask
from farout.sources.text.header import Header, is_value, row_text
from farout.stats.arrays import Bools

_MOST_NOTES = 60
_NOTE = re.compile(r"(?:[*#©†]+|\w+(?: \w+){0,2}:|\(\d+ rows?)\s|end of\b|[-_=]{6,}$", re.IGNORECASE)


def data_rows(batches: Iterator[TextBatch], header: Header, details: dict[str, Any]) -> Iterator[TextBatch]:
    """Yield the rows of data, and record in `details` what was skipped."""
    if len(header.names) == 1:  # a blank row is a missing value, and a note is stray text
        yield from batches
        return
    blank_rows = headers = 0
    for batch, is_last in _with_long_end(batches):
        blank, repeated = _blank(batch), _repeated_headers(batch, header)
        skipped = blank | repeated
        if is_last and (notes := _notes(batch, blank)):
            details["skipped_below"] = [row_text(batch.row(at)) for at in notes]
            skipped[notes] = True
        blank_rows, headers = blank_rows + int(blank.sum()), headers + int(repeated.sum())
        if not skipped.all():
            yield batch.filter(~skipped)
    details.update({key: n for key, n in (("blank_rows", blank_rows), ("repeated_headers", headers)) if n})


def _with_long_end(batches: Iterator[TextBatch]) -> Iterator[tuple[TextBatch, bool]]:
    """Yield each batch and whether it is the last. That one is made long enough to hold all the notes."""
    held: deque[TextBatch] = deque()
    for batch in batches:
        held.append(batch)
        while sum(later.cells.num_rows for later in held) - held[0].cells.num_rows >= _MOST_NOTES:
            yield held.popleft(), False
    if held:
        yield TextBatch.join(held), True


def _blank(batch: TextBatch) -> Bools:
    blank = batch.good()
    for column in sorted(batch.cells.columns, key=lambda column: column.null_count):
        filled = np.flatnonzero(blank)
        text = column if len(filled) == len(column) else column.take(filled)
        blank[filled] = as_mask(pc.or_kleene(text.is_null(), pc.ascii_is_space(text)))
        if not blank.any():
            break
    return blank


def _repeated_headers(batch: TextBatch, header: Header) -> Bools:
    """Find the header's rows where they recur, as they do on each page, or in files that were joined."""
    repeated = np.zeros(batch.cells.num_rows, bool)
    for row in header.rows:
        last = max(place for place, cell in enumerate(row) if cell)
        for at in np.flatnonzero(as_mask(pc.equal(batch.cells[last], row[last]))).tolist():
            repeated[at] |= all(
                (column[at].as_py() or "").strip().lstrip("\ufeff") == cell
                for column, cell in zip(batch.cells.columns, row, strict=True)
            )
    return repeated


def _notes(batch: TextBatch, blank: Bools) -> list[int]:
    """Find the last rows that hold text in their first cell alone, from a blank row or a `Source:` on."""
    notes: list[int] = []
    lone: list[int] = []
    for at in range(len(blank) - 1, max(len(blank) - _MOST_NOTES, 0), -1):
        if blank[at]:
            continue
        first, *others = (cell.strip() for cell in batch.row(at))
        if any(others) or is_value(first) or not first:
            break
        lone.append(at)
        if _NOTE.match(first) or (blank[at - 1] and " " in first):
            notes = lone[::-1]
    return notes
