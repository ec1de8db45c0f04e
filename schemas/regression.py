"""The types of `regression.json`. docs/regression.md describes each key.

A number that cannot be computed is None.
"""

from typing import Any, Literal, NotRequired, TypedDict

Verdict = Literal["homogeneous", "immaterial", "heterogeneous", "not_assessed"]
ChangeKind = Literal["coefficient", "fit", "interval", "significance"]


class Coefficient(TypedDict):
    term: str
    estimate: float | None
    se: float | None
    se_hc3: float | None
    p: float | None
    ci: list[float | None]
    ci_hc3: list[float | None]
    note: str | None
    """Why a value is None."""


class LeastSquares(TypedDict):
    n: int
    r2: float | None
    residual_sd: float | None
    coefficients: list[Coefficient]


class Shift(TypedDict):
    """A coefficient with the flagged rows, minus the same without them."""

    term: str
    change: float | None
    percent: float | None
    standard_errors: float | None
    material: bool


class Change(TypedDict):
    """A conclusion that differs materially between the fits without and with the flagged rows."""

    kind: ChangeKind
    """What the two values are: a coefficient, R² for `fit`, a width for `interval`, p for `significance`."""
    term: str | None
    without_rows: float
    with_rows: float


class InfluentialRow(TypedDict):
    row: int
    cooks_distance: float | None
    leverage: float | None
    residual: float | None
    flagged: bool


class ChowTest(TypedDict):
    form: Literal["breakpoint", "predictive"] | None
    f: float | None
    df: list[int | None]
    p: float | None
    p_adjusted: float | None


class ModelRowCounts(TypedDict):
    flagged: int
    unusable: int
    quarantined: int


class Plot(TypedDict):
    x: str
    y: str
    lines: dict[str, list[list[float]]]
    """By fit: points along its line."""


class Regression(TypedDict):
    """The result of one model in one `by` group."""

    formula: str
    group: dict[str, Any] | None
    split: str | None
    rows: ModelRowCounts
    fits: dict[str, LeastSquares]
    """`with`, `without` and `treated`."""
    shifts: list[Shift]
    influential: list[InfluentialRow]
    chow: ChowTest
    verdict: Verdict
    reason: str
    changes: NotRequired[list[Change]]
    """Absent from runs made before 0.5.0."""
    threshold: float
    warnings: list[str]
    plots: list[Plot]
