"""Flag the cells of a batch."""

from __future__ import annotations

import numpy as np

from farout.methods.auto import fitting  # noqa: F401  (it imports every stored class)
from farout.methods.auto.decision.blame import Doubts, find_doubts
from farout.methods.auto.decision.explanation import error_flags, natural_flags, shared_flags
from farout.methods.auto.decision.features import Evidence, features
from farout.methods.auto.decision.overrides import overridden
from farout.methods.auto.decision.swaps import Swaps, find_swaps, named_as_swapped
from farout.methods.auto.model import Model
from farout.methods.base import Fit
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored


@np.errstate(all="ignore")
def score(fit: Fit, batch: Batch) -> Scored:
    model = Model.from_fit(fit)
    doubts = find_doubts(model, model.rows(batch))
    swaps = find_swaps(model, doubts)
    flags = {model.columns[j].name: _column_flags(model, doubts, swaps, j) for j in range(model.assessed)}
    unassessed = [
        cells
        for name, fences in fit.fences.items()
        for cells in fences.unassessed(name, doubts.rows.group, batch.numbers(name))
    ]
    return Scored(flags, unassessed)


def _column_flags(model: Model, doubts: Doubts, swaps: Swaps, j: int) -> Flags:
    column, parts = model.columns[j], [Flags.none()]
    if len(doubts.cells[j]) and len((evidence := Evidence.of(column, doubts)).values):
        probability = model.classifier.probability(features(evidence, doubts), len(evidence.values))
        probability = overridden(evidence, probability)
        if j in swaps:
            probability = np.maximum(probability, 0.6 * np.isin(evidence.rows.position, swaps[j][0]))
        errors = error_flags(evidence, probability)
        parts += [named_as_swapped(errors, doubts.rows, *swaps[j]) if j in swaps else errors]
        parts += [natural_flags(evidence, probability)]
    if column.shared:
        left = ~np.isnan(doubts.rows.written(j))
        for error in column.shared:
            covered = error.covers(doubts.rows) & left
            parts.append(shared_flags(column, error, doubts.rows.take(covered)))
            left &= ~covered
    flags = Flags.concat(parts)
    flags = flags.take(np.argsort(flags.position))
    return flags.take(
        ~np.isnan(column.group.spread[doubts.rows.group[flags.position]])
    )  # or it is not assessed
