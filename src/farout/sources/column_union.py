"""Match the columns of several files by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from farout.engine.names import folded

_MOST_LISTED = 5


@dataclass(frozen=True)
class ColumnUnion:
    """Names that differ only in letter case or spacing are one column, unless some file has both."""

    respelled: dict[str, str]
    """The first spelling of each name that later files spell differently."""
    notices: tuple[str, ...]

    @classmethod
    def of(cls, files: Mapping[str, Sequence[str]]) -> ColumnUnion:
        """Match the columns, given each file's names."""
        headers = list(dict.fromkeys(map(tuple, files.values())))
        twins = {key for names in headers for key, n in Counter(map(_key, names)).items() if n > 1}
        first: dict[str, str] = {}
        respelled = {
            name: first[key]
            for names in headers
            for name in names
            if (key := _key(name)) not in twins and first.setdefault(key, name) != name
        }
        notices = []
        if respelled:
            pairs = ", ".join(f"{new!r} as {old!r}" for new, old in list(respelled.items())[:_MOST_LISTED])
            notices.append(f"The files spell some column names differently. Read {pairs}.")
        present = Counter(respelled.get(name, name) for names in headers for name in names)
        if partial := [name for name, count in present.items() if count < len(headers)]:
            listed = ", ".join(map(repr, partial[:_MOST_LISTED])) + ", ..." * (len(partial) > _MOST_LISTED)
            notices.append(f"Only some of the files have {listed}. The rows of the others are null there.")
        return cls(respelled, tuple(notices))

    def name(self, written: str) -> str:
        return self.respelled.get(written, written)


def _key(name: str) -> str:
    return folded(name.replace("_", " "))
