"""Predict a cell from the other values of its group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.digits import looks_like_a_price
from farout.methods.auto.column.levels import Summary, ValueCounts, centre_and_spread, repeated_far_values
from farout.methods.auto.column.scale import LARGEST, LINEAR, Scale
from farout.methods.auto.column.traits import Traits
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.methods.base import FitData
from farout.stats.arrays import Bools, Floats, Ints, spans
from farout.stats.slices import Slices

FEWEST = 3
"""Among fewer values, nothing says which one is odd."""
_BORROWING_UP_TO = 10
"""Small groups borrow their spread, so `min_group_size` applies only where it was raised above this."""
_CHOICE_ROWS, _LISTED_SHARE = 4000, 0.01


@stored("group", "column scale density median spread size repeats zero_state")
@dataclass(frozen=True)
class Group(Predictor):
    median: Floats
    """Per group, in the column's units. A group with no values has the table's."""
    spread: Floats
    """NaN for a group that is too small to judge."""
    size: Floats
    repeats: ValueCounts
    zero_state: bool

    signal: ClassVar[str] = "group"
    cause: ClassVar[str] = "unknown"

    @cached_property
    def centre(self) -> Floats:
        return self.scale.forward(self.median)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        spread = self.spread[rows.group]
        if self.zero_state:
            spread[rows.value(self.column) == 0] = np.nan
        return self.centre[rows.group], spread

    def screen(self, rows: Rows) -> tuple[Bools, Bools]:
        values, (lower, upper) = rows.value(self.column), self._ordinary
        if len(lower) > 1:
            lower, upper = lower.take(rows.group, mode="wrap"), upper.take(rows.group, mode="wrap")
        far = (values < lower) | (values > upper)
        return far & (values != 0) if self.zero_state else far, np.zeros(len(values), bool)

    def details(self, rows: Rows) -> dict[str, Floats]:
        repeats, size = self.repeats.count(rows.group, rows.value(self.column)), self.size[rows.group]
        return {"group_size": size, "group_repeats": repeats, "group_repeat_share": repeats / (size + 1)}

    def vouches(self, rows: Rows) -> Bools:
        """A price that keeps coming back: a flat fare, a cap, or cheap shipping."""
        values, size = rows.value(self.column), self.size[rows.group]
        repeated = self.repeats.count(rows.group, values) > np.maximum(_LISTED_SHARE * size, FEWEST)
        low, high = self.scale.inverse(self.centre[rows.group] + np.outer([-2, 2], self.spread[rows.group]))
        return repeated & looks_like_a_price(values, low, high)

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        usual = f"the {'group' if len(self.median) > 1 else 'column'}'s median of {{}}"
        return [wording.against(*pair, usual) for pair in zip(value.tolist(), expected.tolist(), strict=True)]

    def fits_another(self, rows: Rows) -> Bools:
        """Whether each value is ordinary in the group whose median is next above it, or next below."""
        order, scaled = self._by_centre, rows.value(self.column, self.scale)
        above = np.searchsorted(self.centre, scaled, sorter=order)
        near = order.take([above - 1, above], mode="clip")
        return np.asarray(np.any(np.abs(scaled - self.centre[near]) < 2 * self.spread[near], axis=0))

    def bounds(self, low: float, high: float) -> tuple[Floats, Floats]:
        """The values of each group that have these residuals."""
        lower, upper = (self.scale.inverse(self.centre + z * self.spread) for z in (low, high))
        return lower, upper

    @cached_property
    def _by_centre(self) -> Ints:
        return np.argsort(self.centre)

    @cached_property
    def _ordinary(self) -> tuple[Floats, Floats]:
        return self.bounds(*self.density.limits)


@dataclass(frozen=True)
class GroupStatistics:
    """What one pass over all the values of a column says of each group."""

    box: dict[str, Floats]
    """The count and the five numbers of a box plot, of the values as they are written."""
    usable: Floats
    """How many values may be judged by `summary`: none in a group that is too small."""
    summary: Summary
    repeats: ValueCounts
    cancellations: ValueCounts

    @classmethod
    def concat(cls, parts: Sequence[GroupStatistics]) -> GroupStatistics:
        return cls(
            {name: np.concatenate([part.box[name] for part in parts]) for name in parts[0].box},
            np.concatenate([part.usable for part in parts]),
            Summary.concat([part.summary for part in parts]),
            ValueCounts.concat([part.repeats for part in parts]),
            ValueCounts.concat([part.cancellations for part in parts]),
        )


def fewest_values(data: FitData) -> int:
    return data.min_group_size if data.min_group_size > _BORROWING_UP_TO else FEWEST


def group_statistics(data: FitData, traits: Mapping[str, Traits]) -> list[GroupStatistics]:
    """For each column. Under `small_groups: parent`, a small group has its parent's summary."""
    blocks = data.map_slices(list(traits), partial(_describe, traits, fewest_values(data)))
    found = [GroupStatistics.concat(blocks[name]) for name in traits]
    small = [(each.box["n"] > 0) & (each.usable < FEWEST) for each in found]
    if data.small_groups != "parent" or not data.group_keys.num_columns or not np.any(small):
        return found
    coarser, parent = data.coarser()
    return [
        replace(
            each,
            usable=np.where(adopted, above.usable[parent], each.usable),
            summary=each.summary.where(~adopted, above.summary.take(parent)),
        )
        for each, adopted, above in zip(found, small, group_statistics(coarser, traits), strict=True)
    ]


