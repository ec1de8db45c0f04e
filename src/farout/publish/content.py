"""The tables of a publication, read from committed run folders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from farout.access import Access
from farout.errors import InputError
from farout.publish.cell_tables import cell_rows, cell_schema, source_columns
from farout.publish.target import Rows
from farout.store.column_types import common_schema, conform
from farout.store.folder import RunFolder, table_files
from farout.store.ledger import Ledger, Publication, Version
from farout.store.partition_rows import filtered, joined, read_batches, read_partitions
from farout.store.partitions import Partitioning
from farout.store.staging import check_folder

OUTPUTS = {"": "treated", "_flags": "flagged", "_quarantine": "quarantine"}
OUTPUTS |= {"_changes": "changes", "_reviews": "reviews"}
"""The run's table that each suffix is made from."""
RUN, PARTITION = "_run_id", "_partition"


@dataclass(frozen=True)
class Content:
    folder: Path
    """The table's folder of runs."""
    ledger: Ledger
    publication: Publication
    checked: set[str] = field(default_factory=set)
    """The runs whose files are known to match their hashes."""

    @property
    def by(self) -> Partitioning:
        return Partitioning.of(self.publication.by)

    def access(self) -> Access | None:
        """Return who may read the source of the newest run that supplies rows."""
        return RunFolder(self._existing(max(self._supplies()))).access

    def rows(self, suffix: str, only: Collection[str] | None = None) -> Rows:
        """Return one table's rows in the partitions `only`, or in all."""
        supplies = self._supplies(only)
        for run_id in supplies:
            self._check(run_id)
        schema = self.schema(suffix)

        def read() -> Iterator[pa.Table]:
            for run_id, labels in supplies.items():
                yield from (conform(table, schema) for table in self._tables(run_id, OUTPUTS[suffix], labels))

        return Rows(schema, lambda: joined(read()))

    def schema(self, suffix: str) -> pa.Schema:
        """Return the schema of one whole table. Only one run is opened for each schema that runs had."""
        newest = {self.ledger.runs[run_id].get("schema", run_id): run_id for run_id in self._supplies()}
        run_ids = sorted(newest.values(), reverse=True)
        present = [run_id for run_id in run_ids if (self.folder / run_id).is_dir()] or run_ids
        return common_schema([self._schema(run_id, OUTPUTS[suffix]) for run_id in present])

    def counts(self) -> dict[str, int]:
        """Return how many rows the treated table has in each partition."""
        counts: dict[str, int] = {}
        for run_id, labels in self._supplies().items():
            known = {label: Version(label, self.ledger.runs[run_id]).contents for label in labels}
            if all(known.values()):
                counts |= {label: contents["treated"] for label, contents in known.items()}
            else:
                found = self.by.count(
                    read_batches(table_files(self._existing(run_id), "treated"), self.by.columns)
                )
                counts |= {label: found[label] for label in labels}
        return counts

    def _supplies(self, only: Collection[str] | None = None) -> dict[str, set[str]]:
        """Return the partitions that each run supplies, oldest run first."""
        supplies = defaultdict[str, set[str]](set)
        for label, run_id in self.publication.suppliers.items():
            if only is None or label in only:
                supplies[run_id].add(label)
        if only is None and not supplies:
            return {self.publication.run_id: set()}
        return dict(sorted(supplies.items()))

    def _existing(self, run_id: str) -> Path:
        if not (self.folder / run_id).is_dir():
            raise self._damaged(run_id, "its folder is gone")
        return self.folder / run_id

    def _check(self, run_id: str) -> None:
        if run_id not in self.checked:
            manifest_hash, tables = (
                self.ledger.runs[run_id]["manifest"],
                (*OUTPUTS.values(), "inputs/reviews"),
            )
            if problems := check_folder(self._existing(run_id), manifest_hash, tables):
                raise self._damaged(run_id, problems[0])
            self.checked.add(run_id)

    def _damaged(self, run_id: str, problem: str) -> InputError:
        return InputError(
            f"Run {run_id} cannot be published: {problem}. Put back a copy of {self.folder / run_id}, "
            "or publish a new run with `farout run --force`."
        )

    def _schema(self, run_id: str, output: str) -> pa.Schema:
        if output in ("treated", "quarantine"):
            schema = pq.read_schema(table_files(self._existing(run_id), output)[0])
        else:
            schema = cell_schema(RunFolder(self._existing(run_id)), output)
        if output == "treated":
            return schema
        added = [RUN, PARTITION] if self.by.column else [RUN]
        if taken := set(added) & set(schema.names):
            raise InputError(
                f"The published quarantine adds a column {taken.pop()!r}. Rename the source's own."
            )
        return pa.schema([*schema, *(pa.field(name, pa.string()) for name in added)])

    def _tables(self, run_id: str, output: str, labels: set[str]) -> Iterator[pa.Table]:
        path, by = self.folder / run_id, self.by
        if output == "treated":
            yield from read_partitions(path, output, by, labels)
            return
        folder = RunFolder(path)
        whole_rows = output == "quarantine"
        for table in read_batches(table_files(path, output)) if whole_rows else cell_rows(folder, output):
            located = table if whole_rows or not by.column else source_columns(folder, table, by.columns)
            table = table.append_column(RUN, pa.repeat(run_id, table.num_rows))
            if by.column:
                table = table.append_column(PARTITION, by.labels(located).cast(pa.string()))
            yield filtered(table, by.within(located, labels))
