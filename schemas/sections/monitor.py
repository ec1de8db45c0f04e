"""How a table's loads are judged."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from farout.settings import Settings

Period = Literal["hour", "day", "week", "month", "year"]
PERIODS_WITHIN: dict[str, tuple[Period, ...]] = {
    "day": ("hour", "day"),
    "month": ("hour", "day", "month"),
    "year": ("hour", "day", "month", "year"),
}
"""By `partition_by.every`, the periods that never straddle two partitions."""
Policy = Literal["hold", "warn", "ignore"]


class SchemaChanges(Settings):
    added: Policy = Field(default="warn", description="A column is new.")
    dropped: Policy = Field(default="hold", description="A column is gone.")
    renamed: Policy = Field(default="hold", description="A column has another name.")
    retyped: Policy = Field(default="hold", description="A column has another kind of type, such as text.")


def _one_policy(given: Any) -> Any:
    return dict.fromkeys(SchemaChanges.model_fields, given) if isinstance(given, str) else given


class Monitor(Settings):
    hold: bool | None = Field(
        default=None, description="Hold a load with an `error`. Default: when publishing."
    )
    period: Period | Literal["run"] | None = Field(
        default=None, description="The period of one load. Default: picked from the data."
    )
    schema_changes: Annotated[SchemaChanges, BeforeValidator(_one_policy)] = Field(
        default=SchemaChanges(),
        description="`hold`, `warn` or `ignore`: for each kind of change, or for all.",
    )
    alert: Literal["error", "warning"] = Field(
        default="error", description="The lowest level of incident that `notify` is told of."
    )
