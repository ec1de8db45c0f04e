"""The total of `impact` in each group, before and after treatment."""

from __future__ import annotations

import numpy as np

from farout.analysis.evidence.flags import impact_of, largest, magnitude
from farout.analysis.evidence.rows import group_labels
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.edits import treated_columns
from farout.cleaning.plan import IMPACT
from farout.reports.content import ImpactTotals
from farout.reports.words import count
from farout.stats.floats import as_floats


@np.errstate(over="ignore", invalid="ignore")
def impact_by_group(cleaned: Cleaned, most: int) -> list[ImpactTotals]:
    """Total the groups that changed most or have most in flagged rows, and then all others together."""
    data, groups = cleaned.data, len(cleaned.data.groups)
    if cleaned.impact is None:
        return []
    sums = np.zeros((3, groups))  # as read, in flagged rows, and treated
    for piece in data.snapshot.pieces:
        before = impact_of(data, piece)  # NULL in rows that failed the contract
        edits = cleaned.edits[piece.index]
        assert before is not None
        after = as_floats(treated_columns(data, piece, [IMPACT], edits)[IMPACT]) if edits.changes else before
        flagged = np.zeros(piece.rows, bool)
        for found in cleaned.findings[piece.index].found.values():
            flagged[found.flags.position] = True
        group = data.group_numbers(piece).astype(np.intp)
        for total, values, counted in zip(
            sums, (before, before, after), (True, flagged, edits.kept), strict=True
        ):
            counted = np.isfinite(values) & (True if counted is None else counted)
            total += np.bincount(group, np.where(counted, values, 0), groups)
    moved, at_stake = magnitude(sums[2] - sums[0]), magnitude(sums[1])
    shown = largest(np.where(moved > 0, moved, -1 / (2 + at_stake)), most)
    labels = group_labels(data, shown)
    lines = [
        ImpactTotals(label, *sums[:, group].tolist()) for label, group in zip(labels, shown, strict=True)
    ]
    if groups > most:
        others = np.delete(sums, shown, axis=1).sum(axis=1)
        lines.append(ImpactTotals(count(groups - most, "other group"), *others.tolist()))
    return lines
