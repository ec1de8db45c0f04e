"""A Delta table as the target. A publish is one commit, whose metadata holds the mark."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from farout.publish.lakes.base import LakeTarget, condition
from farout.publish.separate import Change, Existing
from farout.publish.target import Rows
from farout.sources.lakes import delta

_MARK = "farout"


class Delta(LakeTarget):
    FORMAT = "delta"

    def describe(self, suffix: str) -> Existing | None:
        table = delta.open_table(self.place(suffix))
        self.check_place(suffix, is_table=table is not None)
        if table is None:
            return None
        with delta.explained(self.place(suffix)):
            # Each commit is a request, and the newest is farout's unless someone has compacted since.
            commits = (commit for newest in (1, 32, None) for commit in table.history(newest))
            marks = (commit[_MARK] for commit in commits if _MARK in commit)
            # Old commits expire. The description has the first mark, which still says whose table it is.
            comment = next(marks, table.metadata().description or "")
            return Existing(comment, pa.schema(table.schema().to_arrow()).names)

    def stamp(self) -> str | None:
        table = delta.open_table(self.place(""))
        return table and f"{table.metadata().id} {table.version()}"

    def commit(self, change: Change) -> None:
        deltalake, place = delta.library(), self.place(change.suffix)
        uri, storage_options = delta.address(place)
        options: dict[str, Any] = {} if change.same_columns else {"schema_mode": "overwrite"}
        if change.existing is None:
            self.make_folder(change.suffix)
            options = {"description": change.comment}
        if change.patch:
            options["predicate"] = condition(change.patch)
        with _stream_of(change.rows) as stream, delta.explained(place):
            deltalake.write_deltalake(
                uri,
                stream,
                mode="overwrite" if change.existing else "error",
                storage_options=storage_options,
                commit_properties=deltalake.CommitProperties(custom_metadata={_MARK: change.comment}),
                **options,
            )


@contextmanager
def _stream_of(rows: Rows) -> Iterator[pa.RecordBatchReader]:
    """Yield rows as a stream for deltalake. An error in reading them is raised as itself, not as its text."""
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from (batch for table in rows.read() for batch in table.to_batches())
        except (Exception, KeyboardInterrupt) as error:
            failures.append(error)
            raise

    try:
        yield pa.RecordBatchReader.from_batches(rows.schema, batches())
    except Exception as error:
        raise (failures or [error])[0] from None
