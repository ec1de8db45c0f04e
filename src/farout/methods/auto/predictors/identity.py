"""Predict a cell from an exact identity of its row: parts that add up to a total, or a product."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farout.methods.auto import wording
from farout.methods.auto.column.density import Density
from farout.methods.auto.column.scale import LINEAR
from farout.methods.auto.predictors.base import UNCALIBRATED, Predictor
from farout.methods.auto.predictors.equations import find_equations, residuals
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows
from farout.methods.auto.storage import stored
from farout.stats.arrays import Bools, Floats, Ints

_HOLDS = 0.8
"""An identity applies in the groups in which more than this share of the rows satisfy it."""
_BROKEN, _MOST_BROKEN, _FEWEST_FEES = 2.5, 0.06, 12
_SMALL_PART, _FEWEST_PARTS = 0.4, 6
RELATIVE = 3e-7
"""The rounding of a number that was once kept in single precision."""


@stored(
    "identity",
    "column scale density terms signs slack blank_is_zero product constant applies refunds signed lenient "
    "incomplete",
)
@dataclass(frozen=True)
class Identity(Predictor):
    terms: tuple[int, ...]
    signs: tuple[float, ...]
    """Each term is added or taken off; in a product, it multiplies or divides."""
    slack: tuple[float, ...]
    """How far rounding may have moved each term, and last the cell itself."""
    blank_is_zero: tuple[bool, ...]
    product: bool
    constant: float
    """A product's factor."""
    applies: Bools
    """Per group."""
    refunds: bool
    signed: bool
    """If not, it abstains where it implies a negative value: that cell cannot be the wrong one."""
    lenient: bool
    """Whether it has true exceptions, such as fees. It then speaks only where it holds."""
    incomplete: bool
    """Whether the rows that break it look as if the table lacked a rare part of the sum."""

    signal: ClassVar[str] = "identity"
    cause: ClassVar[str] = "identity"
    rule: ClassVar[bool] = True
    exact: ClassVar[bool] = True

    @property
    def inputs(self) -> tuple[int, ...]:
        return self.terms

    @property
    def needs_digits(self) -> bool:
        return self.incomplete

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        if self.product:
            factors = [np.abs(rows.input(k)) for k in self.terms]
            centre = self.constant * np.prod(
                [x**sign for x, sign in zip(factors, self.signs, strict=True)], 0
            )
            room = centre * (sum(slack / x for x, slack in zip(factors, self.slack, strict=False)) + RELATIVE)
            centre = np.copysign(centre, rows.value(self.column)) if self.signed else centre
        else:
            parts = [_part(rows, k, zero) for k, zero in zip(self.terms, self.blank_is_zero, strict=True)]
            centre = np.dot(self.signs, parts)
            room = sum(self.slack[:-1]) + RELATIVE * np.abs(parts).sum(axis=0)
            centre = np.abs(centre) if self.refunds else centre
            # Zero in every other cell means that they were not filled in, not that this one is wrong.
            centre[~np.any(parts, axis=0) & (rows.value(self.column) != 0)] = np.nan
        applies = self.applies[rows.group] & (self.signed | (centre >= -room))
        spread = (room + self.slack[-1]) / 2 + 1e-300
        if self.lenient:
            applies &= np.abs(rows.value(self.column) - centre) <= _BROKEN * spread
        return centre, np.where(applies, spread, np.nan)

    def calibrated(self, rows: Rows) -> Self:
        residuals = self.residuals(rows)
        return replace(self, density=Density.of_rule(residuals, np.abs(residuals) > _BROKEN))

    def describe(self, rows: Rows, value: Floats, expected: Floats) -> list[str]:
        plus, minus = ("*", "/") if self.product else ("+", "-")
        terms = sorted(zip(self.signs, self.terms, strict=True), key=lambda term: -term[0])
        formula = " ".join(f"{plus if sign > 0 else minus} {rows.names[k]}" for sign, k in terms)
        if self.product and (abs(self.constant - 1) > 1e-3 or terms[0][0] < 0):
            formula = f"{wording.number(self.constant)} {formula}"
        return [f"{formula.removeprefix(f'{plus} ')} = {wording.number(each)}" for each in expected.tolist()]


def learn(sample: Sample) -> Iterator[Predictor]:
    """Each identity once for each of its columns."""
    rows, columns = replace(sample.rows, hidden=None), range(len(sample.traits))
    if len(columns) < 2:
        return
    steps = np.array([traits.step for traits in sample.traits])
    parts = np.array([_part(rows, j, True) for j in columns])
    for signs in sums_in(parts, steps, rows.group):
        yield from _solved(sample, rows, signs, parts, product=False)
    sizes = np.abs([rows.value(j) for j in columns])
    logs = np.log(np.where(sizes > 0, sizes, np.nan))
    for signs in find_equations(logs, steps[:, None] / 2 / sizes + RELATIVE, rows.group, constant=True):
        yield from _solved(sample, rows, signs, logs, product=True)


