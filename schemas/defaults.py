"""Give each table the keys of the config's `defaults` block that it does not set itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from farout.schemas.sections.column import both_levels
from farout.schemas.sections.delivery import publish_keys
from farout.schemas.sections.source import source_keys

_BLOCKS: dict[str, Callable[[Any], Any]] = {
    "source": source_keys,
    "publish": publish_keys,
    "treat": both_levels,
    "gates": lambda given: given,
}
"""The keys that are merged key by key, each with the function that spells out its short form."""

_LOCATIONS = {"url", "path", "catalog"}
_OF_A_LOCATION = _LOCATIONS | {"table", "query", "driver", "options", "format"}


def with_defaults(config: Any) -> Any:
    """Return a config's keys with `defaults` merged into each table. A malformed config is left as it is."""
    if not isinstance(config, dict):
        return config
    defaults, tables = config.get("defaults"), config.get("tables")
    if not (isinstance(defaults, dict) and isinstance(tables, dict)):
        return config
    merged = {
        name: _table(defaults, stated) if isinstance(stated, dict) else stated
        for name, stated in tables.items()
    }
    return config | {"tables": merged}


def _table(defaults: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    table = defaults | stated
    for key, spelt_out in _BLOCKS.items():
        if defaults.get(key) is not None and stated.get(key) is not None:
            table[key] = _block(spelt_out(defaults[key]), spelt_out(stated[key]))
    shared = publish_keys(defaults.get("publish"))
    if "publish" not in stated and isinstance(shared, dict) and not shared.keys() & {"table", "path"}:
        del table["publish"]  # the defaults say how to publish, but this table names no target
    return table


def _block(shared: Any, stated: Any) -> Any:
    if not (isinstance(shared, dict) and isinstance(stated, dict)):
        return stated
    locations = [{key: block[key] for key in block.keys() & _LOCATIONS} for block in (shared, stated)]
    if all(locations) and locations[0] != locations[1]:  # one server's password must not go to another
        shared = {key: value for key, value in shared.items() if key not in _OF_A_LOCATION}
    if "query" in stated:
        shared = {key: value for key, value in shared.items() if key != "table"}
    return shared | stated
