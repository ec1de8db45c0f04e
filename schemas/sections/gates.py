"""The limits that a run must keep to pass."""

from typing import Annotated, Any

from pydantic import AfterValidator, Discriminator, Field, Tag

from farout.schemas.duration import Duration
from farout.settings import Name, Settings


def _at_most_one(share: float) -> float:
    if share > 1:
        raise ValueError(f"a share runs from 0 to 1. For {share:g}%, write {share / 100:g}.")
    return share


Count = Annotated[int, Field(ge=0, strict=True)]
Share = Annotated[
    float, Field(ge=0, strict=True, json_schema_extra={"maximum": 1}), AfterValidator(_at_most_one)
]
Amount = Annotated[float, Field(ge=0, strict=True)]

_FORM = Discriminator(lambda given: "by column" if isinstance(given, dict) else "limit")
Counts = Annotated[Annotated[Count, Tag("limit")] | Annotated[dict[Name, Count], Tag("by column")], _FORM]
Shares = Annotated[Annotated[Share, Tag("limit")] | Annotated[dict[Name, Share], Tag("by column")], _FORM]
Amounts = Annotated[Annotated[Amount, Tag("limit")] | Annotated[dict[Name, Amount], Tag("by column")], _FORM]

DEFAULT_SHARE = 0.05
"""When publishing, the default limit on rows removed and on each column's cells changed or not changed."""


def _gate(description: str) -> Any:
    return Field(default=None, description=description)


class Gates(Settings):
    min_rows: int = Field(default=1, ge=1, description="The fewest rows in the treated table.")
    max_removed: Count | None = _gate("The most rows quarantined, by the contract or by `drop`.")
    max_removed_share: Share | None = _gate("The same, as a share of rows. Default when publishing: 0.05.")
    max_lost_share: Share | None = _gate(
        "The most of a partition's rows that may leave the source. Default when publishing: 0.05."
    )
    max_repeated_keys: Count | None = _gate(
        "The most treated rows that have another's `key`. Default when publishing: 0."
    )
    max_flagged: Counts | None = _gate("The most cells flagged: in all, or by column.")
    max_flagged_share: Shares | None = _gate("The same, as a share of each column's cells.")
    max_changed: Counts | None = _gate("The most cells changed: in all, or by column.")
    max_changed_share: Shares | None = _gate(
        "The same, as a share of each column's cells. Default when publishing: 0.05."
    )
    max_not_changed: Counts | None = _gate("The most cells that their treatment had to leave as they were.")
    max_not_changed_share: Shares | None = _gate(
        "The same, as a share of each column's cells. Default when publishing: 0.05."
    )
    max_not_assessed: Counts | None = _gate("The most values not assessed: in all, or by column.")
    max_not_assessed_share: Shares | None = _gate("The same, as a share of each column's cells.")
    max_total_change: Amounts | None = _gate("The most that each column's total may move, up or down.")
    max_total_change_share: Amounts | None = _gate("The same, as a share of the total before.")
    max_impact_change: Amount | None = _gate("The most that the total of `impact` may move, up or down.")
    max_impact_change_share: Amount | None = _gate("The same, as a share of the total before.")
    max_heterogeneous: Count | None = _gate("The most `heterogeneous` verdicts among the models.")
    max_age: Duration | None = _gate("How old the newest row may be, such as `36h` or `2 days`.")
    age_column: Name | None = _gate("The column of dates or times that `max_age` reads. Default: `order_by`.")
