"""Find, treat and audit the outliers in warehouse tables, group by group."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from farout.errors import FaroutError, InputError
from farout.version import VERSION

if TYPE_CHECKING:
    from farout.api.clean import clean
    from farout.api.result import Result

__version__ = VERSION
__all__ = ["FaroutError", "InputError", "Result", "clean"]

# Pandera sets this on import if it is unset. Arrow would then take 09:00+02:00 from Python for 09:00 UTC.
os.environ["PYARROW_IGNORE_TIMEZONE"] = ""


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts quickly.
    if name in ("clean", "Result"):
        return getattr(import_module(f"farout.api.{name.lower()}"), name)
    if name == "flows":
        return import_module("farout.flows")
    raise AttributeError(f"module 'farout' has no attribute {name!r}")
