"""The interface of a detection method: `fit` gives plain data, and `score` applies it to a batch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar

from farout.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from farout.methods.batch import Batch
    from farout.methods.flags import Scored
    from farout.methods.group_fences import Fences
    from farout.stats.arrays import Ints
    from farout.stats.series import Series
    from farout.stats.slices import Slices

T = TypeVar("T")


class FitData(Protocol):
    """A whole table, as a method may ask for it.

    The functions given to `map_...` run in parallel, perhaps on other machines: they must pickle (a
    module's function, a bound method or a `partial`), and return something small. How the groups are cut
    into blocks, and the rows into batches, varies with the file and the memory limit, so a result must not
    depend on it.
    """

    @property
    def schema(self) -> pa.Schema:
        """The source and derived columns."""

    @property
    def group_keys(self) -> pa.Table:
        """One row per group, ascending by key. Without `group_by`: no columns, and one group."""

    @property
    def group_sizes(self) -> Ints:
        """Each group's count of rows, missing values included."""

    @property
    def min_group_size(self) -> int:
        """The fewest values that a group needs; 1 without `group_by`."""

    @property
    def small_groups(self) -> Literal["skip", "parent"]: ...

    @property
    def measures(self) -> Sequence[str]:
        """Every column that the table's config assesses."""

    @property
    def others(self) -> Sequence[str]:
        """The source's remaining columns, without those of the key and the groups."""

    @property
    def order_by(self) -> str | None: ...

    @property
    def seed(self) -> int: ...

    def coarser(self) -> tuple[FitData, Ints]:
        """The table without its last `group_by` column, and each group's number in that grouping."""

    def map_slices(self, columns: Sequence[str], work: Callable[[str, Slices], T]) -> dict[str, list[T]]:
        """`work(column, block)` for blocks of whole groups that cover every group, in order."""

    def map_series(
        self, columns: Sequence[str], work: Callable[[str, Series], T], beside: Sequence[str] = ()
    ) -> dict[str, list[T]]:
        """The same, with each group in `order_by` order, and with the values of the columns `beside`."""

    def map_batches(self, columns: Sequence[str], work: Callable[[Batch], T]) -> list[T]:
        """`work(batch)` for batches that cover every row, in order."""

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """`work(item)` on this machine's threads, for what is in memory already. Nothing need pickle."""

    def sample(self, columns: Sequence[str], size: int, *, per_group: bool = False) -> Batch:
        """About `size` valid rows of the table or of each group; all, where there are no more than that."""

    def head(self, columns: Sequence[str], size: int) -> Batch:
        """Get the valid rows among the first `size`, without a pass over the rest."""

    def decimals(self, column: str) -> int | None:
        """The precision that a column is kept at, or None for unrounded measurements."""


@dataclass(frozen=True)
class Fit:
    """What a method learnt, as plain data: it is stored in the run folder, and serves as a baseline."""

    fences: dict[str, Fences]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Numeric or boolean arrays."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Anything that JSON holds."""


class Method(Settings):
    """A way to find outliers. Its fields are its settings in the config."""

    name: str
    label: ClassVar[str]
    """A few words for reports, such as "Tukey's fences"."""
    ordered: ClassVar[bool] = False
    """Whether it needs `order_by`."""
    fit_version: ClassVar[int] = 1
    """Raise it when a stored fit would no longer give the same flags. Older fits are then made anew."""
    explains: ClassVar[bool] = False
    """Whether its flags carry their own causes."""

    def reads(self, columns: Sequence[str], available: Sequence[str]) -> list[str]:
        """The columns that `score` needs in a batch, to assess `columns`."""
        return list(columns)

    def also_reads(self, fit: Fit) -> list[str]:
        """Return the columns that this fit has found useful too. A batch lacks those that its table lacks."""
        return []

    def chance(self) -> float | None:
        """The share of a large normal sample that it flags, where that is known."""
        return None

    def reach(self) -> int:
        """Return how many neighbours in time it needs on each side of a row, within the row's group."""
        return 0

    def with_neighbours(self, fit: Fit, data: FitData, columns: Sequence[str]) -> Fit:
        """Return `fit` with what this run's series add to it. The fit itself may be an earlier run's.

        `data` has the run's rows first, under their own row numbers, and then any rows of other partitions
        that lie within `reach`. Its groups may be numbered differently from the fit's.
        """
        return fit

    @abstractmethod
    def fit(self, data: FitData, columns: Sequence[str]) -> Fit:
        """Learn from the whole table. `columns` are all those that have this method and these settings."""

    @abstractmethod
    def score(self, fit: Fit, batch: Batch) -> Scored:
        """Judge a batch. A cell's result depends on its own row and on `fit` alone."""
