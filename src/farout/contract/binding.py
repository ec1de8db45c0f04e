"""Match a Pandera schema to a table's columns, and refuse by name what farout cannot honour."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from farout.contract.dtypes import ValueType
from farout.engine.names import folded, match_column
from farout.errors import InputError

if TYPE_CHECKING:
    from pandera.pandas import DataFrameSchema


@dataclass(frozen=True)
class ColumnRules:
    """All that a schema says about one column. Several patterns may match it, and then all apply."""

    checks: list[Any]
    types: list[ValueType]
    nullable: bool
    default: Any
    parsers: list[Any]

    @property
    def changes_values(self) -> bool:
        return bool(self.parsers) or self.default is not None


@dataclass(frozen=True)
class Unique:
    """Columns whose values together must not repeat anywhere in the table."""

    columns: tuple[str, ...]
    report: str = "all"
    """Which rows of a repeated value fail, as in Pandera: `all`, `exclude_first` or `exclude_last`."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)


def bind_columns(schema: DataFrameSchema, names: list[str]) -> tuple[dict[str, ColumnRules], list[Unique]]:
    """Return the rules of each column that the schema covers, and the sets that must be unique."""
    import pandas as pd

    listed = [
        (name, column)
        for key, column in schema.columns.items()
        for name in _matches(schema, str(key), column, names)
    ]
    levels = list(_index_levels(schema, names))
    _check_layout(schema, [name for name, _ in listed], [name for name in names if name not in dict(levels)])
    if schema.dtype is not None and not schema.columns:
        from pandera.pandas import Column

        listed = [(name, Column(nullable=True)) for name in names]
    by_name: dict[str, list[Any]] = {}
    for name, component in (*listed, *levels):
        by_name.setdefault(name, []).append(component)
    rules = {
        name: ColumnRules(
            checks=[check for each in components for check in each.checks],
            types=[
                ValueType.of(name, schema.dtype or each.dtype, each.coerce or schema.coerce)
                for each in components
            ],
            nullable=all(each.nullable for each in components),
            default=next((each.default for each in components if pd.notna(each.default)), None),
            parsers=[parser for each in components for parser in each.parsers],
        )
        for name, components in by_name.items()
    }
    unique = [Unique((name,), each.report_duplicates) for name, each in (*listed, *levels) if each.unique]
    for owner in (schema, schema.index) if hasattr(schema.index, "indexes") else (schema,):
        stated = owner.unique or []
        for together in stated if stated and isinstance(stated[0], list) else filter(None, [stated]):
            columns = tuple(match_column(name, names, "contract") for name in together)
            unique.append(Unique(columns, owner.report_duplicates))
    for name in {name for each in unique for name in each}:
        if schema.parsers or (name in rules and rules[name].changes_values):
            raise _unsupported(
                f"wants {name!r} `unique` after a parser or a `default`, but farout compares stored values",
                "Convert the values in the source's `query`",
            )
    return rules, list(dict.fromkeys(unique))


def _matches(schema: DataFrameSchema, pattern: str, column: Any, names: list[str]) -> list[str]:
    if hasattr(column, "build_parse_context"):
        raise _unsupported(f"derives {pattern!r} with a parser, and farout adds no column", "Use `derived`")
    try:
        if column.regex and (matching := [name for name in names if re.match(pattern, name)]):
            return matching
        return [match_column(pattern, names, "contract")]
    except re.error as error:
        raise InputError(
            f"The contract's column pattern {pattern!r} is invalid: {error}. Correct it."
        ) from None
    except InputError:
        if not column.required:
            return []
        if schema.add_missing_columns or schema.parsers:
            feature = "`add_missing_columns`" if schema.add_missing_columns else "a parser"
            problem = f"relies on {feature} for {pattern!r}, and farout adds no column"
            raise _unsupported(problem, "Add it in the source's `query`, or set `required: false`") from None
        raise


def _index_levels(schema: DataFrameSchema, names: list[str]) -> Iterator[tuple[str, Any]]:
    """Match each level of the schema's index to the column of its name. A table has no other index."""
    for level in getattr(schema.index, "indexes", [schema.index] if schema.index is not None else []):
        if level.name is not None and folded(str(level.name)) in map(folded, names):
            yield match_column(str(level.name), names, "contract"), level
        elif level.checks or level.unique or level.name or not re.match("int|none", str(level.dtype).lower()):
            raise _unsupported(
                "checks the `index`, which is no column of the table",
                "Make it a column with reset_index(), and give the `index` that column's `name`",
            )


def _check_layout(schema: DataFrameSchema, listed: list[str], names: list[str]) -> None:
    known = dict.fromkeys(listed)
    if schema.strict and (extra := next((name for name in names if name not in known), None)):
        if schema.strict == "filter":
            problem = f"has `strict: filter`, which would drop {extra!r}, and farout drops no column"
            raise _unsupported(problem, "Select the columns in the source's `query`")
        raise InputError(f"The contract is strict, and does not list {extra!r}. Add that column to it.")
    if schema.ordered and list(known) != [name for name in names if name in known]:
        raise InputError("The contract is ordered, and the table's columns come in another order. Fix one.")


def _unsupported(problem: str, advice: str) -> InputError:
    return InputError(f"The contract {problem}. {advice}, or take that out of the contract.")
