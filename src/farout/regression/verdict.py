"""Decide whether the flagged rows change a model's conclusions, and say how."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from farout.formulas.design import Design
from farout.regression.comparison import Comparison
from farout.regression.solution import Solution
from farout.schemas.regression import Change, ChangeKind, Verdict
from farout.stats.arrays import Bools, Floats

LEVEL = 0.05
NO_ROWS = "No row has a usable value for every term."
_NEGLIGIBLE = 0.01
"""Of the response's spread. A coefficient near zero can move by any percentage and change no prediction."""
_R2_STEP, _WIDTH_STEP, _T_STEP = 2, 5, 5
"""The least material change in R², in an interval's relative width and in t, as multiples of `threshold`."""


@dataclass(frozen=True)
class Shifts:
    """How far each coefficient lies from a reference fit's, by group and term."""

    old: Floats
    new: Floats
    size: Floats
    """The shift's effect on a typical prediction, relative to the least that matters."""
    material: Bools

    @classmethod
    def of(cls, reference: Solution, other: Solution, intercept: bool, threshold: float) -> Shifts:
        old, new, se = reference.estimate.copy(), other.estimate.copy(), reference.se.copy()
        spreads = reference.spreads(intercept)
        if intercept:  # it is judged where the data lie, since x = 0 may be far from any row
            means = reference.means()
            known = other.predicts(np.arange(len(means)), means[:, :-1, None])[:, 0]
            old[:, 0], new[:, 0] = means[:, -1], np.where(known, (other.beta * means[:, :-1]).sum(1), np.nan)
            se[:, 0], spreads[:, 0] = reference.sd / np.sqrt(reference.n), 1
        change = np.abs(new - old)
        effect = change * spreads[:, :-1]
        floor = _NEGLIGIBLE * spreads[:, -1] + reference.rounding
        material = (change > threshold * np.abs(old)) & (change > se) & (effect > floor[:, None])
        return cls(old, new, effect / floor[:, None], material)

    def main_term(self, group: int, design: Design) -> int:
        """Pick the term to report. A slope says more than the intercept that moves along with it."""
        is_slope = np.arange(len(design.terms)) >= design.has_intercept
        return int(np.lexsort((np.nan_to_num(self.size[group], nan=-1), is_slope, self.material[group]))[-1])


def material_changes(result: Comparison, shifts: Shifts, threshold: float) -> list[list[Change]]:
    """List each group's material changes: of each kind, the largest."""
    design, old, new = result.design, result.fits["without"], result.fits["with"]
    # An intercept at x = 0 is no conclusion, unless it is the only term.
    judged = np.arange(len(design.terms)) >= (design.has_intercept and len(design.terms) > 1)
    noisy = judged & (new.residual_norm > new.rounding)[:, None]
    r2 = old.r2(design.has_intercept)[:, None], new.r2(design.has_intercept)[:, None]
    ratio = new.margin / old.margin
    # More rows narrow an interval by their number alone, which is no change in what the data say.
    factor = np.maximum(ratio, np.sqrt(old.n / new.n)[:, None] / ratio)
    t_change = np.abs(new.estimate / new.se - old.estimate / old.se)
    crossed = (old.p < LEVEL) != (new.p < LEVEL)

    found: list[list[Change]] = [[] for _ in old.n]

    def add(group: int, kind: ChangeKind, term: int, before: Floats, after: Floats) -> None:
        name, at = None if kind == "fit" else design.terms[term], (group, term)
        found[group].append(
            Change(kind=kind, term=name, without_rows=float(before[at]), with_rows=float(after[at]))
        )

    def add_largest(kind: ChangeKind, before: Floats, after: Floats, size: Floats, material: Bools) -> None:
        largest = np.where(material & noisy, size, -1).argmax(1)
        for group in np.flatnonzero((material & noisy).any(1)).tolist():
            add(group, kind, largest[group], before, after)

    for group in np.flatnonzero(shifts.material.any(1)).tolist():
        term = shifts.main_term(group, design)
        add(group, "coefficient", term, shifts.old, shifts.new)
    for group in np.flatnonzero(np.abs(r2[1] - r2[0]) > _R2_STEP * threshold + 1e-9).tolist():
        add(group, "fit", 0, *r2)
    add_largest("interval", 2 * old.margin, 2 * new.margin, factor, factor > 1 + _WIDTH_STEP * threshold)
    add_largest("significance", old.p, new.p, t_change, crossed & (t_change > _T_STEP * threshold))
    return found


