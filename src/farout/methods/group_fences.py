"""The bounds of one column, per group: the rows of `fences.parquet`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from farout.methods.flags import Unassessed
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices
from farout.stats.transforms import Transform

BOUNDS = ("lower", "upper", "extreme_lower", "extreme_upper")


@dataclass(frozen=True)
class Fences:
    """Arrays with one entry per group. Bounds are in the column's units; NaN means that there is none."""

    n: Ints
    lower: Floats
    upper: Floats
    extreme_lower: Floats
    extreme_upper: Floats
    statistics: dict[str, Floats] = field(default_factory=dict)
    """What lies behind the bounds. Include `Slices.summary()` where it is at hand: box plots use it."""
    not_assessed: dict[str, Bools] = field(default_factory=dict)
    """The groups that are not assessed, by reason. A group has at most one."""

    @classmethod
    def of(cls, n: Ints, bounds: dict[str, Floats], statistics: dict[str, Floats]) -> Fences:
        return cls(n, **bounds, statistics=statistics, not_assessed={})

    @classmethod
    def unbounded(cls, n: Ints, statistics: dict[str, Floats] | None = None) -> Fences:
        """Make fences without bounds, for a method whose bounds differ from row to row."""
        nothing = np.full(len(n), np.nan)
        return cls(n, nothing, nothing, nothing, nothing, statistics or {})

    @classmethod
    def concat(cls, blocks: Sequence[Fences]) -> Fences:
        """Join the fences of consecutive blocks of groups."""
        reasons = dict.fromkeys(reason for block in blocks for reason in block.not_assessed)
        joined: dict[tuple[int, ...], Floats] = {}

        def join(parts: list[Floats]) -> Floats:
            """Join once what has two names, such as the median and the centre, so that they share memory."""
            if (key := tuple(map(id, parts))) not in joined:
                joined[key] = np.concatenate(parts)
            return joined[key]

        return cls(
            n=np.concatenate([block.n for block in blocks]),
            **{name: np.concatenate([getattr(block, name) for block in blocks]) for name in BOUNDS},
            statistics={
                name: join([block.statistics[name] for block in blocks]) for name in blocks[0].statistics
            },
            not_assessed={
                reason: np.concatenate([b.not_assessed.get(reason, np.zeros(len(b.n), bool)) for b in blocks])
                for reason in reasons
            },
        )

    def take(self, groups: Ints) -> Fences:
        return Fences(
            n=self.n[groups],
            **{name: getattr(self, name)[groups] for name in BOUNDS},
            statistics={name: values[groups] for name, values in self.statistics.items()},
            not_assessed={reason: which[groups] for reason, which in self.not_assessed.items()},
        )

    @cached_property
    def single_precision(self) -> NDArray[np.float32]:
        """`lower` and `upper` in single precision."""
        return np.array([self.lower, self.upper], np.float32)

    @property
    def assessed(self) -> Bools:
        result: Bools = ~np.logical_or.reduce([np.zeros(len(self.n), bool), *self.not_assessed.values()])
        return result

    def skip(self, groups: Bools, reason: str) -> Fences:
        """Mark `groups` as not assessed. A group keeps the first reason that it was given."""
        new = groups & self.assessed
        if not new.any():
            return self
        bounds = {name: np.where(new, np.nan, getattr(self, name)) for name in BOUNDS}
        reasons = self.not_assessed | {reason: new | self.not_assessed.get(reason, False)}
        return replace(self, **bounds, not_assessed=reasons)  # type: ignore[arg-type]

    def unassessed(self, column: str, group: Ints, values: Floats) -> list[Unassessed]:
        """List the cells of a batch that hold a value but lie in a group that is not assessed."""
        return [
            Unassessed(column, reason, np.flatnonzero(which[group] & ~np.isnan(values)))
            for reason, which in self.not_assessed.items()
        ]


def summarise(transform: Transform, column: str, slices: Slices) -> Fences:
    """Compute counts, box plots and transform parameters, for a method whose bounds come from elsewhere."""
    with np.errstate(all="ignore"):
        usable = transform.domain(slices)
        return Fences.unbounded(usable.n, slices.summary() | transform.learn(usable))
