"""Compare a model's three fits.

The first pass, `factorise`, needs no result of another piece, so it is part of the pass that treats the
table. The second, `ResidualPass`, needs the solved fits. It keeps the flagged rows for the adjusted test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from farout.engine.scans import Reader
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

    def batches(self, piece: Piece, batch: Batch) -> Iterator[ModelBatch]:
        """Yield a piece's rows. `batch` holds the model's variables."""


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


class ResidualPass:
    """Solves a model from what `factorise` stored, and collects its residuals as a `Consumer` of a scan."""

    @np.errstate(all="ignore")  # what overflows or cannot be estimated comes out as NaN, and is reported
    def __init__(
        self, source: ModelSource, factorised: PerPiece[Factors], work: Workspace, pieces: Sequence[Piece]
    ) -> None:
        summary_bytes = 8 * KINDS * source.groups * (len(source.design.terms) + 1) ** 2
        self.columns = source.design.formula.variables
        self.most_pieces = max(work.worker_bytes // summary_bytes, work.threads)
        self._source, self._work, self._pieces = source, work, pieces
        self._factors = work.run_on_worker(_merged_factors, factorised, pieces, self.most_pieces)
        self._fits = self._factors.solve()
        self._flagged = PerPiece[FlaggedRows](work)
        self._found: list[Influence] = []

    def reader(self) -> Reader[Influence]:
        return partial(_influence, self._source, self._fits, self._factors, self._flagged)

    @np.errstate(all="ignore")
    def add(self, summaries: list[Influence]) -> None:
        self._found += summaries
        if len(self._found) > self.most_pieces:
            self._found = [Influence.merged(self._found)]

    @np.errstate(all="ignore")
    def comparison(self) -> Comparison:
        """Finish the comparison, once the scan has ended."""
        source, fits, at_once = self._source, self._fits, self.most_pieces
        influence = _merged(self._found, Influence.merged, at_once)
        se_hc3 = {name: influence.sandwiches[name].se(fits[name]) for name in FITS}
        chow = Chow.of(fits["with"], fits["without"], fits["flagged"])
        adjusted = np.full(source.groups, np.nan)
        if fits["flagged"].n.any():
            test = AdjustedTest.of(self._factors, fits, influence, source.exogenous_split)
            found = _in_rounds(self._work, partial(_evidence, test, self._flagged), self._pieces, at_once)
            adjusted = test.p(_merged(found, Evidence.merged, at_once))
        return Comparison(source.design, self._factors, fits, influence, se_hc3, chow, adjusted)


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
    flagged: PerPiece[FlaggedRows],
    piece: Piece,
    batch: Batch,
) -> Influence:
    np.setbufsize(256)  # or NumPy copies a stack's short rows together first; `errstate` undoes this
    kept: list[FlaggedRows] = []

    def summarise(rows: ModelBatch) -> Influence:
        ends, flagged_rows = Ends.of(factors, rows)
        kept.append(flagged_rows)
        return Influence.of(fits, rows, ends)

    influence = _merged(map(summarise, source.batches(piece, batch)), Influence.merged)
    joined = FlaggedRows.concat(kept)
    flagged.put(piece.index, joined, joined.nbytes)
    return influence


@np.errstate(all="ignore")
def _evidence(test: AdjustedTest, flagged: PerPiece[FlaggedRows], piece: Piece) -> Evidence:
    return test.evidence(flagged.pop(piece.index))


def _in_rounds(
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
