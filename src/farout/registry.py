"""Config types for a family of plug-ins, such as the methods, chosen by `name`."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from farout.errors import did_you_mean
from farout.settings import Settings


def by_name(kinds: Sequence[type[Settings]]) -> dict[str, Any]:
    return {kind.model_fields["name"].default: kind for kind in kinds}


def choice_of(registry: dict[str, Any], noun: str) -> Any:
    """Build the type of a setting that is `NAME`, or `{name: NAME, ...}` with that plug-in's settings."""

    def named(given: Any) -> Any:
        if isinstance(given, Settings):
            return given
        settings = given if isinstance(given, dict) else {"name": given}
        if "name" not in settings:
            # A plug-in with a setting of its own name needs no `name`, as in {value: 100}.
            settings = settings | {"name": next((key for key in settings if key in registry), "")}
        if (name := str(settings["name"])) not in registry:
            problem = f"unknown {noun} {name!r}" if name else f"the {noun} needs a `name`"
            raise ValueError(f"{problem}. {did_you_mean(name, registry)}")
        return settings

    union = Annotated[reduce(operator.or_, registry.values()), Field(discriminator="name")]  # type: ignore[valid-type]
    return Annotated[union, BeforeValidator(named)]
