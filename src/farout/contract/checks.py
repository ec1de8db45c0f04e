"""Check rows against a contract with Pandera, one batch at a time."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from farout.engine.expressions import Expressions
from farout.engine.names import is_numeric, is_text, match_column
from farout.errors import InputError
from farout.schemas.contract import Contract
from farout.stats.arrays import Bools, Ints
from farout.stats.floats import as_floats

if TYPE_CHECKING:
    import pandas as pd
    from pandera.pandas import DataFrameSchema


@dataclass(frozen=True)
class Failure:
    column: str | None
    """None for a check across columns."""
    check: str
    position: Ints


@dataclass(frozen=True)
class Checker:
    """A contract, fitted to a table's columns."""

    contract: Contract
    schema: DataFrameSchema
    """The checks that one row decides. Types are checked by value, since Pandera's coercion rounds."""
    kinds: dict[str, str]
    rules: Expressions
    unique: list[list[str]]
    """Sets of columns whose values must not repeat anywhere in the table."""
    columns: list[str]
    """The columns that `failures` needs."""
    categories: set[str]
    """Those whose checks give the same answers on coded text, which need not be decoded."""

    @classmethod
    def bind(cls, contract: Contract, source: pa.Schema) -> Checker:
        from pandera.config import get_config_global
        from pandera.pandas import Column, DataFrameSchema

        if get_config_global().use_narwhals_backend:
            raise InputError(
                "Pandera's Narwhals backend does not say which rows fail a contract. "
                "Unset PANDERA_USE_NARWHALS_BACKEND."
            )
        given, columns, kinds, unique = contract.schema, {}, {}, []
        for pattern, column in given.columns.items():
            for name in _matches(str(pattern), column, source.names):
                columns[name] = Column(checks=column.checks, nullable=column.nullable)
                kinds[name] = _kind(column.dtype or given.dtype, source.field(name))
                unique += [[name]] if column.unique else []
        if given.unique:
            sets = given.unique if isinstance(given.unique[0], list) else [given.unique]
            unique += [[match_column(name, source.names, "contract") for name in names] for names in sets]
        if given.strict is True and (extra := [name for name in source.names if name not in columns]):
            raise InputError(
                f"The contract is strict, and does not list {extra[0]!r}. Add that column to it."
            )
        if given.ordered and list(columns) != [name for name in source.names if name in columns]:
            raise InputError(
                "The contract is ordered, and the table's columns come in another order. Fix one."
            )
        rules = Expressions.bind(
            {f"_farout_{i}": f"({r}\n)::boolean" for i, r in enumerate(contract.rules)}, source
        )
        schema = DataFrameSchema(columns, checks=given.checks)
        wide = _is_wide(schema)
        needed = [name for name in source.names if wide or name in columns or name in rules.needs.names]
        categories = {
            name
            for name, column in columns.items()
            if not wide
            and kinds[name] in ("", "text")
            and all(c.name in ("isin", "notin") for c in column.checks)
        }
        return cls(contract, schema, kinds, rules, unique, needed, categories)

    def narrowed(self, columns: Collection[str]) -> Checker:
        """Without the checks whose answers cannot depend on the given columns."""
        if _is_wide(self.schema):
            return self
        schema = copy.copy(self.schema)
        schema.columns = {name: column for name, column in schema.columns.items() if name in columns}
        needed = [name for name in self.columns if name in schema.columns or name in self.rules.needs.names]
        return replace(self, schema=schema, columns=needed)

    def failures(self, table: pa.Table) -> list[Failure]:
        """Every check that some row of the table fails."""
        import pandas as pd
        from pandera.config import config_context
        from pandera.errors import SchemaErrors

        found, series = [], {}
        for name in self.columns:
            kind = self.kinds.get(name, "")
            series[name], wrong = _typed(table[name], kind, name in self.categories)
            if wrong is not None:
                found.append(Failure(name, f"{name}: not {kind}", np.flatnonzero(wrong)))
        mistyped = {failure.column: failure.position for failure in found}
        try:  # Pandera changes a schema while it validates, so each thread takes a copy
            schema = copy.deepcopy(self.schema)
            # PANDERA_VALIDATION_* in the environment would otherwise turn the checks off.
            with config_context(validation_enabled=True, validation_depth="SCHEMA_AND_DATA"):
                schema.validate(pd.DataFrame(series, copy=False), lazy=True, inplace=True)
        except SchemaErrors as errors:
            found += [_failure(error, mistyped) for error in errors.schema_errors]
        if self.contract.rules:
            for rule, holds in zip(self.contract.rules, self.rules.evaluate(table).columns, strict=True):
                found.append(Failure(None, rule, np.flatnonzero(~holds.fill_null(True).to_numpy())))
        return [failure for failure in found if len(failure.position)]


