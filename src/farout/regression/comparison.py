"""Compare a model's three fits.

The first pass, `factorise`, needs no result of another piece, so it rides on the pass that treats the table.
The second reads the model's columns again, and sets the flagged rows aside for the adjusted test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from farout.engine.snapshot import Piece
from farout.engine.workspace import PerPiece, Workspace
from farout.formulas.design import Design
from farout.methods.batch import Batch
from farout.regression.adjusted import AdjustedTest, Evidence
from farout.regression.chow import Chow
from farout.regression.ends import Ends, FlaggedRows
from farout.regression.factors import Factors
from farout.regression.influence import Influence
from farout.regression.rows import FITS, KINDS, ModelBatch
from farout.regression.solution import Solution
from farout.stats.arrays import Floats

T = TypeVar("T")


class ModelSource(Protocol):
    """A model's rows. It must pickle."""

    @property
    def design(self) -> Design: ...

    @property
    def groups(self) -> int: ...

    @property
    def exogenous_split(self) -> bool:
        """Whether the rows are picked by a `split` that does not depend on the response."""

    def batches(self, piece: Piece, batch: Batch | None = None) -> Iterator[ModelBatch]:
        """Yield a piece's rows. `batch` is the piece, where it has been read already."""


@dataclass(frozen=True)
class Comparison:
    """The fits and tests of one model. Each array has one entry per `by` group."""

    design: Design
    factors: Factors
    fits: dict[str, Solution]
    influence: Influence
    se_hc3: dict[str, Floats]
    chow: Chow
    p_adjusted: Floats

    @classmethod
    @np.errstate(all="ignore")  # what overflows or cannot be estimated comes out as NaN, and is reported
    def of(
        cls, source: ModelSource, factorised: PerPiece[Factors], work: Workspace, pieces: Sequence[Piece]
    ) -> Comparison:
        """Finish the comparison, from what `factorise` stored for each piece."""
        result_bytes = 8 * KINDS * source.groups * (len(source.design.terms) + 1) ** 2
        at_once = max(work.worker_bytes // result_bytes, work.threads)
        factors = work.run_on_worker(_merged_factors, factorised, pieces, at_once)
        fits, flagged = factors.solve(), PerPiece[list[FlaggedRows]](work)
        second_pass = partial(_influence, source, fits, factors, flagged)
        influence = _merged(_in_waves(work, second_pass, pieces, at_once), Influence.merged, at_once)
        se_hc3 = {name: influence.sandwiches[name].se(fits[name]) for name in FITS}
        chow = Chow.of(fits["with"], fits["without"], fits["flagged"])
        adjusted = np.full(source.groups, np.nan)
        if fits["flagged"].n.any():
            test = AdjustedTest.of(factors, fits, influence, source.exogenous_split)
            found = _in_waves(work, partial(_evidence, test, flagged), pieces, at_once)
            adjusted = test.p(_merged(found, Evidence.merged, at_once))
        return cls(source.design, factors, fits, influence, se_hc3, chow, adjusted)


@np.errstate(all="ignore")
def factorise(source: ModelSource, factorised: PerPiece[Factors], piece: Piece, batch: Batch) -> None:
    """Store the triangles of a piece that has been flagged and treated."""
    factors = _merged(
        (Factors.of(source.groups, rows) for rows in source.batches(piece, batch)), Factors.merged
    )
    factorised.put(piece.index, factors, factors.nbytes)


@np.errstate(all="ignore")
def _merged_factors(factorised: PerPiece[Factors], pieces: Sequence[Piece], at_once: int) -> Factors:
    return _merged((factorised[piece.index] for piece in pieces), Factors.merged, at_once)


@np.errstate(all="ignore")
def _influence(
    source: ModelSource,
    fits: Mapping[str, Solution],
    factors: Factors,
    flagged: PerPiece[list[FlaggedRows]],
    piece: Piece,
) -> Influence:
    np.setbufsize(256)  # or NumPy copies a stack's short rows together first; `errstate` undoes this
    kept: list[FlaggedRows] = []

    def summarise(batch: ModelBatch) -> Influence:
        ends, rows = Ends.of(factors, batch)
        kept.append(rows)
        return Influence.of(fits, batch, ends)

    influence = _merged(map(summarise, source.batches(piece)), Influence.merged)
    flagged.put(piece.index, kept, sum(rows.nbytes for rows in kept))
    return influence


@np.errstate(all="ignore")
def _evidence(test: AdjustedTest, flagged: PerPiece[list[FlaggedRows]], piece: Piece) -> Evidence:
    return _merged(map(test.evidence, flagged[piece.index]), Evidence.merged)


def _in_waves(
    work: Workspace, function: Callable[[Piece], T], pieces: Sequence[Piece], size: int
) -> Iterator[T]:
    """Map `function` over the pieces, `size` at a time."""
    for first in range(0, len(pieces), size):
        yield from work.map(function, pieces[first : first + size])


def _merged(summaries: Iterable[T], merge: Callable[[list[T]], T], at_once: int = 1) -> T:
    """Merge summaries, holding no more than `at_once` beside the total."""
    held: list[T] = []
    for summary in summaries:
        held.append(summary)
        if len(held) > at_once:
            held = [merge(held)]
    return merge(held) if len(held) > 1 else held[0]
