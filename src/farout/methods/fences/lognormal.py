"""The z-score on the logarithm."""

from typing import Literal

from pydantic import Field

from farout.methods.fences.zscore import ZScore


class LogNormal(ZScore):
    name: Literal["lognormal"] = "lognormal"  # type: ignore[assignment]
    label = "z-score on the logarithm"
    transform: Literal["log"] = Field(default="log", description="Always the logarithm.")
