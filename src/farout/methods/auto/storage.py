"""The fitted columns as plain data: one array of numbers, and a JSON tree that points into it."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from farout.methods.auto.company import Company
from farout.methods.auto.digits import Digits
from farout.methods.auto.echo import Echo
from farout.methods.auto.groups import Listed
from farout.methods.auto.habits import Habits
from farout.methods.auto.model import Column, Model
from farout.stats.arrays import Floats

_CLASSES = {kind.__name__: kind for kind in (Column, Company, Digits, Echo, Habits, Listed, Model)}


def pack(columns: list[Column]) -> tuple[Any, Floats]:
    arrays: list[Floats] = []
    end = 0

    def plain(value: Any) -> Any:
        nonlocal end
        if isinstance(value, np.ndarray):
            arrays.append(value)
            end += len(value)
            return {"numbers": [end - len(value), end], "boolean": value.dtype == bool}
        if is_dataclass(value):
            return {"class": type(value).__name__} | {
                f.name: plain(getattr(value, f.name)) for f in fields(value)
            }
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    return plain(columns), np.concatenate(arrays, dtype=float)


def unpack(tree: Any, numbers: Floats) -> Any:
    if isinstance(tree, list):
        return [unpack(item, numbers) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "numbers" in tree:
        values = numbers[slice(*tree["numbers"])]
        return values != 0 if tree["boolean"] else values
    return _CLASSES[tree["class"]](
        **{name: unpack(item, numbers) for name, item in tree.items() if name != "class"}
    )
