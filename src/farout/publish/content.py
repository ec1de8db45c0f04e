"""The tables of a publish, read from committed run folders."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.access import Access
from farout.engine.outputs import files
from farout.engine.snapshot import decoded
from farout.errors import InputError
from farout.publish.history import History, Publication
from farout.publish.target import Delivery, Patch, Rows
from farout.stats.views import unviewed
from farout.store.folder import RunFolder
from farout.store.partitions import labels
from farout.store.staging import check_folder

_OUTPUTS = {"": "treated", "_flags": "flagged", "_quarantine": "quarantine"}
_RUN, _PARTITION = "_run_id", "_partition"


@dataclass(frozen=True)
class Content:
    folder: Path
    """The table's folder of runs."""
    history: History
    publication: Publication
    trusted: set[str] = field(default_factory=set)
    """The runs whose files are known to match their hashes."""

    def delivery(self, suffix: str) -> Delivery:
        output = _OUTPUTS[suffix]
        return Delivery(suffix, partial(self._rows, output, None), partial(self._since, output))

    def access(self) -> Access | None:
        """Return who may read the source of the newest run that supplies rows."""
        run_id = max((self.publication.partitions or {}).values(), default=self.publication.run_id)
        self._check([run_id])
        return RunFolder(self.folder / run_id).access

    def _since(self, output: str, run_id: str) -> Patch | None:
        older, by = self.history.find(run_id), self.publication.partition_by
        if older is None or by is None or (changed := self.publication.changed_since(older)) is None:
            return None
        column, every = (by["column"], by["every"]) if output == "treated" else (_PARTITION, None)
        return Patch(self._rows(output, set(changed)), column, every, changed)

    def _rows(self, output: str, only: Collection[str] | None) -> Rows:
        """One output of the runs that supply the partitions `only`, or all of them."""
        supplies: dict[str, list[str]] = {}
        for label, run_id in (self.publication.partitions or {}).items():
            if only is None or label in only:
                supplies.setdefault(run_id, []).append(label)
        supplies = dict(sorted(supplies.items())) or {self.publication.run_id: []}
        self._check(supplies)
        schema = _common([self._schema(run_id, output) for run_id in reversed(supplies)])

        def read() -> Iterator[pa.Table]:
            for run_id, own in supplies.items():
                yield from (_conformed(table, schema) for table in self._tables(run_id, output, own))

        return Rows(schema, read)

    def _check(self, run_ids: Collection[str]) -> None:
        hashes = {entry["run_id"]: entry.get("manifest") for entry in self.history.of_kind("run")}
        for run_id in sorted(set(run_ids) - self.trusted):
            folder = self.folder / run_id
            if (
                problems := check_folder(folder, hashes[run_id])
                if folder.is_dir()
                else ["its folder is gone"]
            ):
                raise InputError(
                    f"Run {run_id} cannot be published: {problems[0]}. Put back a copy of {folder}, "
                    "or publish a new run with `farout run --force`."
                )
            self.trusted.add(run_id)

    def _schema(self, run_id: str, output: str) -> pa.Schema:
        schema = pq.read_schema(files(self.folder / run_id, output)[0])
        if output == "treated":
            return schema
        if output == "flagged":
            schema = _opened(pa.Table.from_batches([], schema)).schema
        added = [_RUN, _PARTITION] if self.publication.partition_by else [_RUN]
        if taken := set(added) & set(schema.names):
            raise InputError(
                f"The published quarantine adds a column {taken.pop()!r}. Rename the source's own."
            )
        return pa.schema([*schema, *(pa.field(name, pa.string()) for name in added)])

    def _tables(self, run_id: str, output: str, own: list[str]) -> Iterator[pa.Table]:
        folder, by = self.folder / run_id, self.publication.partition_by
        if by and not own:
            return
        of_rows = None
        for table in row_groups(files(folder, output)):
            if output != "treated":
                table = _opened(table) if output == "flagged" else table
                table = table.append_column(_RUN, pa.repeat(run_id, table.num_rows))
            if by:
                if output == "flagged":
                    of_rows = (
                        _labels_by_row(folder, by["column"], by["every"]) if of_rows is None else of_rows
                    )
                    found = of_rows.take(pc.subtract(table["row"], 1).combine_chunks())
                else:
                    found = labels(table[by["column"]], by["every"])
                if output != "treated":
                    table = table.append_column(_PARTITION, found.cast(pa.string()))
                table = filtered(table, among(found, own))
            yield table


def row_groups(paths: list[Path], columns: list[str] | None = None) -> Iterator[pa.Table]:
    for path in paths:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            groups = (file.read_row_group(index, columns) for index in range(file.num_row_groups))
            yield from (group for group in groups if group.num_rows)


def filtered(table: pa.Table, chosen: pa.BooleanArray) -> pa.Table:
    return decoded(unviewed(table).filter(chosen), table.schema)


def among(found: pa.DictionaryArray, wanted: Collection[str]) -> pa.BooleanArray:
    return pc.is_in(found.dictionary, pa.array(wanted, pa.string())).take(found.indices)


def _labels_by_row(folder: Path, column: str, every: str | None) -> pa.DictionaryArray:
    """The partition of each of a run's rows. Those not in the quarantine are in the treated table."""
    chunks = [
        labels(table[column], every)  # type: ignore[arg-type]
        for output in ("treated", "quarantine")
        for table in row_groups(files(folder, output), [column])
    ]
    found = pa.chunked_array(chunks).unify_dictionaries().combine_chunks()
    removed = np.zeros(len(found), bool)
    for table in row_groups(files(folder, "quarantine"), ["_row"]):
        removed[table["_row"].to_numpy() - 1] = True
    kept = len(found) - int(removed.sum())
    return found.take(np.where(removed, kept + np.cumsum(removed), np.cumsum(~removed)) - 1)


def _opened(flags: pa.Table) -> pa.Table:
    """`key` and `group` as plain columns, such as `key_id`, which any database can join on."""
    columns: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(flags.column_names, flags.columns, strict=True):
        if pa.types.is_struct(column.type):
            columns |= {f"{name}_{f.name}": c for f, c in zip(column.type, column.flatten(), strict=True)}
        else:
            columns[name] = column
    return pa.table(columns)


def _common(schemas: list[pa.Schema]) -> pa.Schema:
    """A schema for runs between which the source's columns may have changed. The newest comes first."""
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    try:
        merged = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The published partitions no longer agree on a column's type ({error}). "
            "Redo them all with `farout run --force`."
        ) from None
    return pa.schema(each.with_nullable(True) for each in merged)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    names = set(table.column_names)
    columns = [table[f.name] if f.name in names else pa.nulls(table.num_rows, f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)
