"""A length of time, as people write it."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator

_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


def as_timedelta(text: str) -> timedelta:
    """Parse a duration such as `36h`, `90 min` or `2 days`."""
    found = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) *([a-z]+)", text.strip())
    unit = found and next((unit for unit in _UNITS if unit.startswith(found[2])), None)
    if not found or not unit:
        raise ValueError(f"{text!r} is not a length of time. Write it as `90 min`, `36h`, `2 days` or `1w`.")
    return timedelta(**{unit: float(found[1])})


def _checked(text: str) -> str:
    as_timedelta(text)
    return text


Duration = Annotated[str, AfterValidator(_checked)]
