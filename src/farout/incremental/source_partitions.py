"""Find the partitions that the source has now, reading as little of it as possible."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from farout.context import RunContext
from farout.engine.names import match_column
from farout.engine.snapshot import Piece, Snapshot
from farout.errors import InputError
from farout.incremental import cursor as cursors
from farout.incremental.database_queries import DRIVERS, PartitionQueries
from farout.incremental.digests import digest
from farout.incremental.keys import Key
from farout.incremental.repeats import Repeats
from farout.incremental.streams import Stream, snapshot_stream
from farout.incremental.survey import Survey, SurveyCache, Surveyor, check_count, combined
from farout.schemas.sections.source import Source
from farout.schemas.table import Table
from farout.sources.connection import Database
from farout.stats.arrays import Bools
from farout.stats.types import is_text
from farout.store.ledger import Ledger
from farout.store.partitions import Partitioning, in_order, select

Reader = Callable[[Source], Snapshot]


@dataclass(frozen=True)
class SourcePartitions:
    surveyor: Surveyor
    snapshot: Snapshot
    """The rows that were read."""
    surveys: list[Survey]
    """Of each piece of `snapshot`."""
    labels: list[str]
    """Every partition, in order."""
    totals: Survey
    """Of every partition, but those that a narrowed run had no need to read."""
    repeats: Repeats = field(default_factory=Repeats)
    fetch: Callable[[Collection[str]], Snapshot] | None = None
    """Reads partitions that are not in `snapshot`."""
    cursor: cursors.Cursor | None = None
    is_partial: bool = False
    """Whether the source has more rows than were read."""
    notices: tuple[str, ...] = ()

    @property
    def by(self) -> Partitioning:
        return self.surveyor.by

    @cached_property
    def labels_read(self) -> set[str]:
        return {label for survey in self.surveys for label in survey}

    def streams(self, labels: Collection[str]) -> list[Stream]:
        """Return the rows of these partitions."""
        streams = [snapshot_stream(self.snapshot, partial(self._within, set(labels)))]
        if self.fetch and (unread := set(labels) - self.labels_read):
            streams.append(snapshot_stream(self.fetch(unread)))
        return streams

    def _within(self, wanted: set[str], piece: Piece) -> Bools | None:
        present = self.surveys[piece.index].keys()
        if wanted.isdisjoint(present):
            return None
        if present <= wanted:
            return np.ones(piece.rows, bool)
        return self.by.within(self.snapshot.read(piece, self.by.columns), wanted)


def find_partitions(run: RunContext, ledger: Ledger, read: Reader) -> SourcePartitions:
    table = run.job.table
    is_database = bool(table.source.url) and not run.frame
    if table.incremental.cursor:
        since = cursors.last_cursor(run, ledger) if is_database and not run.options.force else None
        return _by_cursor(run, read(cursors.rows_since(run, since) if since else table.source), bool(since))
    if is_database and Database.of(table.source, run.job.base).driver in DRIVERS:
        return _by_checksums(run, read)
    return _from_rows(run, read(table.source))


def _from_rows(run: RunContext, rows: Snapshot) -> SourcePartitions:
    """Survey rows that have been read. Of files that are read in place, only the new ones are decoded."""
    if not rows.rows:  # its columns may have no types to check
        setting = run.job.table.partition_by
        by = Partitioning(setting.column, setting.every) if setting else Partitioning()
        return SourcePartitions(Surveyor(by, (), run.work), rows, [{}] * len(rows.pieces), [], {})
    surveyor, cache = _surveyor(run, rows.schema), _cache(run)
    surveys = surveyor.pieces(rows, {} if run.options.force else cache.read())
    if rows.digests:
        cache.write(dict(zip(surveyor.names(rows), surveys, strict=True)))
    totals, repeats = combined(surveys), Repeats.of(run, surveyor.by, rows.schema, lambda _: rows)
    return SourcePartitions(surveyor, rows, surveys, list(totals), totals, repeats)


def _by_cursor(run: RunContext, rows: Snapshot, is_partial: bool) -> SourcePartitions:
    if not rows.rows:
        return replace(_from_rows(run, rows), is_partial=is_partial)
    _surveyor(run, rows.schema)  # checks the key
    newest, cursor = cursors.advance(run, rows)
    notice = f"Left out, as the source has a newer row with the same key: {rows.rows - newest.rows:,} rows."
    notices = (notice,) if newest.rows < rows.rows else ()
    return replace(_from_rows(run, newest), cursor=cursor, is_partial=is_partial, notices=notices)


def _by_checksums(run: RunContext, read: Reader) -> SourcePartitions:
    """Have the database hash each partition, and read those whose checksum is new."""
    source, cache = run.job.table.source, _cache(run)
    empty = read(source.narrowed("false"))
    surveyor = _surveyor(run, empty.schema)
    queries = PartitionQueries(Database.of(source, run.job.base), source, empty.schema, surveyor.by)
    if not (checksums := queries.checksums(surveyor.ignored)):
        return _from_rows(run, read(source))
    check_count(len(checksums))
    labels, known = in_order(checksums), cache.read()
    names = {label: surveyor.name(empty.fingerprint, label, checksums[label]) for label in labels}
    asked = select(labels, run.options.partition, must_exist=False) if run.options.partition else labels
    wanted = [label for label in asked if run.options.force or names[label] not in known]
    rows = read(source if wanted == labels else queries.partitions(wanted)) if wanted else empty
    surveys = surveyor.pieces(rows)
    if (found := combined(surveys)).keys() != set(wanted):  # rows came or went between the two queries
        return _from_rows(run, rows if wanted == labels else read(source))
    known |= {names[label]: {label: found[label]} for label in wanted}
    cache.write({name: known[name] for name in names.values() if name in known})
    repeats = Repeats.of(
        run,
        surveyor.by,
        empty.schema,
        lambda unique: rows if wanted == labels else read(queries.repeating(unique)),
    )
    return SourcePartitions(
        surveyor,
        replace(rows, fingerprint=digest(list(names.values()))),
        surveys,
        labels,
        {label: known[name][label] for label, name in names.items() if name in known},
        repeats,
        lambda unread: read(queries.partitions(unread)),
        is_partial=wanted != labels,
    )


def _cache(run: RunContext) -> SurveyCache:
    assert run.record
    return SurveyCache(run.record.output / ".cache" / f"{run.job.name}.json", run.record.mirror)


def _surveyor(run: RunContext, schema: pa.Schema) -> Surveyor:
    table = run.job.table
    if table.incremental.merges and Key.of(table, schema) is None:
        raise InputError("Merging needs a `key` of the source's own columns, not of derived ones.")
    by = _partitioning(table, schema)
    ignored = [match_column(name, schema.names, "incremental.ignore") for name in table.incremental.ignore]
    if len(set(ignored)) == len(schema):
        raise InputError("`incremental.ignore` names every column, so no change could be seen. Remove some.")
    return Surveyor(by, sorted(ignored), run.work)


def _partitioning(table: Table, schema: pa.Schema) -> Partitioning:
    if (setting := table.partition_by) is None:
        return Partitioning()
    if setting.column in table.derived:
        raise InputError(
            f"`partition_by` needs a column that is published, and {setting.column!r} is derived. "
            "Name the column that it comes from, with `every: day`, `month` or `year`."
        )
    column = match_column(setting.column, schema.names, "partition_by")
    kind = schema.field(column).type
    dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if setting.every and not dated:
        raise InputError(f"`every` needs dates or times, but {column!r} holds {kind}. Remove it, or convert.")
    if pa.types.is_timestamp(kind) and not setting.every:
        raise InputError(f"{column!r} holds times. Write `partition_by: {{column: {column}, every: day}}`.")
    whole_numbers = pa.types.is_integer(getattr(kind, "value_type", kind))
    if not (dated or is_text(kind) or whole_numbers) or pa.types.is_nested(kind):
        raise InputError(f"Cannot partition by {column!r}, which holds {kind}. Use dates, integers or text.")
    return Partitioning(column, setting.every)
