"""The keys of a table that tie a run to earlier ones."""

from __future__ import annotations

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from farout.schemas.duration import Duration
from farout.settings import Name, Names, Settings

FIRST = "first"
Bound = int | float | str


def _bound(given: Any) -> Any:
    """Normalise a period's bound: a number, or a date or time in ISO form."""
    if isinstance(given, date):
        return given.isoformat()
    if isinstance(given, str):
        try:
            datetime.fromisoformat(given)
        except ValueError:
            raise ValueError(f"{given!r} is not a date. Write it as 2024-03-31, or give a number.") from None
    return given


class Baseline(Settings):
    run: str | None = Field(
        default=None, description="Use this run's fences: its id or folder, or `first` for the first to pass."
    )
    start: Annotated[Bound | None, BeforeValidator(_bound)] = Field(
        default=None, alias="from", description="The first day, time or number of a reference period."
    )
    end: Annotated[Bound | None, BeforeValidator(_bound)] = Field(
        default=None, alias="to", description="The last day, time or number of a reference period."
    )
    last: Duration | None = Field(
        default=None, description="A rolling period, such as `90 days`, that ends where the new data begins."
    )
    column: Name | None = Field(
        default=None, description="The column that a period is in. Default: `order_by`, or `partition_by`."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = self.run is not None, (self.start, self.end) != (None, None), self.last is not None
        if sum(kinds) != 1:
            raise ValueError("give one of `run`, a period with `from` and `to`, or `last`.")
        if self.run is not None and self.column:
            raise ValueError("`column` goes with a period, not with `run`. Remove it.")
        return self


class PartitionBy(Settings):
    column: Name = Field(description="A column of the source.")
    every: Literal["day", "month", "year"] | None = Field(
        default=None, description="Cut dates or times into these periods, in UTC. Default: by value."
    )


class Incremental(Settings):
    strategy: Literal["replace", "merge"] | None = Field(
        default=None,
        description="`replace`: the source has each of its partitions whole. `merge`: it has only recent or "
        "new rows, which are merged by `key`. Default: `merge` with a `cursor`, and otherwise `replace`.",
    )
    cursor: Name | None = Field(
        default=None, description="A column that grows when a row is written. Only newer rows are read."
    )
    lag: Duration | Annotated[int, Field(ge=0, strict=True)] | None = Field(
        default=None,
        description="How far before the cursor to read again. Default: `1 hour`; for numbers, 0.",
    )
    ignore: Names = Field(default=[], description="Columns whose changes are no reason to clean a row again.")

    @property
    def merges(self) -> bool:
        return self.strategy == "merge" or self.cursor is not None

    @model_validator(mode="after")
    def _cursor_merges(self) -> Self:
        if self.cursor and self.strategy == "replace":
            raise ValueError("a `cursor` reads only new rows, which must be merged. Remove `strategy`.")
        if self.lag is not None and not self.cursor:
            raise ValueError("`lag` goes with a `cursor`. Name one, or remove it.")
        return self


def _strategy_alone(given: Any) -> Any:
    return {"strategy": given} if isinstance(given, str) else given


def _run_alone(given: Any) -> Any:
    return {"run": str(given)} if isinstance(given, str | Path) else given


def _column_alone(given: Any) -> Any:
    return {"column": given} if isinstance(given, str | int) else given


class ReprocessingKeys(Settings):
    baseline: Annotated[Baseline | None, BeforeValidator(_run_alone)] = Field(
        default=None, description="Judge by an earlier run's fences, or by a fixed or rolling period's."
    )
    partition_by: Annotated[PartitionBy | None, BeforeValidator(_column_alone)] = Field(
        default=None, description="Clean and publish only the partitions that are new or have changed."
    )
    incremental: Annotated[Incremental, BeforeValidator(_strategy_alone)] = Field(
        default=Incremental(), description="How the source's rows relate to those of earlier runs."
    )
    retention: Duration | None = Field(
        default=None, description="How long `farout prune` keeps a run folder, such as `90 days`."
    )

    @model_validator(mode="after")
    def _merge_has_a_key(self) -> Self:
        if self.incremental.merges and not getattr(self, "key", None):
            raise ValueError("merging needs a `key`, to tell a changed row from a new one. Set it.")
        return self
