"""Split a long list into pages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

PAGE_SIZE = 50


@dataclass(frozen=True)
class Page:
    number: int
    """From 1."""
    total: int
    """The items on all pages."""
    query: Mapping[str, str]
    """What the links to other pages must keep."""

    @classmethod
    def nearest(cls, number: int, total: int, query: Mapping[str, str]) -> Page:
        return cls(max(min(number, -(-total // PAGE_SIZE)), 1), total, query)

    @property
    def items(self) -> slice:
        return slice(self.first - 1, self.last)

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_SIZE + 1

    @property
    def last(self) -> int:
        return min(self.number * PAGE_SIZE, self.total)

    @property
    def previous(self) -> str | None:
        return self._link(self.number - 1) if self.number > 1 else None

    @property
    def next(self) -> str | None:
        return self._link(self.number + 1) if self.last < self.total else None

    def _link(self, number: int) -> str:
        return "?" + urlencode({**self.query, "page": number})
