"""Read a file as text, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import webencodings

from farout.errors import InputError
from farout.sources.registry import COMPRESSIONS
from farout.sources.request import MAX_LINE_BYTES, DataFile


def decoded_text(file: DataFile, encoding: str, size: int = 1 << 16) -> Iterator[str]:
    """Yield the text, `size` bytes at a time. A byte-order mark takes precedence over `encoding`."""
    compression = COMPRESSIONS.get(file.path.suffix.lower())
    with file.path.open("rb") as stored:
        try:
            raw = pa.CompressedInputStream(stored, compression) if compression else stored
            data = iter(partial(raw.read, size), b"")
            if encoding.startswith("utf-32"):  # its mark begins like that of UTF-16
                yield from codecs.iterdecode(data, encoding)
            else:
                codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
                yield from webencodings.iter_decode(data, codec, errors="strict")[0]
        except UnicodeError:
            raise _wrong_encoding(file, encoding) from None
        except OSError as error:
            if error.errno:
                raise
            raise InputError(f"Cannot decompress {file.name}: {error}. Copy or export it again.") from None


def first_text(file: DataFile, encoding: str) -> str:
    """Return how a file begins. Refuse one that is full of NUL characters, which any encoding decodes."""
    start = next(decoded_text(file, encoding), "")
    if start[:60].count("\0") > len(start[:60]) // 3:
        raise _wrong_encoding(file, encoding)
    return start


def whole_lines(file: DataFile, encoding: str, size: int = 1 << 16) -> Iterator[str]:
    """Yield the text in parts of about `size` bytes, each of which ends with a line."""
    rest = ""
    for text in decoded_text(file, encoding, size):
        text = rest + text
        for middle in range(0, len(text), MAX_LINE_BYTES):
            if _line_length(text, middle) > MAX_LINE_BYTES:
                raise too_long(file)
        # A CR at the very end may be the first half of a CRLF.
        end = (text.rfind("\n") + 1) or (text.rfind("\r", 0, -1) + 1)
        text, rest = text[:end], text[end:]
        if text:
            yield text
    if rest:
        yield rest


def lines(file: DataFile, encoding: str) -> Iterator[str]:
    for text in whole_lines(file, encoding):
        yield from split_lines(text)


def split_lines(text: str) -> list[str]:
    """Split at LF, CR and CRLF, and keep them. `str.splitlines` would split at form feeds and more."""
    return io.StringIO(text, newline="").readlines()


def _line_length(text: str, position: int) -> int:
    mark = "\n" if "\n" in text else "\r"
    end = text.find(mark, position)
    return (len(text) if end < 0 else end) - text.rfind(mark, 0, position)


def _wrong_encoding(file: DataFile, encoding: str) -> InputError:
    return InputError(
        f"{file.name} is not {encoding} text. Set `encoding` in `source`: cp1252 for most Windows exports, "
        "utf-16-le for UTF-16 without a byte-order mark. If it is not text at all, set `format`."
    )


def too_long(file: DataFile) -> InputError:
    return InputError(
        f"{file.name} has a row of over {MAX_LINE_BYTES >> 20} MB, which is the limit. "
        "Look for a quote that is never closed, or export it as Parquet."
    )
