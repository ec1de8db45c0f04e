"""Flag the cells of a batch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from farout.methods.auto import fitting  # noqa: F401  (it imports every stored class)
from farout.methods.auto.decision.blame import Doubts, find_doubts
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.evidence import find_evidence
from farout.methods.auto.decision.explanation import (
    DOUBTFUL,
    error_flags,
    is_far_out,
    natural_flags,
    shared_flags,
)
from farout.methods.auto.decision.features import features
from farout.methods.auto.decision.overrides import overridden
from farout.methods.auto.decision.swaps import named_as_swapped, swap_partners
from farout.methods.auto.model import Model
from farout.methods.auto.rows import Rows
from farout.methods.base import Fit
from farout.methods.batch import Batch
from farout.methods.flags import Flags, Scored


@np.errstate(all="ignore")
def score(fit: Fit, batch: Batch) -> Scored:
    model = Model.from_fit(fit)
    doubts = find_doubts(model, model.rows(batch))
    parts = {column.name: [Flags.none().with_evidence()] for column in model.columns[: model.assessed]}
    for cells, flags in (*_judged_alone(model, doubts), *_with_shared_errors(model, doubts.rows)):
        for column, at, rows in cells.parts:
            large_enough = ~np.isnan(column.group.spread[rows.group])
            parts[column.name].append(flags.take(at.start + np.flatnonzero(large_enough)))
    joined = {name: Flags.concat(each) for name, each in parts.items()}
    unassessed = [
        cells
        for name, fences in fit.fences.items()
        for cells in fences.unassessed(name, doubts.rows.group, batch.numbers(name))
    ]
    return Scored(
        {name: flags.take(np.argsort(flags.position)) for name, flags in joined.items()}, unassessed
    )


def _judged_alone(model: Model, doubts: Doubts) -> Iterator[tuple[Cells, Flags]]:
    for evidence in find_evidence(doubts):
        probability = model.classifier.probability(features(evidence, doubts), len(evidence.cells))
        partner = swap_partners(evidence.cells, doubts)
        probability = overridden(evidence, probability, partner >= 0)
        if (wrong := probability > DOUBTFUL).any():
            errors = evidence.take(wrong)
            flags = error_flags(errors, probability[wrong])
            yield errors.cells, named_as_swapped(flags, doubts.rows, partner[wrong])
        if (far := is_far_out(evidence) & ~wrong).any():
            natural = evidence.take(far)
            yield natural.cells, natural_flags(natural)


def _with_shared_errors(model: Model, rows: Rows) -> Iterator[tuple[Cells, Flags]]:
    for j, column in enumerate(model.columns[: model.assessed]):
        left = ~np.isnan(rows.written(j)) if column.shared else np.False_
        for error in column.shared:
            if (covered := error.covers(rows) & left).any():
                cells = Cells(model, rows.take(covered), np.full(covered.sum(), j))
                yield cells, shared_flags(cells, error)
                left = left & ~covered
