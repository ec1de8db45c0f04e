"""Many cells with one factor: a copy of their column, times a power of ten or with the other sign."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.digits import reachable
from farout.methods.auto.column.traits import ERROR_SHARE, quantile
from farout.methods.auto.rows import Rows
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.shared.populations import Populations
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints

_LEAST_SHARE = 0.02
"""A smaller share is judged cell by cell."""
_MOST_MIRRORED = 0.2
_DISTINCT = (8, 4)
"""The fewest distinct values among the right and the wrong. Fewer are sizes, such as 1 and 100."""
_LEAST_GAP, _MOST_MISMATCH, _LEAST_SPREAD, _NARROW, _MEASURED = 0.5, 0.17, 0.02, 0.3, 0.5
"""In orders of magnitude."""
_UNLIKE, _STRAYS = 3, 0.005
_SEPARATES, _DECIDED = 0.9, 0.95
_FEW_STRETCHES, _ONE_BURST = 4, 0.4


@stored("other_unit", "column factor least most share sure")
@dataclass(frozen=True)
class OtherUnit(SharedError):
    factor: float
    least: float
    most: float
    """The range of its values."""
    share: float
    sure: bool

    @property
    def cause(self) -> str:
        if self.factor < 0:
            return "sign"
        return "unit" if max(self.factor, 1 / self.factor) > 500 else "decimal_slip"

    @property
    def multiplied_by(self) -> float:
        return self.factor

    def holds(self, values: Floats) -> Bools:
        held: Bools = (values >= self.least) & (values <= self.most)
        return held

    def covers(self, rows: Rows) -> Bools:
        return self.holds(rows.written(self.column))

    def describe(self, rows: Rows) -> list[str]:
        copy = "mirrors" if self.factor < 0 else f"is {wording.times(self.factor)}"
        return [f"{100 * self.share:.2g}% of the column {copy} the rest"] * len(rows)

    def is_sure(self, rows: Rows) -> Bools:
        return np.full(len(rows), self.sure)


def find_other_units(
    columns: Sequence[Floats], steps: Floats, populations: Populations, group: Ints, times: Floats | None
) -> dict[int, OtherUnit]:
    """By column of a sample without its codes. A few stretches of a series are left to be found as runs."""
    found = {j: copy for j, values in enumerate(columns) if (copy := _copy_in(j, values))}
    plain = [values for j, values in enumerate(columns) if j not in found]

    def is_an_error(has: Bools, values: Floats) -> bool:
        if populations.account_for(has, values, _DECIDED) or any(_separates(other, has) for other in plain):
            return False
        if times is None:
            return True
        at = np.flatnonzero(has[np.lexsort((times, group))])
        groups, stretches = np.unique(group[has]), 1 + np.count_nonzero(np.diff(at) > 1)
        wide = at[-1] - at[0] > _ONE_BURST * np.isin(group, groups).sum()
        return bool(wide and stretches >= _FEW_STRETCHES * len(groups))

    return {
        j: replace(copy, sure=copy.sure and _is_proven(copy, columns[j], steps[j]))
        for j, copy in found.items()
        if is_an_error(copy.holds(columns[j]), columns[j])
    }


def _is_proven(copy: OtherUnit, values: Floats, step: float) -> bool:
    """A large copy may be a population, unless its digits show the factor."""
    digits = (
        copy.factor > 1
        and step > 0
        and reachable(values[copy.holds(values)], np.array(copy.factor), step).mean() > _DECIDED
    )
    return bool(copy.share <= ERROR_SHARE or digits)


def _copy_in(j: int, values: Floats) -> OtherUnit | None:
    """The smaller of two parts of a column that are alike but for their sign, or for a power of ten."""
    sign = 1.0 if (values > 0).sum() >= (values < 0).sum() else -1.0
    logs, mirrored = (np.log10(np.sort(side * values[side * values > 0])) for side in (sign, -sign))
    if len(mirrored) > ERROR_SHARE * len(logs):
        return _as_copy(j, logs, mirrored, sign, mirrored=True)
    fewest, strays = max(int(_LEAST_SHARE * len(logs)), _DISTINCT[1]), int(_STRAYS * len(logs))
    splits = np.arange(fewest, len(logs) - fewest + 1)
    gaps = logs[splits + strays] - logs[splits - 1 - strays]
    if not len(gaps) or gaps.max() < _LEAST_GAP:
        return None
    copy, own = sorted(np.split(logs, [splits[gaps.argmax()]]), key=len)
    return _as_copy(j, own, copy, sign, mirrored=False)


def _as_copy(j: int, own: Floats, copy: Floats, sign: float, *, mirrored: bool) -> OtherUnit | None:
    """From the ascending logarithms of both parts' magnitudes. The column's own values have this `sign`."""
    if any(len(np.unique(part)) < least for part, least in zip((own, copy), _DISTINCT, strict=True)):
        return None
    spreads = [max((quantile(part, 0.84) - quantile(part, 0.16)) / 2, _LEAST_SPREAD) for part in (own, copy)]
    power = round(distance := quantile(copy, 0.5) - quantile(own, 0.5))
    alike = abs(distance - power) < min(3 * spreads[0], _MOST_MISMATCH) and max(spreads) < _UNLIKE * min(
        spreads
    )
    low = min(quantile(own, _STRAYS), quantile(copy, 0.1) - power)
    high = max(quantile(own, 1 - _STRAYS), quantile(copy, 0.9) - power)
    share = len(copy) / (len(own) + len(copy))
    # Amounts vary widely, and their negative values are refunds.
    room = _MEASURED - (high - low) if mirrored else abs(power) - (high - low)
    if not alike or room <= 0 or ((power or share > _MOST_MIRRORED) if mirrored else abs(power) < 2):
        return None
    factor, margin = -1.0 if mirrored else 10.0**power, min(2 * spreads[0], room / 3)
    least, most = sorted([sign * factor * 10 ** (low - margin), sign * factor * 10 ** (high + margin)])
    return OtherUnit(j, factor, least, most, share, not mirrored and spreads[0] < _NARROW)


def _separates(values: Floats, has: Bools) -> bool:
    """Whether these rows stand apart in another measure too, as wholesale orders do by their quantity."""
    theirs, others = (np.sort(part[~np.isnan(part)]) for part in (values[has], values[~has]))
    if not len(theirs) or not len(others):
        return False
    above, below = np.searchsorted(others, theirs), len(others) - np.searchsorted(others, theirs, "right")
    return bool(max(above.mean(), below.mean()) > _SEPARATES * len(others))
