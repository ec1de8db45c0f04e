"""Compare a model's three fits: two passes over its rows, and one over the flagged ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from farout.engine.snapshot import Piece
from farout.engine.workspace import Workspace
from farout.formulas.design import Design
from farout.regression.adjusted import AdjustedTest, Evidence
from farout.regression.chow import Chow
from farout.regression.factors import Factors
from farout.regression.influence import Influence
from farout.regression.rows import FITS, KINDS, ModelBatch
from farout.regression.solution import Solution
from farout.stats.arrays import Floats

T = TypeVar("T")
Reader = Callable[[Piece], Iterator[ModelBatch]]


class ModelSource(Protocol):
    """A model's rows. It must pickle."""

    @property
    def design(self) -> Design: ...

    @property
    def groups(self) -> int: ...

    @property
    def exogenous_split(self) -> bool:
        """Whether the rows are picked by a `split` that does not depend on the response."""

    def batches(self, piece: Piece, flagged_only: bool = False) -> Iterator[ModelBatch]: ...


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
    def of(cls, source: ModelSource, work: Workspace, pieces: Sequence[Piece]) -> Comparison:
        result_bytes = 8 * KINDS * source.groups * (len(source.design.terms) + 1) ** 2
        fold = partial(_fold, work, pieces, max(work.worker_bytes // result_bytes, work.threads))
        factors: Factors = fold(source.batches, partial(Factors.of, source.groups), Factors.merged)
        fits = factors.solve()
        influence: Influence = fold(source.batches, partial(Influence.of, fits, factors), Influence.merged)
        se_hc3 = {name: influence.sandwiches[name].se(fits[name]) for name in FITS}
        chow = Chow.of(fits["with"], fits["without"], fits["flagged"])
        adjusted = np.full(source.groups, np.nan)
        if fits["flagged"].n.any():
            test = AdjustedTest.of(factors, fits, influence, source.exogenous_split)
            evidence = fold(partial(source.batches, flagged_only=True), test.evidence, Evidence.merged)
            adjusted = test.p(evidence)
        return cls(source.design, factors, fits, influence, se_hc3, chow, adjusted)


def _fold(
    work: Workspace,
    pieces: Sequence[Piece],
    at_once: int,
    read: Reader,
    summarise: Callable[[ModelBatch], Any],
    merge: Callable[[list[Any]], Any],
) -> Any:
    """Summarise each batch and merge the summaries. At most `at_once` pieces' results are held at a time."""
    held: list[Any] = []
    for first in range(0, len(pieces), at_once):
        for found in work.map(partial(_fold_piece, read, summarise, merge), pieces[first : first + at_once]):
            held += found
        held = [merge(held)] if len(held) > 1 else held
    return held[0]


@np.errstate(all="ignore")
def _fold_piece(
    read: Reader, summarise: Callable[[ModelBatch], T], merge: Callable[[list[T]], T], piece: Piece
) -> list[T]:
    """Give the piece's summary in a list, which is empty if it has no batch."""
    np.setbufsize(256)  # or NumPy copies a stack's short rows together first; `errstate` undoes this
    held: list[T] = []
    for summary in map(summarise, read(piece)):
        held = [merge([*held, summary])] if held else [summary]
    return held
