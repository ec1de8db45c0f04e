"""Convert a fitted model to plain data and back, under names that do not depend on the code's."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]

_CLASSES: dict[str, type[Any]] = {}
_STORED_NAMES: dict[type[Any], tuple[str, dict[str, str]]] = {}


def stored(name: str, keys: str) -> Callable[[type[T]], type[T]]:
    """Register a dataclass for storage: its stored name, and one stored key for each field, in order."""

    def register(kind: Any) -> Any:
        _CLASSES[name] = kind
        _STORED_NAMES[kind] = name, dict(zip(keys.split(), (f.name for f in fields(kind)), strict=True))
        return kind

    return register


def stored_names() -> dict[str, list[str]]:
    """The keys of each stored type."""
    return {name: list(keys) for name, keys in _STORED_NAMES.values()}


def pack(model: object) -> tuple[Any, Arrays]:
    """A JSON tree, and one flat array for each number type, into which the tree points."""
    parts, ends = defaultdict[str, list[NDArray[Any]]](list), Counter[str]()
    pointers: dict[int, dict[str, Any]] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if id(value) not in pointers:
                kind = value.dtype.name
                pointers[id(value)] = {"array": kind, "start": ends[kind], "shape": list(value.shape)}
                parts[kind].append(value.ravel())
                ends[kind] += value.size
            return pointers[id(value)]
        if type(value) in _STORED_NAMES:
            name, keys = _STORED_NAMES[type(value)]
            return {"type": name} | {key: plain(getattr(value, field)) for key, field in keys.items()}
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    return plain(model), {kind: np.concatenate(arrays) for kind, arrays in parts.items()}


def unpack(tree: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """The model that `pack` was given."""
    if isinstance(tree, list):
        return tuple(unpack(item, arrays) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        start, shape = tree["start"], tree["shape"]
        return arrays[tree["array"]][start : start + prod(shape)].reshape(shape)
    kind = _CLASSES[tree["type"]]
    return kind(**{field: unpack(tree[key], arrays) for key, field in _STORED_NAMES[kind][1].items()})
