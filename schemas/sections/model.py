"""A regression to compare with and without the flagged rows."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from farout.settings import Names, Settings


class Model(Settings):
    formula: str = Field(description="A formula, such as `revenue ~ sessions`.")
    by: Names = Field(default=[], description="Fit the model to each combination of these columns.")
    split: str | None = Field(
        default=None, description="SQL that picks the rows to compare with the rest. Default: flagged rows."
    )
    threshold: float = Field(
        default=0.1, ge=0, description="The share of its value by which a coefficient must move to matter."
    )


def _formula_alone(given: Any) -> Any:
    return {"formula": given} if isinstance(given, str) else given


ModelSetting = Annotated[Model, BeforeValidator(_formula_alone)]
