"""Digests of a run's settings. A run or a partition is not redone while they and its rows are unchanged."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from farout import version
from farout.schemas.config import Job
from farout.schemas.contract import load_contract
from farout.schemas.modules import hash_user_modules
from farout.schemas.sections.scheduling import SchedulingKeys
from farout.secrets import mask
from farout.store.files import sha256

_FITTING = (
    *("group_by", "order_by", "columns", "method", "min_group_size", "small_groups"),
    *("contract", "derived", "exempt", "multivariate", "seed"),
)
_CLEANING = (*_FITTING, "key", "combine", "treat", "partition_by")
_CONTRACT_KEYS = ("name", "dtype", "nullable", "unique", "required", "regex", "strict", "ordered")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


class Digests:
    def __init__(self, job: Job) -> None:
        given = _without_defaults(job.table) | {"contract": _contract(job)}
        # A password is no part of a result, and must not be open to guessing from a hash.
        given |= mask({key: given[key] for key in ("source", "publish") if key in given})
        unrelated = (*SchedulingKeys.model_fields, "retention")
        self.settings = digest({k: v for k, v in given.items() if k not in unrelated}, version.VERSION)
        """Of every setting that affects a run's outputs."""
        self.cleaning = digest([given.get(key) for key in _CLEANING])
        """Of the settings that decide the cleaned rows, apart from the baseline."""
        given["columns"] = {
            name: [_without_defaults(column.method), column.missing]
            for name, column in (job.table.columns or {}).items()
        }
        self.fitting = digest([given.get(key) for key in _FITTING])
        """Of the settings that decide the fences."""


def _without_defaults(setting: Any) -> Any:
    """Return settings without their defaults, so that a release which adds a key changes no digest."""
    if isinstance(setting, list):
        return [_without_defaults(item) for item in setting]
    if isinstance(setting, dict):
        return {key: _without_defaults(value) for key, value in setting.items()}
    if not isinstance(setting, BaseModel):
        return setting
    fields = type(setting).model_fields
    given = {key: getattr(setting, key) for key in fields}
    return {
        key: _without_defaults(value)
        for key, value in given.items()
        if key == "name" or value != fields[key].default
    }


def _contract(job: Job) -> Any:
    """Return a contract's content. Pandera is loaded only for one that is Python code."""
    setting = job.table.contract
    if setting is None or isinstance(setting, dict):
        return setting
    if isinstance(setting, Path) or (isinstance(setting, str) and not re.fullmatch(r"[\w.]+:\w+", setting)):
        return sha256(job.base / setting) if (job.base / setting).is_file() else None
    schema = load_contract(setting, job.base).schema
    described = [
        [getattr(part, name, None) for name in _CONTRACT_KEYS]
        + [[check.name, _with_sorted_sets(check.statistics)] for check in part.checks]
        for part in (schema, *schema.columns.values())
    ]
    if not isinstance(setting, str):
        return described, None
    # A custom check is code, so the text of its modules is compared.
    return described, *hash_user_modules(setting.partition(":")[0], job.base).values()


def _with_sorted_sets(statistics: dict[str, Any] | None) -> dict[str, Any]:
    """Sort the sets in a check's arguments, since their order differs between processes."""
    items = (statistics or {}).items()
    return {
        key: sorted(map(str, value)) if isinstance(value, set | frozenset) else value for key, value in items
    }