def sums_in(parts: Floats, steps: Floats, group: Ints) -> list[Floats]:
    """The signs of each sum that is zero, among columns that are kept at these steps."""
    slack = np.where(steps == 1, 0.1, 0.5) * steps  # counts add up exactly
    return find_equations(parts, slack[:, None] + RELATIVE * np.abs(parts), group, constant=False)


def _part(rows: Rows, j: int, blank_is_zero: bool) -> Floats:
    """A column's values with their written signs."""
    values = np.copysign(rows.input(j), rows.written(j))
    return np.where(rows.blank(j), 0, values) if blank_is_zero else values


def _solved(
    sample: Sample, rows: Rows, signs: Floats, values: Floats, *, product: bool
) -> Iterator[Identity]:
    used = np.flatnonzero(signs).tolist()
    if any(sample.traits[j].cut is not None for j in used):
        return
    residual, offset = residuals(signs, values, product)
    if product and abs(offset - (whole := np.rint(offset / np.log(10)) * np.log(10))) < 1e-3:
        residual, offset = residual + offset - whole, whole
    steps = np.array([sample.traits[j].step for j in used])
    slack, holds = _rounding(residual, values[used], steps, product)
    blanks = {j: rows.blank(j) for j in used}
    is_zero = {j: not product and bool(holds[at].sum() > _HOLDS * at.sum()) for j, at in blanks.items()}
    known = ~np.isnan(residual) & ~np.any([blanks[j] & ~is_zero[j] for j in used], axis=0)
    applies = _where_it_holds(holds[known], rows.group[known], len(sample.groups[0].median))
    known &= applies[rows.group]
    lenient, broken = _has_exceptions(residual[known], holds[known]), known & ~holds
    incomplete = not product and _lacks_a_part(residual[broken], np.abs(values[used][:, broken]).max(axis=0))
    for j in used if applies.any() else ():
        terms = [k for k in used if k != j]
        yield Identity(
            j,
            LINEAR,
            UNCALIBRATED,
            terms=tuple(terms),
            signs=tuple(float(-signs[k] * signs[j]) for k in terms),
            slack=tuple(float(slack[used.index(k)]) for k in (*terms, j)),
            blank_is_zero=tuple(is_zero[k] for k in terms),
            product=product,
            constant=float(np.exp(offset * signs[j])),
            applies=applies,
            refunds=sample.traits[j].refunds,
            signed=sample.traits[j].signed,
            lenient=lenient,
            incomplete=incomplete,
        ).calibrated(rows)


def _rounding(residual: Floats, values: Floats, steps: Floats, product: bool) -> tuple[Floats, Bools]:
    """The least rounding of each column that the rows need, and the rows that hold with it.

    Nothing may have been rounded, or only the result, or each column by itself.
    """
    unit, noise = (np.exp(-values), RELATIVE) if product else (1.0, RELATIVE * np.abs(values))
    slacks = [
        np.where(rounded, 0.5, 1e-6 if product else 0.01) * steps for rounded in (0, *np.eye(len(steps)), 1)
    ]
    holding = [np.abs(residual) <= (slack[:, None] * unit + noise).sum(axis=0) for slack in slacks]
    enough = 0.85 * holding[-1].sum()
    order = [0, *np.argsort([np.nanmedian(each) for each in steps[:, None] * unit]) + 1, len(slacks) - 1]
    return next((slacks[i], holding[i]) for i in order if holding[i].sum() >= enough)


def _has_exceptions(residual: Floats, holds: Bools) -> bool:
    """Whether the rows that break it are too many for errors, or keep to a few amounts on one side."""
    broken = residual[~holds]
    counts = np.sort(np.unique(np.round(broken, 2), return_counts=True)[1])
    one_sided = abs(np.sign(broken).sum()) > 0.85 * len(broken)
    fees = len(broken) >= _FEWEST_FEES and one_sided and counts[-3:].sum() > 0.7 * len(broken)
    return bool(fees or len(broken) > _MOST_BROKEN * len(residual) + 1)


def _lacks_a_part(excess: Floats, total: Floats) -> bool:
    """Whether the rows that break a sum by a small share are several, and nearly all on one side."""
    small = excess[np.abs(excess) < _SMALL_PART * total]
    return bool(len(small) >= _FEWEST_PARTS and abs(np.sign(small).sum()) > 0.7 * len(small))


def _where_it_holds(holds: Bools, group: Ints, groups: int) -> Bools:
    """Per group: whether its share of rows that hold, shrunk towards the table's, is high enough."""
    overall = holds.sum() / (len(holds) + 1)
    share = (np.bincount(group, holds, groups) + 4 * overall) / (np.bincount(group, minlength=groups) + 4)
    applies: Bools = share > _HOLDS
    return applies
