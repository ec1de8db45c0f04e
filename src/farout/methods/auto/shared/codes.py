"""Placeholders in bulk: a frequent value that stands apart from the rest of its column."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.digits import looks_like_a_price
from farout.methods.auto.column.scale import LARGEST
from farout.methods.auto.column.traits import quantile
from farout.methods.auto.predictors.identity import sums_in
from farout.methods.auto.rows import Rows
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.shared.populations import Populations
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder

_FEWEST, _LEAST_SHARE, _MOST_TRIED = 3, 0.003, 12
_SURVEY_CODE = re.compile(r"-?(7{2,}|8{2,}|9+[6-9])")
_ZERO_APART, _ZERO_IMPOSSIBLE, _ZERO_WITH_OTHERS = 2.5, 4, 1.5
"""How many standard deviations, of its lower half, a column must keep away from zero."""
_MEASURED = 15
"""A column of measurements has at least so many distinct values. A list of prices may have fewer."""
_MOST_ZEROS = 0.6
"""Where zero is the rule, it is a state such as "off"."""
_DECIDED = 0.75


@stored("code", "column value share sure")
@dataclass(frozen=True)
class Code(SharedError):
    value: float
    share: float
    sure: bool

    @property
    def cause(self) -> str:
        return "placeholder"

    def covers(self, rows: Rows) -> Bools:
        covered: Bools = rows.written(self.column) == self.value
        return covered

    def describe(self, rows: Rows) -> list[str]:
        share = f"{100 * self.share:.2g}%"
        return [
            f"{wording.number(self.value)} fills {share} of the column, apart from its other values"
        ] * len(rows)

    def is_sure(self, rows: Rows) -> Bools:
        return np.full(len(rows), self.sure)


def find_codes(
    columns: Sequence[Floats], steps: Floats, group: Ints, populations: Populations
) -> list[list[Code]]:
    """Each column's codes, in a sample."""
    ordered = [np.sort(values[~np.isnan(values)]) for values in columns]

    def explained(j: int, value: float) -> bool:
        return populations.account_for(columns[j] == value, columns[j], _DECIDED)

    codes = [
        [code for code in _far_codes(j, values) if _is_typed_code(code.value) or not explained(j, code.value)]
        for j, values in enumerate(ordered)
    ]
    distances = [
        _distance_from_zero(values, values[~np.isin(values, [code.value for code in found])])
        for values, found in zip(ordered, codes, strict=True)
    ]
    doubted = [j for j, far in enumerate(distances) if far > _ZERO_WITH_OTHERS and not explained(j, 0)]
    if doubted and len(columns) > 2:
        # A zero that a total counts on is a true zero.
        sums = sums_in(np.nan_to_num(columns), steps, group)
        doubted = [j for j in doubted if not any(signs[j] for signs in sums)]
    clear = [j for j in doubted if distances[j] > _ZERO_APART]
    for j in doubted:
        zero = columns[j] == 0
        if j in clear or any(_go_together(columns[k] == 0, zero) for k in clear):
            share = float(zero.sum() / len(ordered[j]))
            codes[j].append(Code(j, 0.0, share, distances[j] > _ZERO_IMPOSSIBLE and share < 0.2))
    return codes


def _is_typed_code(value: float) -> bool:
    return bool(looks_like_placeholder(np.array([value]))[0] or _SURVEY_CODE.fullmatch(f"{value:.15g}"))


def _far_codes(j: int, ascending: Floats) -> list[Code]:
    """The frequent values, other than zero, that lie beyond the rest with a gap."""
    first = np.flatnonzero(np.diff(ascending, prepend=np.nan) != 0)
    distinct, counts = ascending[first], np.diff(first, append=len(ascending))
    frequent = np.flatnonzero((counts >= max(_FEWEST, _LEAST_SHARE * len(ascending))) & (distinct != 0))
    frequent = frequent[np.abs(distinct[frequent]) < LARGEST]  # clipped values only seem equal
    if not len(frequent):
        return []
    outer = np.argsort(-np.abs(distinct[frequent] - np.median(distinct)), kind="stable")[:_MOST_TRIED]
    kept, codes = np.ones(len(distinct), bool), []
    for at in frequent[outer].tolist():
        value, count, typed = float(distinct[at]), int(counts[at]), _is_typed_code(distinct[at])
        others = kept & (distinct != value) & ~(typed & (np.abs(distinct / value - 1) < 0.03))
        ends = np.cumsum(counts * others)
        if ends[-1] < _FEWEST:
            continue
        low, middle, high = distinct[np.searchsorted(ends, np.array([0.02, 0.5, 0.98]) * ends[-1], "right")]
        edge = high if value > high else low
        gap = max(low - value, value - high) / (high - low) if low < high else 0
        # Few other values lie in the outer half of the gap, or past it.
        company = counts[others & ((distinct - (value + edge) / 2) * np.sign(value - middle) > 0)].sum()
        negative = value < 0 <= low and count > 2 * counts[others & (distinct < 0)].sum()
        if typed:
            found = (negative and (value <= -99 or low > 2 * -value)) or (gap > 1 and count > 2 * company)
        else:
            measured = others.sum() >= _MEASURED and 2 * count > counts[others & (distinct != 0)].max()
            price = looks_like_a_price(np.array([value]), low, high)[0]
            found = gap > 1 and count > 4 * company + 1 and measured and not price
        if found:
            kept[at] = False
            narrow = high - middle < 3 * abs(middle) and gap > 3
            codes.append(
                Code(j, value, count / len(ascending), bool((typed and (gap > 3 or negative)) or narrow))
            )
    return codes


def _distance_from_zero(every: Floats, ascending: Floats) -> float:
    """For a column of measurements with many zeros: how far the others keep away. Otherwise 0."""
    rest = ascending[ascending != 0]
    zeros = len(ascending) - len(rest)
    if zeros < np.clip(_LEAST_SHARE * len(every), _FEWEST, 4 * _FEWEST) or len(np.unique(rest)) < _MEASURED:
        return 0
    if zeros > _MOST_ZEROS * len(every):
        return 0
    if quantile(rest, 0.5) < 0:
        rest = -rest[::-1]
    least, low, middle = (quantile(rest, share) for share in (0.01, 0.16, 0.5))
    mode = np.unique(rest, return_counts=True)[1].max()
    if least <= middle / 10 or low == middle or mode >= 0.2 * len(rest):
        return 0
    return middle / (middle - low) * len(rest) / (len(rest) + _MEASURED)  # a few values show little


def _go_together(first: Bools, second: Bools) -> bool:
    """Whether nearly every row of the first is one of the second, and they are much of it."""
    both = (first & second).sum()
    return bool(both > 0.9 * first.sum() and both > 0.3 * second.sum())
