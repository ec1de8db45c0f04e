"""What the warehouse targets share: names, counting, and telling whether the source reads a table."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from farout.publish.places import source_database
from farout.publish.separate import SeparateTables
from farout.schemas.sections.source import Source
from farout.sources.connection import Database
from farout.sources.databases.rows import statement
from farout.store.ledger import WHOLE
from farout.store.partitions import Partitioning

Name = tuple[str, ...]
"""A table's name with all its qualifiers."""

_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[\w$]+'
_DOTTED = re.compile(rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*")


class WarehouseTarget(SeparateTables):
    WHEREABOUTS = ""
    """SQL for one row: something that tells servers apart, then the qualifiers that a bare name gets."""
    VIEWS = ""
    """SQL for each view's qualifiers, name and definition."""

    @abstractmethod
    def parts(self) -> Sequence[str]:
        """Return the parts of `publish.table`, as the database stores them."""

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query in a session that keeps time in UTC, and takes names in double quotes."""

    @abstractmethod
    def count_by(self, column: str, *, by_day: bool) -> list[tuple[Any, ...]]:
        """Return each value of a column of the treated table, or each day, with its number of rows."""

    @cached_property
    def database(self) -> Database:
        return Database.at(self.settings.url or "", self.job.base, None, self.settings.options)

    def name(self, suffix: str) -> Name:
        *above, last = self.parts()
        return _qualified((*above, last + (suffix.upper() if last.isupper() else suffix)), self._here[1:])

    def label(self, suffix: str = "") -> str:
        return f"{self.settings.table}{suffix} in {self.database.label}"

    def as_source(self, suffix: str = "") -> Source:
        table = sql_name(self.name(suffix)) if suffix else self.settings.table
        return Source(url=self.settings.url, table=table, options=self.settings.options)

    def count(self, by: Partitioning) -> Mapping[str, int]:
        if not by.column:
            return {WHOLE: int(self.rows(f"select count(*) from {sql_name(self.name(''))}")[0][0])}
        existing, counts = self.describe(""), Counter[str]()
        if existing and by.column in existing.columns:
            found = self.count_by(by.column, by_day=bool(by.every))
            labels = by.labels(pa.table({by.column: pa.array([value for value, _ in found])}))
            for label, (_, rows) in zip(labels.to_pylist(), found, strict=True):
                counts[label] += int(rows)
        return counts

    def refuse_source(self, suffix: str) -> None:
        if _folded(self.name(suffix)) in self._read_by_source:
            raise self.is_the_source(suffix)

    @cached_property
    def _here(self) -> Name:
        return tuple(str(value or "") for value in self.database.rows(self.WHEREABOUTS)[0])

    @cached_property
    def _read_by_source(self) -> set[Name]:
        """Every name that the source's query mentions, itself or through views. Most are no table's."""
        source, settings = source_database(self.job), self.job.table.source
        if source is None or source.driver != self.database.driver:
            return set()
        server, *defaults = (str(value or "") for value in source.rows(self.WHEREABOUTS)[0])
        if server != self._here[0]:
            return set()
        views = {_folded(name): text or "" for *name, text in source.rows(self.VIEWS)}
        found, waiting = set[Name](), list(_mentioned(statement(settings, settings.table), defaults))
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += _mentioned(views.get(name, ""), name[:-1])
        return found


def sql_name(name: Sequence[str]) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in name)


def _mentioned(query: str, defaults: Sequence[str]) -> Iterator[Name]:
    for dotted in _DOTTED.findall(query):
        yield _folded(_qualified([part.strip('"`') for part in re.findall(_PART, dotted)], defaults))


def _qualified(parts: Sequence[str], defaults: Sequence[str]) -> Name:
    return (*defaults[: max(len(defaults) + 1 - len(parts), 0)], *parts)


def _folded(name: Sequence[str]) -> Name:
    return tuple(part.casefold() for part in name)
