"""Load an input contract: a Pandera schema in YAML, inline, or as a Python model."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.errors import InputError, did_you_mean
from farout.schemas.documents import Document, read_document
from farout.schemas.modules import import_current
from farout.settings import listed

if TYPE_CHECKING:
    from pandera.pandas import DataFrameSchema

_ROW_CHECKS = (
    *("equal_to", "not_equal_to", "greater_than", "greater_than_or_equal_to", "less_than"),
    *("less_than_or_equal_to", "in_range", "isin", "notin", "str_contains", "str_endswith", "str_length"),
    *("str_matches", "str_startswith", "eq", "ne", "gt", "ge", "lt", "le", "between"),
)
_COMMON_KEYS = (
    *("checks", "unique", "coerce", "name", "title", "description", "report_duplicates", "dtype"),
    *("drop_invalid_rows", "metadata"),
)
_COLUMN_KEYS = (*_COMMON_KEYS, "nullable", "required", "regex", "default", *_ROW_CHECKS)
_SCHEMA_KEYS = (
    *_COMMON_KEYS,
    *("columns", "rules", "strict", "ordered", "schema_type", "api", "version", "index", "multiindex"),
    *("unique_column_names", "add_missing_columns", "dataframe_library"),
)


@dataclass(frozen=True)
class Contract:
    schema: DataFrameSchema
    rules: tuple[str, ...] = ()
    """SQL conditions across columns that each row must meet. YAML has no other way to state them."""
    plain: dict[str, Any] | None = None
    """The contract as data, or None where it is Python code."""


def load_contract(setting: Any, base: Path) -> Contract:
    """Load the contract that a table's `contract` key gives."""
    if isinstance(setting, dict):
        return _from_document(Document(setting, "contract"))
    if isinstance(setting, str) and re.fullmatch(r"[\w.]+:\w+", setting):
        setting = _imported(setting, base)
    elif isinstance(setting, str | Path):
        return _from_document(read_document(base / setting))
    from pandera.pandas import DataFrameSchema

    schema = setting.to_schema() if hasattr(setting, "to_schema") else setting
    if not isinstance(schema, DataFrameSchema):
        raise InputError("`contract` must be a YAML file, a mapping, or a model from `pandera.pandas`.")
    return Contract(schema)


def _imported(reference: str, base: Path) -> Any:
    module, name = reference.split(":")
    try:
        return getattr(import_current(module, base), name)
    except Exception as error:
        raise InputError(
            f"Cannot load the contract {reference}: {error}. Put its module beside the config, or install it."
        ) from None


def _from_document(document: Document) -> Contract:
    from pandera.io.pandas_io import deserialize_schema

    data = copy.deepcopy(document.data)
    _check_keys(document, [], data, _SCHEMA_KEYS)
    columns = data.get("columns") or {}
    if not isinstance(columns, list):  # Pandera lists columns whose names are not text
        _check_keys(document, ["columns"], columns, columns)
        data["columns"] = {str(name): column or {} for name, column in columns.items()}
    for section, parts in (("columns", columns), ("index", listed(data.get("index") or []))):
        for name, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            _check_keys(document, [section, name], part or {}, _COLUMN_KEYS)
            if not isinstance(checks := (part or {}).get("checks") or {}, list):
                _check_keys(document, [section, name, "checks"], checks, _ROW_CHECKS)
    rules = tuple(str(rule) for rule in listed(data.pop("rules", [])))
    try:
        return Contract(deserialize_schema(data), rules, document.data)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise InputError(f"{document.name}: Pandera cannot read this contract: {error}. Fix it.") from None


def _check_keys(document: Document, keys: list[str | int], given: Any, known: Collection[str]) -> None:
    """Refuse a misspelt key, which Pandera would ignore together with its check."""
    if not isinstance(given, dict):
        raise InputError(f"{document.where(keys)}: expected `key: value` lines here. Check the indentation.")
    for key in given:
        if key not in known:
            hint = did_you_mean(str(key), known)
            raise InputError(f"{document.where([*keys, key])}: unknown key {key!r}. {hint}")
