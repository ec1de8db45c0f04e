"""The interface of a treatment."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from farout.methods.base import FitData
from farout.methods.flags import Flags
from farout.settings import Settings
from farout.stats.arrays import Bools, Floats, Ints
from farout.treatments.grid import Grid


@dataclass(frozen=True)
class Cells:
    """The cells of one column to treat, as parallel arrays."""

    value: Floats
    """NaN for a missing value that is to be filled."""
    row: Ints
    group: Ints
    flags: Flags
    grid: Grid
    outliers_treated: bool
    """Whether the column's `outlier` level has a treatment other than `keep`."""


@dataclass(frozen=True)
class Replacement:
    values: Floats
    """NaN blanks the cell. The caller rounds to the nearest value that the column can hold."""
    refused: dict[str, Bools] = field(default_factory=dict)
    """The cells to leave as they are, by reason."""


class Treatment(Settings):
    """What to do with a flagged or missing cell. Its fields are its settings in the config."""

    name: str
    drops: ClassVar[bool] = False
    """Whether the row goes to quarantine."""
    replaces: ClassVar[bool] = True
    """Whether the cell gets a new value."""
    fills: ClassVar[bool] = True
    """Whether it can stand in for a missing value, which has no flag to go by."""
    rounded: ClassVar[bool] = False
    """Whether its values have their precision already, so that only the column's type may round them."""
    ordered: ClassVar[bool] = False
    """Whether it needs `order_by`."""

    @property
    def acts(self) -> bool:
        """Whether it does anything to the cell or its row."""
        return self.replaces or self.drops

    @property
    def prepares(self) -> bool:
        return type(self).prepare is not Treatment.prepare

    def prepare(self, unflagged: FitData, column: str) -> Any:
        """Compute what `replace` needs from the whole table, in which the flagged cells count as missing."""
        return None

    @abstractmethod
    def replace(self, prepared: Any, cells: Cells) -> Replacement: ...
