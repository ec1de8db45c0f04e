"""Find, treat and audit the outliers in warehouse tables, group by group."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farout.errors import FaroutError, InputError
from farout.version import VERSION

if TYPE_CHECKING:
    from farout.api.clean import clean
    from farout.api.result import Result

__version__ = VERSION
__all__ = ["FaroutError", "InputError", "Result", "clean"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts quickly.
    if name in ("clean", "Result"):
        return getattr(import_module(f"farout.api.{name.lower()}"), name)
    if name == "flows":
        return import_module("farout.flows")
    raise AttributeError(f"module 'farout' has no attribute {name!r}")
