"""Read a table's target back, and compare it with the run folders that the record says it holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from farout.engine.workspace import Workspace
from farout.incremental.streams import snapshot_stream
from farout.incremental.survey import Survey, combined, sum_by_label
from farout.publish.content import Content
from farout.publish.publisher import describe, differences, publishing
from farout.reports.words import listing
from farout.schemas.config import Job
from farout.sources.extract import extract
from farout.sources.storable import TYPE_KEY
from farout.stats.hashing import mix, row_hashes
from farout.stats.types import is_numeric, is_text
from farout.store.partitions import Partitioning
from farout.store.record import Record


def target_problems(job: Job, record: Record) -> list[str]:
    """Return how the published table differs from the record. Raise if it cannot be read."""
    with publishing(job, record) as publisher, TemporaryDirectory(prefix="farout-") as scratch:
        if (current := publisher.ledger.current) is None:
            return []
        # A table that has lost its mark is a finding here, not a refusal.
        settings = publisher.target.settings.model_copy(update={"take_over": True})
        target = replace(publisher.target, settings=settings)
        mark, place = target.inspect()[0], f"{job.name}: {target.label()}"
        # A publish may have died between its switch and its entry.
        held = next((each for each in (current, publisher.ledger.wanted) if mark and mark.names(each)), None)
        if held is None:
            state = f"holds run {mark.run_id}" if mark else "is missing, or no longer farout's"
            return [f"{place} {state}, but the record says that it holds run {current.run_id}."]
        content = Content(record.output / job.name, publisher.ledger, held)
        if damage := differences(target.count(content.by), content.counts()):
            return [f"{place} differs from the record: {describe(damage)}. `farout run` repairs it."]
        expected, found = (
            content.rows(""),
            extract(target.as_source(), job.base, (), Workspace(Path(scratch))),
        )
        names = {name.casefold(): name for name in found.schema.names} | {n: n for n in found.schema.names}
        pairs = {name: names.get(name) or names.get(name.casefold(), "") for name in expected.schema.names}
        if missing := [name for name, own in pairs.items() if not own]:
            return [f"{place} lacks the column {listing(missing)}. `farout run --force` restores it."]
        fields = [f for f in expected.schema if _is_comparable(f, found.schema.field(pairs[f.name]).type)]
        schema = pa.schema((field.name, _plain(field.type)) for field in fields)
        by = content.by if set(content.by.columns) <= set(schema.names) else Partitioning()
        read_back = snapshot_stream(found).tables([pairs[name] for name in schema.names])
        want, have = _survey(expected.read(), schema, by), _survey(_renamed(read_back, schema), schema, by)
    if not (edited := [label for label in want if want[label] != have.get(label)]):
        return []
    where = f", in partition {listing(edited)}" if by.column else ""
    return [f"{place} has values that differ from the record{where}. `farout run --force` restores them."]


def _is_comparable(field: pa.Field, found: pa.DataType) -> bool:
    """Return whether a column reads back exactly. A database may respell JSON or an interval."""
    declared = (field.metadata or {}).get(TYPE_KEY, b"text").lower()
    if is_text(field.type):
        return is_text(found) and (b"char" in declared or declared == b"text")
    families = is_numeric, pa.types.is_boolean, pa.types.is_date, pa.types.is_timestamp
    return any(is_of(field.type) and is_of(found) for is_of in families)


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if is_text(kind) else kind


def _renamed(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    return (table.rename_columns(schema.names) for table in tables)


def _survey(tables: Iterable[pa.Table], schema: pa.Schema, by: Partitioning) -> Survey:
    alike = (table.select(schema.names).cast(schema, safe=False) for table in tables if len(schema))
    return combined(sum_by_label(by.labels(table), mix(row_hashes(table))) for table in alike)
