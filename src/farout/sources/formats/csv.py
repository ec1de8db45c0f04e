"""Delimited text: find its dialect and its header, and split it into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from farout.engine.snapshot import Snapshot
from farout.schemas.sections.source import Source
from farout.sources.parsing.batches import TextBatch
from farout.sources.parsing.inference import Hints
from farout.sources.parsing.numbers import is_number
from farout.sources.request import MAX_LINE_BYTES, DataFile, Request, batch_rows
from farout.sources.text import streams
from farout.sources.text.body import data_rows
from farout.sources.text.files import FileTable, read_files
from farout.sources.text.header import empty, filled_width, find_header, sample_size, usual_length
from farout.sources.text.splitting import Dialect, Splitter

# On a tie the first wins: a comma is the likeliest to turn up inside a field.
_DELIMITERS = ("\t", ";", "|", ",")
_SAMPLE_CHARACTERS = 4 * MAX_LINE_BYTES
_SHORT_ROWS_ARE_MEANT = 0.2
_PART_ROWS = 80_000
"""A part of this length stays in the processor's cache while it is split and parsed."""


def read(files: Sequence[DataFile], request: Request) -> Snapshot:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    tables = [_table(file, request.source, request.work.threads) for file in files]
    delimiter = tables[0].details["delimiter"] if len(tables[0].names) > 1 else ","
    return read_files(tables, request, Hints(delimiter=delimiter), totals=True)


def _table(file: DataFile, source: Source, threads: int) -> FileTable:
    if not streams.first_text(file, source.encoding):
        raise empty(file.name)
    sample = _sample(file, source)
    told = re.fullmatch(r'"?sep=(.)"?\s*', sample[0])
    dialect = Dialect(",", source.quote, source.escape, padded=True)
    delimiter = source.delimiter or (told[1] if told else _find_delimiter(sample, dialect, file))
    dialect = replace(dialect, delimiter=delimiter)
    rows, ends = _split(sample, dialect, file)
    header = find_header([[], *rows[1:]] if told else rows, source.header, file.name)
    lines_above = [0, *ends][max(header.first_row, bool(told))]
    names_line = sample[[0, *ends][max(header.first_row - 1, 0)] :]
    first = _split(names_line, replace(dialect, padded=False), file)[0][0]
    dialect = replace(dialect, padded=len(first) > 1 and all(c.startswith(" ") for c in first[1:] if c))
    body = [row for row in rows[header.first_row :] if filled_width(row)]
    # Some programs leave out the empty fields at the end of a row. A rare short row was cut off.
    short = sum(1 < len(row) < header.named_width for row in body)
    fills_short_rows = short > max(1, _SHORT_ROWS_ARE_MEANT * len(body))
    fields = max(usual_length(body) if body else 0, header.named_width)
    details = {"encoding": source.encoding, "delimiter": delimiter} | header.details
    row_bytes = sum(map(len, sample)) // len(sample)
    part_bytes = row_bytes * min(batch_rows(fields, row_bytes), _PART_ROWS)
    above = sum(map(len, sample[:lines_above]))

    def batches() -> Iterator[TextBatch]:
        splitter = Splitter(
            file, dialect, header, fields, fills_short_rows, source.multiline, lines_above + 1
        )
        parts = _after(streams.whole_lines(file, source.encoding, part_bytes), above)
        return data_rows(splitter.batches(parts, details, threads), header, details)

    return FileTable(file, header.names, batches, details, header.unnamed)


def _sample(file: DataFile, source: Source) -> list[str]:
    sample, size = [], 0
    for line in islice(streams.lines(file, source.encoding), sample_size(source.header)):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return sample


def _split(lines: list[str], dialect: Dialect, file: DataFile) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the number of the line on which each ends."""
    reader = dialect.reader(lines)
    try:
        found = [(row, reader.line_num) for row in reader]
    except csv.Error:
        raise streams.too_long(file) from None
    return [row for row, _ in found], [end for _, end in found]


def _find_delimiter(sample: list[str], dialect: Dialect, file: DataFile) -> str:
    """Return the delimiter that gives most rows the same number of fields."""

    def agreement(delimiter: str) -> int:
        rows, _ = _split(sample, replace(dialect, delimiter=delimiter), file)
        widths = Counter(len(row) for row in rows if any(row))
        if widths[1] > widths.total() - widths[1] and delimiter not in sample[0]:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=agreement)
    # Under a lone name, 1,5 is a number and not two fields.
    lone = best not in sample[0] and all(is_number(line.strip()) for line in sample[1:] if line.strip())
    if agreement(best) and not lone:
        return best
    return next((mark for mark in _DELIMITERS if not any(mark in line for line in sample)), ",")


def _after(parts: Iterator[str], characters: int) -> Iterator[str]:
    """Yield the text that follows the first few characters."""
    for text in parts:
        if len(text) > characters:
            yield text[characters:]
        characters = max(characters - len(text), 0)