def judge(
    result: Comparison, shifts: Shifts, changes: list[Change], group: int, split: bool
) -> tuple[Verdict, str]:
    """Give one group's verdict and its reason."""
    design, every, unflagged = result.design, result.fits["with"], result.fits["without"]
    n, flagged, p = int(every.n[group]), int(result.fits["flagged"].n[group]), result.p_adjusted[group]
    rows, s = the_rows(flagged, split), "s" if flagged == 1 else ""
    if not n:
        return "not_assessed", NO_ROWS
    if not flagged:
        return "not_assessed", "No row matches the split." if split else "No row of this model is flagged."
    if not every.estimable[group].any():
        return "not_assessed", "No coefficient is estimable: the terms are collinear or too large."
    if unflagged.df[group] < 1:
        return "not_assessed", f"Without {rows}, too few are left to fit the model: {n - flagged}."
    lost = np.flatnonzero(every.estimable[group] & ~unflagged.estimable[group])
    if p < LEVEL and changes:
        first, *others = (_effect(design, change, s) for change in changes)
        also = f" {'It' if s else 'They'} also {_and(others)}." if others else ""
        return "heterogeneous", f"T{rows[1:]} {first}.{also}"
    if len(lost):
        return "not_assessed", f"Without {rows}, {name_of(design, lost[-1])} is not estimable."
    if math.isnan(p):
        return "not_assessed", f"Too few rows are left to test {rows} against."
    if p < LEVEL:
        term = shifts.main_term(group, design)
        old, new = _numbers(shifts.old[group, term], shifts.new[group, term])
        them = "it" if s else "them"
        most = f": {name_of(design, term)} is {old} without {them} and {new} with {them}"
        most = most if np.isfinite(shifts.size[group, term]) else ""
        return "immaterial", f"T{rows[1:]} differ{s} from the rest, but too little to matter{most}."
    return "homogeneous", f"There is no evidence that {rows} follow{s} another relationship than the rest."


def unproven_changes(design: Design, changes: list[Change], rows: int, split: bool) -> list[str]:
    """Warn where the verdict is homogeneous, but the conclusions change all the same."""
    effects = [_effect(design, change, "s" if rows == 1 else "") for change in changes]
    return [f"Even so, {the_rows(rows, split)} {_and(effects)}."] if effects else []


def the_rows(count: int, split: bool) -> str:
    number, noun = ("", "row") if count == 1 else (f"{count:,} ", "rows")
    return f"the {number}{noun} of the split" if split else f"the {number}flagged {noun}"


def name_of(design: Design, term: int) -> str:
    name, reads = design.terms[term], design.term_variables[term]
    if not reads:
        return f"the mean prediction of {design.formula.response}"
    return f"the {'coefficient' if '[' in name or ':' in name else 'slope'} of {name}"


def from_to(old: float, new: float) -> str:
    return "from {} to {}".format(*_numbers(old, new))


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def _effect(design: Design, change: Change, s: str) -> str:
    """Say what the rows do, such as "lower R² from 0.72 to 0.002". `s` ends the verb."""
    old, new, term = change["without_rows"], change["with_rows"], change["term"]
    if change["kind"] == "significance":
        p = "below 0.001" if new < 0.001 else number(new, 2)
        return f"make{s} {term} {'significant' if new < old else 'insignificant'} (p {p})"
    if change["kind"] == "interval":
        factor = max(old, new) / min(old, new) if min(old, new) else math.inf
        times = f" {number(factor, 2)} times" if factor < 1e6 else ""
        return f"{'widen' if new > old else 'narrow'}{s} the interval of {term}{times}"
    name = "R²" if term is None else name_of(design, design.terms.index(term))
    return f"{'raise' if new > old else 'lower'}{s} {name} {from_to(old, new)}"


def _numbers(old: float, new: float) -> tuple[str, str]:
    """Format two numbers with enough digits to tell them apart."""
    digits = next((d for d in range(3, 15) if number(old, d) != number(new, d)), 3)
    return number(old, digits), number(new, digits)


def _and(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
