"""One column's values in time order within each group."""

from dataclasses import dataclass

from farout.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Series:
    """Group i holds positions `offsets[i]` to `offsets[i + 1]`, by `order_by` and then by source row.

    Cells with no usable value, and rows with no `order_by` value, are left out.
    """

    values: Floats
    times: Floats
    """`order_by` as a number: seconds for dates and times."""
    rows: Ints
    """1-based positions in the source."""
    offsets: Ints
    first: int = 0
    """The number, in the whole table, of the first group here."""
    beside: tuple[Floats, ...] = ()
    """The values of other columns in the same rows, where they were asked for. They may be NaN."""
