"""How one column is assessed and treated."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from farout.methods.base import Method
from farout.methods.registry import METHODS, MULTIVARIATE
from farout.registry import choice_of
from farout.settings import Names, Settings, listed
from farout.treatments.base import Treatment
from farout.treatments.registry import TREATMENTS

if TYPE_CHECKING:
    MethodSetting = Method
    MultivariateSetting = Method
    TreatmentSetting = Treatment
else:
    MethodSetting = choice_of(METHODS, "method")
    MultivariateSetting = choice_of(MULTIVARIATE, "multivariate method")
    TreatmentSetting = choice_of(TREATMENTS, "treatment")

Methods = Annotated[list[MethodSetting], BeforeValidator(listed)]
Combine = Literal["any", "all", "majority"]


def _form(given: Any) -> str:
    return "[list]" if isinstance(given, list | tuple) else "[one]"


def _unwrapped(given: Any) -> Any:
    """Read a list of one treatment as that treatment, so that the two spellings are the same config."""
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given


Treatments = Annotated[
    Annotated[TreatmentSetting, Tag("[one]")] | Annotated[list[TreatmentSetting], Tag("[list]")],
    Discriminator(_form),
    BeforeValidator(_unwrapped),
]


class Treat(Settings):
    """A treatment per level, or a list to try in turn. A level left out is the table's, or else `keep`."""

    outlier: Treatments | None = Field(default=None, description="For doubtful values.")
    extreme: Treatments | None = Field(default=None, description="For likely mistakes.")
    missing: Treatments | None = Field(default=None, description="For NULL, NaN and placeholders.")

    def at(self, level: str) -> list[Treatment]:
        """Return a level's treatments in order; none if it is left out."""
        given = getattr(self, level)
        return [] if given is None else listed(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for level in Treat.model_fields:
            if getattr(self, level) == []:
                raise ValueError(f"The list for `{level}` is empty. Name a treatment, or `keep`.")
            for treatment, following in pairwise(self.at(level)):
                if not treatment.replaces:
                    raise ValueError(
                        f"`{following.name}` would never be tried after `{treatment.name}`, "
                        "which takes every cell. Put that one last."
                    )
        for treatment in self.at("missing"):
            if not treatment.fills:
                able = ", ".join(name for name, kind in TREATMENTS.items() if kind.fills)
                raise ValueError(f"`{treatment.name}` cannot fill a missing value. Choose from: {able}.")
        return self


def both_levels(given: Any) -> Any:
    """Spell out a `treat` that names one treatment for outliers and extremes."""
    alone = isinstance(given, str | list | tuple) or (
        isinstance(given, dict) and given.keys() & {"name", "value"}
    )
    return {"outlier": given, "extreme": given} if alone else given


TreatSetting = Annotated[Treat, BeforeValidator(both_levels)]


class Column(Settings):
    method: Methods | None = Field(default=None, description="One method or several. Default: the table's.")
    combine: Combine | None = Field(default=None, description="How methods vote. Default: the table's.")
    missing: Annotated[list[float], BeforeValidator(listed)] = Field(
        default=[], description="Placeholders, such as -999. They are blanked before any statistic."
    )
    treat: TreatSetting = Field(default=Treat(), description="Treatments by level. Default: the table's.")


class Exemption(Settings):
    where: str = Field(description="A SQL condition on a row.")
    columns: Names | None = Field(default=None, description="The columns that it exempts. Default: all.")
    reason: str = Field(default="exempt", description="Why these cells pass. It appears in the report.")


def _condition_alone(given: Any) -> Any:
    return {"where": given} if isinstance(given, str) else given


ExemptionSetting = Annotated[Exemption, BeforeValidator(_condition_alone)]
