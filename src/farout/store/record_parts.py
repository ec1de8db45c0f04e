"""The earlier parts of a long record.

An object in a bucket cannot be appended to, so there the lines of a long `record.jsonl` move into a part,
which never changes. A part is named after its last entry, which the next file's first line links to.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from farout.store.files import RECORD, RECORD_PARTS

_LINK = re.compile(rb',"number":(\d+),.*,"previous":"(?!0{64})([0-9a-f]{64})","hash":')


def part_before(line: bytes) -> str | None:
    """Return the name that a part has if it ends just before this line. None for the record's first line."""
    link = _LINK.search(line)
    return link and f"{int(link[1]) - 1:09}-{link[2][:16].decode()}.jsonl"


def parts_before(line: bytes, output: Path, fetch: Callable[[Path], None] | None = None) -> list[Path]:
    """Return the parts that lead up to a line, oldest first. `fetch` is asked for one that is absent."""
    parts: list[Path] = []
    while (name := part_before(line)) and not (parts and name >= parts[-1].name):
        path = output / RECORD_PARTS / name
        if fetch and not path.exists():
            fetch(path)
        if not path.exists():
            break
        parts.append(path)
        with path.open("rb") as file:
            line = file.readline()
    return parts[::-1]


def record_lines(output: Path) -> Iterator[bytes]:
    """Yield the lines of an output folder's whole record, with their endings."""
    if not (output / RECORD).exists():
        return
    with (output / RECORD).open("rb") as newest:
        first = newest.readline()
        for path in parts_before(first, output):
            with path.open("rb") as part:
                yield from part
        yield from chain([first] if first else [], newest)
