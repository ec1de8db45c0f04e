"""What a method says about the cells of one batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farout.stats.arrays import Bools, Floats, Ints

CAUSES = (
    "unknown",
    "natural",
    "decimal_slip",
    "unit",
    "sign",
    "placeholder",
    "other_group",
    "inconsistent",
    "identity",
    "swapped",
    "spike",
    "shift",
    "stuck",
)


@dataclass(frozen=True)
class Flags:
    """The flagged cells of one column: parallel arrays, in the column's own units. NaN means none."""

    position: Ints
    """Ascending positions in the batch."""
    extreme: Bools
    score: Floats
    """How far out the value is, on the method's own scale. Larger is worse."""
    lower: Floats
    upper: Floats
    extreme_lower: Floats
    extreme_upper: Floats
    expected: Floats
    suggestion: Floats
    cause: Ints
    """Indices into `CAUSES`."""
    evidence: NDArray[np.object_] | None = None
    """Why each is flagged, in words. None, like the next, if the method gives none."""
    finding: Ints | None = None
    """The source row of the first cell of the run that shares its error, or 0 for a lone cell."""

    @classmethod
    def of(
        cls, position: Ints, extreme: Bools, score: Floats, cause: Ints | None = None, **known: Floats
    ) -> Flags:
        """Flags with only some of the optional values. The outer bounds default to the inner ones."""
        nothing = np.full(len(position), np.nan)
        values = dict.fromkeys(("lower", "upper", "expected", "suggestion"), nothing) | known
        values = {"extreme_lower": values["lower"], "extreme_upper": values["upper"]} | values
        cause = np.zeros(len(position), np.int8) if cause is None else cause
        return cls(position=position, extreme=extreme, score=score, cause=cause, **values)  # type: ignore[arg-type]

    @classmethod
    def none(cls) -> Flags:
        return cls.of(np.empty(0, np.int64), np.empty(0, bool), np.empty(0))

    @classmethod
    def concat(cls, parts: Sequence[Flags]) -> Flags:
        if any(part.evidence is not None for part in parts):
            parts = [part.with_evidence() for part in parts]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in parts[0].arrays()})

    def __len__(self) -> int:
        return len(self.position)

    def take(self, chosen: Ints | Bools | slice) -> Flags:
        return Flags(**{name: array[chosen] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Any]:
        """The arrays that are present, by field."""
        return {name: array for name, array in vars(self).items() if array is not None}

    def with_evidence(self) -> Flags:
        """These flags with `evidence` and `finding` present, if only as empty entries."""
        if self.evidence is not None:
            return self
        return replace(self, evidence=np.full(len(self), None), finding=np.zeros(len(self), np.int64))


@dataclass(frozen=True)
class Unassessed:
    """Cells that hold a value which the method could not judge."""

    column: str
    reason: str
    position: Ints


@dataclass(frozen=True)
class Scored:
    flags: dict[str, Flags]
    unassessed: list[Unassessed] = field(default_factory=list)
