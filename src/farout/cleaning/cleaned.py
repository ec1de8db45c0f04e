"""A table after flagging and treatment: what the analysis, the gates and the report read."""

from dataclasses import dataclass

from farout.cleaning.detectors import FittedDetector
from farout.cleaning.edits import EditedValues, Edits
from farout.cleaning.flag import Findings
from farout.cleaning.plan import Plan
from farout.engine.dataset import Dataset
from farout.engine.workspace import PerPiece
from farout.regression.factors import Factors
from farout.schemas.manifest import FlagCounts, MeasureCounts, RowCounts, Total


@dataclass(frozen=True)
class Cleaned:
    data: Dataset
    """The rows as they were read."""
    plan: Plan
    detectors: tuple[FittedDetector, ...]
    reviewed: frozenset[str]
    """The columns in which a review applies."""
    findings: PerPiece[Findings]
    edits: PerPiece[Edits]
    edited_values: dict[str, PerPiece[EditedValues]]
    """By measure."""
    factors: tuple[PerPiece[Factors], ...]
    """By model, the QR factors of its rows."""
    rows: RowCounts
    columns: dict[str, MeasureCounts]
    impact: Total | None

    @property
    def dropped(self) -> int:
        """The quarantined rows that a treatment sent there."""
        return int(self.data.group_sizes.sum()) - self.rows["treated"]

    @property
    def flags(self) -> FlagCounts:
        counts = [column["flags"] for column in self.columns.values()]
        return {"outlier": sum(c["outlier"] for c in counts), "extreme": sum(c["extreme"] for c in counts)}
