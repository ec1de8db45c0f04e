"""The Prefect flow, the server it runs on, and what starts it."""

from typing import TYPE_CHECKING, Any

from farout.flows.server.environment import switch_off_telemetry

if TYPE_CHECKING:
    from farout.flows.cleaning import TablesNotCleaned, clean_tables

__all__ = ["TablesNotCleaned", "clean_tables"]


def __getattr__(name: str) -> Any:
    # Prefect reads its settings when it is imported, so that waits until the flow is asked for.
    if name not in __all__:
        raise AttributeError(f"module 'farout.flows' has no attribute {name!r}")
    switch_off_telemetry()
    from farout.flows import cleaning

    return getattr(cleaning, name)
