"""JSON that any parser reads: no NaN, no infinity, no NumPy types."""

import json
import math
from typing import Any


def plain(data: Any) -> Any:
    """Convert to dicts, lists, text, finite numbers and None."""
    if isinstance(data, float):  # first, since a report has many thousands
        return float(data) if math.isfinite(data) else None
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [plain(value) for value in data]
    if hasattr(data, "tolist"):
        return plain(data.tolist())
    return data if data is None or isinstance(data, (str, int)) else str(data)


def to_json(data: Any) -> str:
    return json.dumps(plain(data), indent=1, ensure_ascii=False) + "\n"
