"""Check rows against a contract with Pandera, one batch at a time."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.contract.binding import ColumnRules, Unique, bind_columns
from farout.contract.frames import Layout, choose_layout, to_series
from farout.engine.expressions import Expressions
from farout.errors import InputError
from farout.schemas.contract import Contract
from farout.stats.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

_MANY_ROWS = 200_000
"""From here on, checking a text column's distinct values first saves more than the extra call costs."""


@dataclass(frozen=True)
class Failure:
    column: str | None
    """None for a check across columns."""
    check: str
    position: Ints
    missing: bool = False
    """Whether the check is that the column has a value."""


@dataclass(frozen=True)
class Checker:
    """A contract, bound to a table's columns."""

    contract: Contract
    by_column: dict[str, ColumnRules]
    sql_rules: Expressions
    unique: list[Unique]
    columns: list[str]
    """The columns that `failures` needs."""
    reads_any_column: bool
    """Some check or parser is given the whole frame."""

    @classmethod
    def bind(cls, contract: Contract, source: pa.Schema) -> Checker:
        from pandera.config import get_config_global

        if get_config_global().use_narwhals_backend:
            raise InputError(
                "Pandera's Narwhals backend does not say which rows fail a contract. "
                "Unset PANDERA_USE_NARWHALS_BACKEND."
            )
        schema = contract.schema
        by_column, unique = bind_columns(schema, source.names)
        for name, rules in by_column.items():
            for value_type in () if schema.parsers or rules.parsers else rules.types:
                value_type.check_source(source.field(name).type)
        sql_rules = Expressions.bind(
            {f"_farout_{i}": f"({rule}\n)::boolean" for i, rule in enumerate(contract.rules)}, source
        )
        grouped = any(check.groupby for rules in by_column.values() for check in rules.checks)
        wide = bool(schema.checks or schema.parsers or grouped)
        needed = [name for name in source.names if wide or name in by_column or name in sql_rules.needs.names]
        return cls(contract, by_column, sql_rules, unique, needed, wide)

    @property
    def notices(self) -> list[str]:
        if not (self.contract.schema.parsers or any(r.changes_values for r in self.by_column.values())):
            return []
        return ["The contract's parsers and defaults decide which rows pass. They change no stored value."]

    def narrowed(self, columns: Collection[str]) -> Checker:
        """Leave out the checks whose answers cannot depend on the given columns."""
        if self.reads_any_column:
            return self
        by_column = {name: rules for name, rules in self.by_column.items() if name in columns}
        needed = [name for name in self.columns if name in by_column or name in self.sql_rules.needs.names]
        return replace(self, by_column=by_column, columns=needed)

    def failures(self, table: pa.Table) -> list[Failure]:
        """Return every check that some row of the table fails."""
        frame, stored = self._parsed(table)
        found = []
        for name, rules in self.by_column.items():
            if not rules.nullable:
                found.append(
                    Failure(name, f"{name}: missing", np.flatnonzero(frame[name].isna()), missing=True)
                )
            for value_type in rules.types:
                value_type.check_source(stored[name])
                before = frame[name]
                after = value_type.convert(before, stored[name])
                found += [
                    Failure(name, f"{name}: {what}", np.flatnonzero(wrong))
                    for what, wrong in value_type.violations(before, after)
                ]
                if after is not before:
                    frame[name] = after
        found += self._run_checks(frame)
        if self.contract.rules:
            for rule, holds in zip(self.contract.rules, self.sql_rules.evaluate(table).columns, strict=True):
                found.append(Failure(None, rule, np.flatnonzero(~holds.fill_null(True).to_numpy())))
        return [failure for failure in found if len(failure.position)]

    def _parsed(self, table: pa.Table) -> tuple[pd.DataFrame, dict[str, pa.DataType]]:
        """Return the rows after the parsers and defaults, in Pandera's order, and each column's type."""
        import pandas as pd

        names = self.columns if self.reads_any_column else list(self.by_column)
        columns = {name: to_series(table[name], self._layout(name)) for name in names}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)
        stored = {name: table[name].type for name in names}
        frame_parsers = self.contract.schema.parsers
        try:
            for parser in frame_parsers:
                frame = _apply_parser(parser, frame.copy())
            for name, rules in self.by_column.items():
                series = frame[name] if rules.default is None else frame[name].fillna(rules.default)
                for parser in rules.parsers:
                    series = _apply_parser(parser, series.copy())
                if frame_parsers or rules.changes_values:
                    frame[name], stored[name] = series, pa.array(series, from_pandas=True).type
        except Exception as error:
            raise InputError(
                f"A parser or a `default` of the contract cannot run: {error!r}. Correct it."
            ) from None
        return frame, stored

    def _layout(self, name: str) -> Layout:
        if (rules := self.by_column.get(name)) is None:
            return Layout.PLAIN
        return choose_layout(rules.checks, rules.types, self.reads_any_column or rules.changes_values)

    def _run_checks(self, frame: pd.DataFrame) -> list[Failure]:
        checks = {
            name: self._needed(name, r.checks, frame[name]) for name, r in self.by_column.items() if r.checks
        }
        return _validate(frame, checks, self.contract.schema.checks)

    def _needed(self, name: str, checks: Sequence[Any], values: pd.Series) -> Sequence[Any]:
        """Leave out the checks that no row can fail."""
        import pandas as pd

        # A column with no value has no type to compare in, and only a check that minds nulls can fail it.
        if values.first_valid_index() is None:
            return [check for check in checks if not check.ignore_na]
        if (
            self._layout(name) is Layout.CATEGORIES
            and values.dtype == "category"
            and len(values) > _MANY_ROWS
        ):
            codes = np.arange(-1, len(values.cat.categories))  # each value once, and the missing one
            distinct = pd.DataFrame({name: pd.Categorical.from_codes(codes, dtype=values.dtype)})
            return checks if _validate(distinct, {name: checks}) else []
        return checks


