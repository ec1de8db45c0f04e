"""How one column is assessed and treated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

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


class Treat(Settings):
    """A treatment per level. A level that a column leaves out comes from its table, or else is `keep`."""

    outlier: TreatmentSetting | None = Field(default=None, description="For doubtful values.")
    extreme: TreatmentSetting | None = Field(default=None, description="For likely mistakes.")
    missing: TreatmentSetting | None = Field(default=None, description="For NULL, NaN and placeholders.")

    @model_validator(mode="after")
    def _can_fill(self) -> Self:
        if self.missing and not self.missing.fills:
            able = ", ".join(name for name, kind in TREATMENTS.items() if kind.fills)
            raise ValueError(f"`{self.missing.name}` cannot fill a missing value. Choose from: {able}.")
        return self


def _both_levels(given: Any) -> Any:
    alone = isinstance(given, str) or (isinstance(given, dict) and given.keys() & {"name", "value"})
    return {"outlier": given, "extreme": given} if alone else given


TreatSetting = Annotated[Treat, BeforeValidator(_both_levels)]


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