def _is_wide(schema: DataFrameSchema) -> bool:
    """Whether some check may read any column."""
    return bool(schema.checks) or any(c.groupby for column in schema.columns.values() for c in column.checks)


def _matches(pattern: str, column: Any, names: list[str]) -> list[str]:
    try:
        if column.regex and (matching := [name for name in names if re.match(pattern, name)]):
            return matching
        return [match_column(pattern, names, "contract")]
    except InputError:
        if column.required:
            raise
        return []


def _kind(dtype: Any, column: pa.Field) -> str:
    """What the contract's type asks of a value. Widths do not matter: a warehouse has its own."""
    text, kind = is_text(column.type), column.type
    kinds = {
        "an integer": (r"u?int\d*\b", is_numeric(kind) or text),
        "a number": ("float|double|decimal", is_numeric(kind) or text),
        "a date or time": ("date|timestamp", pa.types.is_temporal(kind) or text),
        "true or false": ("bool", pa.types.is_boolean(kind)),
        "text": ("(large_)?str", text or isinstance(kind, pa.BaseExtensionType)),
    }
    for name, (pattern, possible) in kinds.items():
        if dtype is not None and re.match(pattern, str(dtype).lower()):
            if not (possible or pa.types.is_null(kind)):
                raise InputError(
                    f"The contract says that {column.name!r} is {name}, but it holds {kind}. "
                    "Change its `dtype`, or the source."
                )
            return name
    return ""


def _typed(column: pa.ChunkedArray, kind: str, category: bool) -> tuple[pd.Series, Bools | None]:
    """A column for Pandera, and which of its values are not of the contract's kind."""
    import pandas as pd

    if pa.types.is_dictionary(column.type):
        if category:
            return column.to_pandas(use_threads=False), None
        column = column.cast(column.type.value_type)
    if is_numeric(column.type) and not pa.types.is_integer(column.type):
        values = column.to_numpy() if pa.types.is_floating(column.type) else as_floats(column)
        series, wrong = pd.Series(values, copy=False), None
    elif pa.types.is_temporal(column.type):
        series, wrong = column.to_pandas(date_as_object=False), None
    else:
        series, wrong = pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False), None
    if is_text(column.type) and kind not in ("", "text"):
        texts = series.astype(object)
        if kind == "a date or time":
            series = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True).dt.tz_localize(None)
        else:
            series = pd.to_numeric(texts.where(texts.notna(), None), errors="coerce").astype(float)
        wrong = (series.isna() & texts.notna()).to_numpy()
    if kind == "an integer" and not pa.types.is_integer(column.type) and not pa.types.is_null(column.type):
        values = series.to_numpy()
        broken = np.isinf(values) | (np.floor(values) < values)
        wrong = broken if wrong is None else wrong | broken
    return series, wrong


def _failure(error: Any, mistyped: dict[str | None, Ints]) -> Failure:
    column = error.column_name
    check = error.check if isinstance(error.check, str) else error.check.error or error.check.name
    label = check if column is None else f"{column}: {check}"
    output = error.check_output
    if check == "not_nullable":
        nulls = error.failure_cases["index"].to_numpy(np.int64)
        return Failure(column, f"{column}: missing", np.setdiff1d(nulls, mistyped.get(column, [])))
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
