"""Predict a cell from its entity or another category: an item's usual price, a vendor's usual payment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.categories import Category, Pairs, pairs_by_key
from farout.methods.auto.column.levels import Summary, ValueCounts, centre_and_spread, repeated_far_values
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.stats.arrays import Floats, Ints
from farout.stats.hashing import Hashes
from farout.stats.slices import Slices

_LEAST_GAIN = 0.2
"""How much a category must lower the mean logarithm of the difference between two rows."""
_ROWS_PER_LEVEL, _MOST_ROWS = 40, 1_000_000


@stored("category_level", "column scale density category keys base centre spread size repeats zero_state")
@dataclass(frozen=True)
class CategoryLevel(Predictor):
    category: Category
    keys: Hashes
    base: Floats
    """Per group, what is added to the level's centre: the group's centre, or zero."""
    centre: Floats
    """Per level, like the next two. The last entry stands for an unknown level."""
    spread: Floats
    size: Floats
    repeats: ValueCounts
    zero_state: bool

    signal: ClassVar[str] = "category"
    agreement: ClassVar[str] = "usual for rows like it"

    @property
    def categories(self) -> tuple[str, ...]:
        return self.category.columns

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        level = rows.level(self.category, self.keys)
        spread = self.spread[level]
        if self.zero_state:
            spread[rows.value(self.column) == 0] = np.nan
        return self.centre[level] + self.base[rows.group], spread

    def details(self, rows: Rows) -> dict[str, Floats]:
        level = rows.level(self.category, self.keys)
        repeats = self.repeats.count(level, rows.value(self.column, self.scale) - self.base[rows.group])
        size = self.size[level]
        return {"level_size": size, "level_repeats": repeats, "level_repeat_share": repeats / (size + 1)}

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        usual = f"the usual {{}} for this {self.category.label}"
        return [wording.against(*pair, usual) for pair in zip(value.tolist(), expected.tolist(), strict=True)]


def learn(sample: Sample) -> Iterator[Predictor]:
    """For each assessed column, the category that predicts it best, if any does."""
    if not sample.pairs:
        return
    # A group of a few rows vouches for them, so it is compared by pairs as well.
    in_groups = pairs_by_key(sample.rows.group, sample.data.seed)
    choices = {j: choice for j in range(sample.assessed) if (choice := _best(sample, j, in_groups))}
    for pairs in {id(pairs): pairs for pairs, _ in choices.values()}.values():
        columns = [j for j, (chosen, _) in choices.items() if chosen is pairs]
        rows = _enough_rows(sample, pairs, columns)
        keys, level = np.unique(pairs.category.keys(rows.batch.table), return_inverse=True)
        if keys[0] == 0:
            keys, level = keys[1:], level - 1
        for j in columns:
            yield _fit(sample, j, rows, pairs.category, keys, level, choices[j][1]).calibrated(sample.rows)


def _best(sample: Sample, j: int, in_groups: tuple[Ints, Ints]) -> tuple[Pairs, Floats] | None:
    """The category whose rows differ least from each other, and the base to add to its centres."""
    group, rows = sample.groups[j], sample.rows
    values = np.where(rows.value(j) == 0 if group.zero_state else False, np.nan, rows.value(j, group.scale))
    within = np.abs(values[in_groups[0]] - values[in_groups[1]])
    if len(within := within[~np.isnan(within)]) < 2 or not within.any():
        return None
    floor = 0.05 * np.median(within[within > 0])
    plain = np.log(within + floor).mean()
    best, found = _LEAST_GAIN, None
    for base in [np.zeros(len(group.centre)), group.centre][: 1 + (len(group.centre) > 1)]:
        residual = values - base[rows.group]
        for pairs in sample.pairs:
            logs = np.log(np.abs(residual[pairs.first] - residual[pairs.second]) + floor)
            if count := np.count_nonzero(~np.isnan(logs)):
                gain = (plain - np.nansum(logs) / count - 2 / np.sqrt(count)) * pairs.coverage
                # Few large levels are estimated better than many small ones.
                gain -= (
                    0.3 * (1 - len(pairs.first) / len(rows)) * (len(rows) == sample.data.group_sizes.sum())
                )
                if gain > best + 0.02 * (found is not None):
                    best, found = gain, (pairs, base)
    return found


def _enough_rows(sample: Sample, pairs: Pairs, columns: list[int]) -> Rows:
    """The sample, or a larger one where the category has too many levels for it."""
    rows, total = sample.rows, int(sample.data.group_sizes.sum())
    levels = len(rows) - len(pairs.first)
    if len(rows) >= min(total, _ROWS_PER_LEVEL * levels):
        return rows
    names = [*(rows.names[j] for j in columns), *pairs.category.columns]
    batch = sample.data.sample(names, min(_MOST_ROWS, 3 * _ROWS_PER_LEVEL * levels))
    return Rows.of(batch, rows.names, sample.traits)


def _fit(
    sample: Sample, j: int, rows: Rows, category: Category, keys: Hashes, level: Ints, base: Floats
) -> CategoryLevel:
    group, traits = sample.groups[j], sample.traits[j]
    residual = rows.value(j, group.scale) - base[rows.group]
    residual[
        (level < 0) | traits.is_set_aside(rows.written(j)) | (rows.value(j) == 0) & traits.zero_state
    ] = np.nan
    level = np.maximum(level, 0)
    levels = Slices.of(residual, level, len(keys))
    summary = Summary.of(levels)
    centre, spread = centre_and_spread(summary, level, residual)
    # Of two values, the one nearer to the usual centre stands. One value cannot vouch for itself.
    usual = np.median(centre[summary.size > 0])
    centre = np.where(summary.size == 2, np.clip(usual, summary.below_middle, summary.above_middle), centre)
    rounding = 0.3 * traits.grain * group.scale.slope(group.scale.inverse(centre + np.median(base)))
    spread = np.where(summary.size < 2, np.nan, np.hypot(spread, rounding))
    centre, spread, size = (np.append(array, np.nan) for array in (centre, spread, summary.size))
    repeats = repeated_far_values(levels, summary)
    return CategoryLevel(
        j, group.scale, UNCALIBRATED, category, keys, base, centre, spread, size, repeats, traits.zero_state
    )
