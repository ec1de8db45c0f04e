"""Limits set in the config, for the whole table or for some groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, FiniteFloat, model_validator

from farout.errors import InputError, did_you_mean
from farout.methods.base import Fit, FitData, Method
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored
from farout.methods.group_fences import BOUNDS, Fences, summarise
from farout.settings import Name, Settings
from farout.stats.arrays import Bools, Floats
from farout.stats.transforms import TRANSFORMS

Key = bool | int | float | str | date | datetime | None


class Limits(Settings):
    lower: FiniteFloat | None = Field(default=None, description="A value below this is flagged.")
    upper: FiniteFloat | None = Field(default=None, description="A value above this is flagged.")
    extreme_lower: FiniteFloat | None = Field(default=None, description="Extreme below. Default: `lower`.")
    extreme_upper: FiniteFloat | None = Field(default=None, description="Extreme above. Default: `upper`.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        given = [b for b in (self.extreme_lower, self.lower, self.upper, self.extreme_upper) if b is not None]
        if given != sorted(given):
            raise ValueError("the limits must ascend: extreme_lower, lower, upper, extreme_upper.")
        if not (given or getattr(self, "groups", None)):
            raise ValueError("`bounds` needs a limit. Set `lower`, `upper` or both.")
        return self

    def write_into(self, bounds: dict[str, Floats], groups: Bools) -> None:
        """Set both bounds of each side for which a limit is given."""
        for side in ("lower", "upper"):
            if given := [b for b in (getattr(self, side), getattr(self, f"extreme_{side}")) if b is not None]:
                bounds[side][groups], bounds[f"extreme_{side}"][groups] = given[0], given[-1]


class GroupLimits(Limits):
    group: dict[Name, Key] = Field(min_length=1, description="The values of some `group_by` columns.")

    def matches(self, keys: pa.Table) -> Bools:
        """Find the groups that these limits apply to."""
        found = np.ones(keys.num_rows, bool)
        for name, value in self.group.items():
            if name not in keys.column_names:
                hint = did_you_mean(name, keys.column_names) if keys.num_columns else "Add it there."
                raise InputError(f"`bounds` sets limits by {name!r}, which is not in `group_by`. {hint}")
            column = keys[name]
            try:
                same = (
                    column.is_null()
                    if value is None
                    else pc.equal(column, pa.scalar(value).cast(column.type))
                )
            except pa.ArrowException:
                raise InputError(
                    f"`bounds` names the group {value!r}, but {name!r} holds {column.type}. Correct it."
                ) from None
            found &= same.fill_null(False).to_numpy()
        return found


class Bounds(Method, Limits):
    name: Literal["bounds"] = "bounds"
    label = "set limits"
    groups: list[GroupLimits] = Field(default=[], description="Limits for some groups. A later entry wins.")

    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        count = len(data.group_sizes)
        bounds = {name: np.full(count, np.nan) for name in BOUNDS}
        self.write_into(bounds, np.ones(count, bool))
        for limits in self.groups:
            limits.write_into(bounds, limits.matches(data.group_keys))
        if (bounds["lower"] > bounds["upper"]).any():
            raise InputError("`bounds` gives a group a lower limit above its upper one. Set both for it.")
        unlimited = np.isnan(bounds["lower"]) & np.isnan(bounds["upper"])
        fences = {}
        for column, blocks in data.map_slices(columns, partial(summarise, TRANSFORMS["none"])).items():
            summary = Fences.concat(blocks)
            fences[column] = Fences.of(summary.n, bounds, summary.statistics).skip(
                unlimited, "the group has no limits"
            )
        return Fit(fences)

    def score(self, fit: Fit, batch: Batch) -> Scored:
        scored = Scored({})
        for column, fences in fit.fences.items():
            values, groups = batch.numbers(column), batch.group
            # A limit is exact, so it gets no slack; a FLOAT column is compared with the nearest FLOAT.
            kind = np.float32 if pa.types.is_float32(batch.table[column].type) else np.float64
            with np.errstate(over="ignore"):
                lower, upper, least, most = (getattr(fences, name).astype(kind) for name in BOUNDS)
                position = np.flatnonzero((values < lower.take(groups)) | (values > upper.take(groups)))
                value, group = values[position], groups[position]
                excess = np.fmax(lower[group] - value, value - upper[group])
            bounds = {name: getattr(fences, name)[group] for name in BOUNDS}
            flags = Flags.of(position, (value < least[group]) | (value > most[group]), excess, None, **bounds)
            scored.flags[column] = replace(flags, expected=fences.statistics["median"][group])
            scored.unassessed.extend(fences.unassessed(column, groups, values))
        return scored