def _validate(
    frame: pd.DataFrame, by_column: Mapping[str, Sequence[Any]], across: Sequence[Any] = ()
) -> list[Failure]:
    """Run Pandera's checks of single columns, and those `across` columns."""
    from pandera.config import config_context
    from pandera.errors import SchemaErrors
    from pandera.pandas import Column, DataFrameSchema

    # Pandera changes a check while it validates, so each thread takes copies.
    columns = {
        name: Column(checks=copy.deepcopy(list(c)), nullable=True) for name, c in by_column.items() if c
    }
    schema = DataFrameSchema(columns, checks=copy.deepcopy(list(across)))
    try:
        # PANDERA_VALIDATION_* in the environment would otherwise turn the checks off.
        with config_context(validation_enabled=True, validation_depth="SCHEMA_AND_DATA"):
            schema.validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        return [_failure(error) for error in errors.schema_errors]
    return []


def _apply_parser(parser: Any, data: Any) -> Any:
    parsed = parser(data).parser_output
    if not parsed.index.equals(data.index):
        raise ValueError("it must give one row for each row, in their order")
    return parsed


def _failure(error: Any) -> Failure:
    column, output = error.column_name, error.check_output
    check = error.check if isinstance(error.check, str) else error.check.error or error.check.name
    label = check if column is None else f"{column}: {check}"
    if not hasattr(output, "index"):
        if error.reason_code.name == "CHECK_ERROR":
            raise InputError(f"The contract's check {label!r} cannot run: {error.failure_cases}. Correct it.")
        raise InputError(
            f"The contract's check {label!r} failed for a batch as a whole. farout quarantines rows, so a "
            "check must give one answer per row. Use `gates` for conditions on the whole table."
        )
    passed = output.fillna(True).astype(bool)
    passed = passed.all(axis="columns") if passed.ndim == 2 else passed
    return Failure(column, label, passed.index[~passed].to_numpy(np.int64))
