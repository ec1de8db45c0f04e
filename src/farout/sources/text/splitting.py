"""Split delimited text into cells.

Arrow splits each part of a file that is well formed. Python's reader takes a part that has a ragged row
or a quote inside a field, which Arrow would refuse or silently drop.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from farout.errors import InputError
from farout.sources.parsing.batches import BadRow, TextBatch
from farout.sources.parsing.cells import empty_as_null
from farout.sources.parsing.read_ahead import map_ahead
from farout.sources.request import DataFile
from farout.sources.text.header import Header, Row, filled_width, is_value
from farout.sources.text.streams import split_lines
from farout.stats.arrays import Bools

if TYPE_CHECKING:
    from _csv import Reader

_PYTHON_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    escape: str | None
    padded: bool = False
    """Spaces follow each delimiter."""

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Reader:
        if self.delimiter in (self.quote, self.escape):
            raise InputError("`delimiter` must differ from `quote` and `escape`. Change one in `source`.")
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=None if self.escape == self.quote else self.escape,
            skipinitialspace=self.padded and self.delimiter != " ",
            strict=strict,
        )


@dataclass
class Splitter:
    """One pass over the rows below a file's header."""

    file: DataFile
    dialect: Dialect
    header: Header
    fields: int
    """How many fields most rows have."""
    fills_short_rows: bool
    multiline: bool
    """Accept a quoted field whose lines look like rows."""
    line: int
    """The number of the next line."""
    joined_lines: int = 0

    def batches(self, parts: Iterator[str], details: dict[str, Any], threads: int) -> Iterator[TextBatch]:
        """Split text that comes in parts of whole lines."""
        # A part nearly always begins with a row, and so can be split before those in front of it are.
        splits = map_ahead(lambda text: (text, self._split_with_arrow(text)), parts, threads)
        parts, rest = (text for text, _ in splits), ""
        for text, ahead in splits:
            if split := self._split_with_arrow(rest + text) if rest else ahead:
                batch, has_breaks, rest = split
                breaks = self._count_breaks(batch) if has_breaks else 0
                self.line += batch.cells.num_rows + breaks
                self.joined_lines += breaks
                yield batch
            else:
                yield from self._split_with_python(rest + text, parts)
                rest = ""
        if rest:
            yield from self._split_with_python(rest, parts)
        if self.joined_lines:
            details["joined_lines"] = self.joined_lines

    def _split_with_arrow(self, text: str) -> tuple[TextBatch, bool, str] | None:
        """Return the whole rows, whether any has a line break, and the text after them.

        Return None if the text is not well formed.
        """
        delimiter, quote, escape = self.dialect.delimiter, self.dialect.quote, self.dialect.escape
        if not (delimiter + quote).isascii() or (escape and escape != quote and escape in text):
            return None
        data, quoted = text.encode(), bool(quote) and quote in text
        end, joined = _whole_rows(data, delimiter, quote) if quoted else (len(data), False)
        if not end or text.startswith("\ufeff"):  # Arrow would drop the mark
            return None
        names = self.header.names[: self.fields]
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data)[:end],
                arrow_csv.ReadOptions(column_names=names, block_size=end + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=quoted and quote,
                    newlines_in_values=joined,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if self.dialect.padded:
            if quoted:
                return None
            columns = [empty_as_null(pc.ascii_ltrim(column, " ")) for column in columns]
        columns += [pa.nulls(len(table), pa.string())] * (len(self.header.names) - len(columns))
        return TextBatch(pa.record_batch(columns, names=self.header.names)), joined, data[end:].decode()

    def _count_breaks(self, batch: TextBatch) -> int:
        """Count the line breaks inside fields, and check the rows with enough delimiters to hide others."""
        breaks, delimiters = np.zeros((2, batch.cells.num_rows), int)
        for column in batch.cells.columns:
            if (found := pc.count_substring(column, "\n").fill_null(0).to_numpy()).any():
                breaks += found
                delimiters += pc.count_substring(column, self.dialect.delimiter).fill_null(0).to_numpy()
        lines = self.line + np.arange(len(breaks)) + np.cumsum(breaks) - breaks
        for at in np.flatnonzero((breaks > 0) & (delimiters >= self.fields - 1)).tolist():
            self._refuse_swallowed_rows(batch.row(at)[: self.fields], int(lines[at]))
        return int(breaks.sum())

    def _split_with_python(self, text: str, parts: Iterator[str]) -> Iterator[TextBatch]:
        """Split `text`, and as many further parts as it takes to end with a whole row."""
        first, available = self.line, 0

        def lines() -> Iterator[str]:
            nonlocal available
            for part in chain([text], parts):
                available += len(split := split_lines(part))
                yield from split

        reader, rows = self.dialect.reader(lines(), strict=True), []
        try:
            for row in reader:
                if breaks := first + reader.line_num - self.line - 1:
                    self._refuse_swallowed_rows(row, self.line)
                    self.joined_lines += breaks
                self.line += breaks + 1
                rows.append(row)
                if reader.line_num == available:
                    break
                if len(rows) * self.fields >= _PYTHON_BATCH_CELLS:
                    yield self._batch(rows)
                    rows = []
        except csv.Error as error:
            raise InputError(
                f"{self.file.name}, line {self.line}: a quoted field does not end where it should ({error}). "
                "Fix that line, or set `escape` in `source` if quotes are escaped, or `quote: ''` if "
                "they are ordinary characters."
            ) from None
        if rows:
            yield self._batch(rows)

    def _batch(self, rows: list[list[str]]) -> TextBatch:
        bad_rows, width, named = {}, len(self.header.names), self.header.named_width
        for at, row in enumerate(rows):
            if len(row) == width:
                continue
            filled = filled_width(row)
            short = filled > 0 and len(row) < named and not self.fills_short_rows
            if short or (len(row) > width and filled > named):
                bad_rows[at] = BadRow(f"the row has {len(row)} fields, not {width}", self._written(row))
            rows[at] = (row[:filled] + [""] * width)[:width]
        columns = [empty_as_null(pa.array(cells, pa.string())) for cells in zip(*rows, strict=True)]
        return TextBatch(pa.record_batch(columns, names=self.header.names), bad_rows)

    def _written(self, row: Row) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self.dialect.delimiter).writerow(row)
        return line.getvalue().removesuffix("\r\n")

    def _refuse_swallowed_rows(self, row: Row, line: int) -> None:
        """Refuse a row of several lines if most of them are rows too: two stray quotes have joined them."""
        if self.multiline:
            return
        delimiter, values = self.dialect.delimiter, self.header.value_columns
        lines = split_lines(delimiter.join(row))
        rows = [cells for text in lines[:20] if len(cells := text.split(delimiter)) == self.fields]
        typed = sum(
            2 * sum(is_value(c[at].strip()) for at in values if at < len(c)) > len(values) for c in rows
        )
        if 2 * typed > min(len(lines), 20):
            raise InputError(
                f"{self.file.name}, line {line}: a quoted field runs over {len(lines):,} lines that look "
                "like rows. If its quotes are ordinary characters, such as inch or ditto marks, set "
                "`quote: ''` in `source`, or fix that line. If it is one value, set `multiline: true`."
            )