def learn(j: int, traits: Traits, statistics: GroupStatistics, sample: Rows) -> Group:
    """The group predictor of column `j`, on the scale that gives its values the higher likelihood."""
    thin = sample.take(np.arange(0, len(sample), 1 + len(sample) // _CHOICE_ROWS))

    def likelihood(group: Group) -> float:
        centre, spread = group.predict(thin)
        z = (thin.value(j, group.scale) - centre) / spread
        return float(np.nansum(np.log(group.scale.slope(thin.value(j)) / spread) - 3 * np.log1p(z * z / 5)))

    linear, log = (_on_scale(j, traits, statistics, sample, scale) for scale in (LINEAR, traits.log))
    # Errors multiply, so the logarithm wins a near tie where the values keep away from zero.
    lead = 0.0 if traits.signed or (traits.zero_usual and not traits.zero_state) else 2 + 0.01 * len(thin)
    return (log if likelihood(log) + lead > likelihood(linear) else linear).calibrated(sample)


def _on_scale(j: int, traits: Traits, statistics: GroupStatistics, sample: Rows, scale: Scale) -> Group:
    summary, values = statistics.summary.transformed(scale.forward), sample.value(j, scale)
    if traits.zero_state:
        values = np.where(values == 0, np.nan, values)
    centre, spread = centre_and_spread(summary, sample.group, values)
    known = summary.size > 0
    # A group whose values are nearly all zeros is judged by the other groups' amounts.
    sparse = summary.size < FEWEST
    if sparse.any() and len(pooled := np.sort(values[~np.isnan(values)])):
        low, middle, high = pooled[(np.array([0.16, 0.5, 0.84]) * len(pooled)).astype(int)]
        centre = np.where(known & (statistics.usable < FEWEST) | ~sparse, centre, middle)
        spread = np.where(sparse, (high - low) / 2 if len(pooled) >= FEWEST else np.nan, spread)
    median = np.nan_to_num(scale.inverse(centre))
    spread = np.hypot(spread, 0.3 * traits.grain * scale.slope(median))
    spread[statistics.usable < FEWEST] = np.nan
    return Group(j, scale, UNCALIBRATED, median, spread, summary.size, statistics.repeats, traits.zero_state)


@np.errstate(all="ignore")  # values near the limit of a float overflow, and a worker thread has its own state
def _describe(traits: Mapping[str, Traits], fewest: int, name: str, written: Slices) -> GroupStatistics:
    column, groups, usable = traits[name], written, written.n
    if column.codes or column.other_unit or column.zero_state or column.refunds or column.cut is not None:
        packed = written.packed()
        aside = column.is_set_aside(packed.values)
        values = np.where(aside | (packed.values == 0) & column.zero_state, np.nan, packed.values)
        offsets = np.append(packed.start, len(values))
        usable = usable - np.diff(np.append(0, np.cumsum(aside))[offsets])
        groups = Slices.sort(column.transform(values), offsets, written.first)
    summary = Summary.of(groups).transformed(lambda values: np.clip(values, -LARGEST, LARGEST))
    large = np.maximum(2 * summary.high - summary.low, written.at(written.n - 3 - written.n // 500))
    return GroupStatistics(
        written.summary() | {"n": written.n.astype(float)},
        np.where(written.n < fewest, 0.0, usable),
        summary,
        repeated_far_values(groups, summary),
        _cancellations(written, np.full(len(written), np.inf) if column.signed else large),
    )


def _cancellations(groups: Slices, large: Floats) -> ValueCounts:
    """Negative values whose opposite is there too, and is `large` for its group: a cancelled order."""
    count = np.zeros(len(groups), np.int64)
    possible = (groups.median > 0) & (groups.minimum <= -large)
    count[possible] = groups.select(possible).count_below(-large[possible], inclusive=True)
    group, values = np.repeat(np.arange(len(groups)), count), groups.values[spans(groups.start, count)]
    theirs = groups.select(group)
    paired = theirs.at(theirs.count_below(-values)) == -values
    return ValueCounts.of(group[paired] + groups.first, values[paired], np.ones(paired.sum()))
