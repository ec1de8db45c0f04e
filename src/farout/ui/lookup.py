"""Find rows in a run folder by their values, with DuckDB."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.parquet as pq

from farout import sql
from farout.stats.arrays import Ints
from farout.store.folder import RunFolder, table_files

if TYPE_CHECKING:
    import duckdb

Values = Mapping[str, str | None]
"""Values by column, as `row_texts` gives them."""


class Lookup:
    """Queries on the run folders of one output folder. They can read no other file."""

    def __init__(self, output: str) -> None:
        self._database = sql.connect()
        self._database.execute("set allowed_directories = ?", [[output]])
        self._database.execute("set global TimeZone = 'UTC'; set enable_external_access = false")

    def rows_with(self, folder: RunFolder, values: Values, most: int) -> Ints:
        """The first source rows that have these values."""
        with self._source(folder, values) as source:
            return _source_rows(folder, source.order("_quarantined, _position").limit(most))

    def rows_near(self, folder: RunFolder, values: Values, order_by: str | None, at: str, most: int) -> Ints:
        """Of the rows with these values, the `most` on each side of `at`: a value of `order_by`, or a row."""
        with self._source(folder, values) as source:
            if order_by:
                order, anchor = sql.identifier(order_by), _typed(source, order_by, at)
            else:
                position = int(at) - 1 - np.searchsorted(folder["quarantine"].rows, int(at))
                order, anchor = "_position", f"case when _quarantined then {int(at)} else {position} end"
            before = source.filter(f"{order} <= {anchor}").order(f"{order} desc, _position").limit(most)
            after = source.filter(f"{order} > {anchor}").order(f"{order}, _position").limit(most)
            return np.union1d(_source_rows(folder, before), _source_rows(folder, after))

    @contextmanager
    def _source(self, folder: RunFolder, values: Values) -> Iterator[duckdb.DuckDBPyRelation]:
        """The treated and the quarantined rows that have these values, with their derived columns.

        `_position` counts the treated table's rows from 0. For a quarantined row it is the source row.
        """
        treated = table_files(folder.path, "treated")
        starts = np.cumsum([0, *(pq.read_metadata(path).num_rows for path in treated[:-1])]).tolist()
        position = (
            f"file_row_number + {starts}[file_index::bigint + 1]" if len(starts) > 1 else "file_row_number"
        )
        query = f"select *, false as _quarantined, {position} as _position from {_scan(folder, 'treated')}"
        if len(folder["quarantine"]):
            query += (
                " union all select * exclude (_row, _reason, _raw), true, _row "
                f"from {_scan(folder, 'quarantine')}"
            )
        with self._database.cursor() as cursor:
            source = cursor.sql(query)
            for name, text in folder.derived.items():
                source = source.project(f"*, try({text}\n) as {sql.identifier(name)}")
            for name, value in values.items():
                test = "is null" if value is None else f"= {_typed(source, name, value)}"
                source = source.filter(f"{sql.identifier(name)} {test}")
            yield source


def _scan(folder: RunFolder, name: str) -> str:
    paths = ", ".join(sql.literal(glob.escape(str(path))) for path in table_files(folder.path, name))
    return f"read_parquet([{paths}], hive_partitioning = false)"


def _typed(source: duckdb.DuckDBPyRelation, column: str, text: str) -> str:
    """SQL for `text` as a value of the column's type, which is NULL if it cannot be one."""
    kind = str(source.project(sql.identifier(column)).types[0])
    rounded = (
        "INT" in kind and kind != "INTERVAL" and not re.fullmatch(r"\s*[-+]?\d+\s*", text)
    )  # 2.6 would be 3
    return "null" if rounded or "\0" in text else f"try_cast({sql.literal(text)} as {kind})"


def _source_rows(folder: RunFolder, found: duckdb.DuckDBPyRelation) -> Ints:
    columns = found.project("_quarantined, _position").fetchnumpy()
    position, removed = np.asarray(columns["_position"], np.int64), folder["quarantine"].rows
    treated_before = removed - 1 - np.arange(len(removed))
    rows = position + 1 + np.searchsorted(treated_before, position, "right")
    return np.sort(np.where(np.asarray(columns["_quarantined"]), position, rows))