def _whole_rows(data: bytes, delimiter: str, quote: str) -> tuple[int, bool]:
    """Return where the last whole row ends, and whether a field before that has a line break.

    The end is 0 if any quote is not at the edge of a field, or doubled inside one.
    """
    # Each byte is one bit, so that 64 are looked at in one step.
    codes = np.frombuffer(data, np.uint8)[: data.rfind(b"\n") + 1]
    quotes, delimiters, returns, breaks = (
        _bits(codes == ord(mark)) for mark in (quote, delimiter, "\r", "\n")
    )
    quoted = _odd_so_far(quotes)
    beside_quote = quotes << 1 | quotes >> 1
    beside_quote[1:] |= quotes[:-1] >> 63
    beside_quote[:-1] |= quotes[1:] << 63
    strays = beside_quote & ~(quoted | quotes | delimiters | returns | breaks)
    return 0 if strays.any() else _last_bit(breaks & ~quoted) + 1, bool((breaks & quoted).any())


def _bits(flags: Bools) -> np.ndarray:
    packed = np.packbits(flags, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view("<u8")


def _odd_so_far(words: np.ndarray) -> np.ndarray:
    """Set each bit if an odd number of bits are set up to and including it."""
    for shift in (1, 2, 4, 8, 16, 32):
        words = words ^ words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return words


def _last_bit(words: np.ndarray) -> int:
    """Return the position of the last bit that is set, or -1."""
    filled = np.flatnonzero(words)
    return 64 * int(filled[-1]) + int(words[filled[-1]]).bit_length() - 1 if len(filled) else -1
