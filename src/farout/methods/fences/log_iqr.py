"""Tukey's fences on the logarithm, for positive values with a long upper tail."""

from typing import Literal

from pydantic import Field

from farout.methods.fences.iqr import Iqr


class LogIqr(Iqr):
    name: Literal["log_iqr"] = "log_iqr"  # type: ignore[assignment]
    label = "Tukey's fences on the logarithm"
    transform: Literal["log"] = Field(default="log", description="Always the logarithm.")
