"""The config of one table."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from farout.methods.registry import DEFAULT_METHOD
from farout.schemas.sections.column import (
    Column,
    Combine,
    ExemptionSetting,
    Methods,
    MultivariateSetting,
    Treat,
    TreatSetting,
)
from farout.schemas.sections.delivery import DeliveryKeys
from farout.schemas.sections.model import ModelSetting
from farout.schemas.sections.reprocessing import ReprocessingKeys
from farout.schemas.sections.scheduling import SchedulingKeys
from farout.schemas.sections.source import SourceSetting
from farout.settings import Name, Names, listed


def _column_map(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: settings or {} for name, settings in given.items()}
    columns: dict[Any, Any] = {}
    for item in listed(given):
        columns |= _column_map(item) if isinstance(item, dict) else {str(item): {}}
    return columns


def _describe_contract(contract: Any) -> Any:
    """Record a contract that was given as a Python object by its name."""
    if contract is None or isinstance(contract, str | dict):
        return contract
    if isinstance(contract, Path):
        return str(contract)
    kind = contract if isinstance(contract, type) else type(contract)
    return f"{kind.__module__}:{kind.__qualname__}"


class Table(DeliveryKeys, SchedulingKeys, ReprocessingKeys):
    source: SourceSetting = Field(description="A file or a glob, or where and how to read.")
    key: Names = Field(default=[], description="The columns that name a row across runs.")
    group_by: Names = Field(
        default=[],
        description="Columns, or SQL calls such as `lower(region)`. Each combination gets its own fences.",
    )
    order_by: Name | None = Field(default=None, description="The column that orders rows in time.")
    columns: Annotated[dict[Name, Column], BeforeValidator(_column_map)] | None = Field(
        default=None, description="The columns to assess: a list, or settings by name. Default: the measures."
    )
    method: Methods = Field(default=[DEFAULT_METHOD], description="One method or several.")
    combine: Combine = Field(default="any", description="How several methods on one column vote.")
    min_group_size: int = Field(default=10, ge=1, description="The fewest values that a group needs.")
    small_groups: Literal["skip", "parent"] = Field(
        default="skip", description="Leave a smaller group unassessed, or judge it by a coarser grouping."
    )
    contract: Annotated[Any, PlainSerializer(_describe_contract)] = Field(
        default=None, description="A Pandera schema: a YAML file, the same inline, or `module:Model`."
    )
    treat: TreatSetting = Field(default=Treat(), description="Treatments by level, or one for both.")
    derived: dict[Name, str] = Field(default={}, description="SQL, usable like columns but never written.")
    exempt: Annotated[list[ExemptionSetting], BeforeValidator(listed)] = Field(
        default=[], description="Cells that pass unchanged and enter no statistic."
    )
    impact: str | None = Field(default=None, description="SQL for a row's worth: ranks flags, is totalled.")
    multivariate: Annotated[list[MultivariateSetting], BeforeValidator(listed)] = Field(
        default=[], description="Methods that judge several columns together."
    )
    models: Annotated[list[ModelSetting], BeforeValidator(listed)] = Field(
        default=[], description="Regressions to compare with and without the flagged rows."
    )
    hidden_columns: Names = Field(
        default=[],
        description="Columns whose values stay out of the report, the review app and exported sheets.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Fixes every sample and simulation.")
