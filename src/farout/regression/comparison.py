"""Compare a model's three fits, in two passes over its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from farout.engine.snapshot import Piece
from farout.engine.workspace import Workspace
from farout.formulas.design import Design
from farout.regression.chow import Chow
from farout.regression.factors import Factors
from farout.regression.influence import Influence, distinct
from farout.regression.rows import KINDS, Block
from farout.regression.solution import Solution
from farout.stats.arrays import Floats

T = TypeVar("T")


class Source(Protocol):
    """A model's rows. It must pickle."""

    @property
    def design(self) -> Design: ...

    @property
    def groups(self) -> int: ...

    @property
    def blind(self) -> bool:
        """Whether no rule that could pick a row looks at the response."""

    def blocks(self, piece: Piece) -> Iterator[Block]: ...


@dataclass(frozen=True)
class Comparison:
    design: Design
    factors: Factors
    fits: dict[str, Solution]
    influence: Influence
    se_hc3: dict[str, Floats]
    chow: Chow
    p_adjusted: Floats

    @classmethod
    @np.errstate(all="ignore")  # what overflows or cannot be estimated comes out as NaN, and is reported
    def of(cls, source: Source, work: Workspace, pieces: Sequence[Piece]) -> Comparison:
        result_bytes = 8 * KINDS * source.groups * (len(source.design.terms) + 1) ** 2
        fold = partial(_fold, source, work, pieces, max(work.worker_bytes // result_bytes, work.threads))
        factors: Factors = fold(partial(Factors.of, source.groups), Factors.merged)
        fits = factors.solve()
        by_predictors = Chow.of(fits["with"], fits["not_blind"], fits["blind"]).p
        lacking = np.isnan(by_predictors) & (not source.blind)
        influence: Influence = fold(
            partial(Influence.of, fits, factors, bool(lacking.any())), Influence.merged
        )
        se_hc3 = {name: influence.sandwiches[same].se(fits[name]) for name, same in distinct(fits).items()}
        chow = Chow.of(fits["with"], fits["without"], fits["flagged"])
        adjusted = chow.p
        if not source.blind:
            # Chow's test is valid for rows that the predictors alone picked. It and the test of the
            # residuals each get half of the level.
            if lacking.any():
                by_predictors[lacking] = influence.ends.p(fits)[lacking]
            adjusted = np.minimum(2 * np.minimum(by_predictors, influence.surprises.p(source.groups)), 1)
            adjusted[(fits["flagged"].n == 0) | (fits["without"].df < 1)] = np.nan
        return cls(source.design, factors, fits, influence, se_hc3, chow, adjusted)


def _fold(
    source: Source,
    work: Workspace,
    pieces: Sequence[Piece],
    at_once: int,
    of: Callable[[Block], Any],
    merged: Callable[[list[Any]], Any],
) -> Any:
    """`of` each block, all merged. Only so many pieces' results are held at once."""
    held: list[Any] = []
    for first in range(0, len(pieces), at_once):
        held += work.map(partial(_of_piece, source, of, merged), pieces[first : first + at_once])
        held = [merged(held)] if len(held) > 1 else held
    return held[0]


@np.errstate(all="ignore")
def _of_piece(source: Source, of: Callable[[Block], T], merged: Callable[[list[T]], T], piece: Piece) -> T:
    np.setbufsize(256)  # or NumPy copies a stack's short lines together first; `errstate` undoes this
    return reduce(lambda so_far, new: merged([so_far, new]), map(of, source.blocks(piece)))
