"""Whether the flagged rows change the answer, and the sentence that says so."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from farout.formulas.design import Design
from farout.regression.comparison import Comparison
from farout.regression.solution import Solution
from farout.stats.arrays import Bools, Floats

LEVEL = 0.05
NO_ROWS = "No row has a usable value for every term."
_NEGLIGIBLE = 0.01
"""Of the response's spread. A coefficient near zero can move by any percentage and change no prediction."""


@dataclass(frozen=True)
class Shifts:
    """How far each coefficient lies from a reference fit's, by group and term."""

    old: Floats
    new: Floats
    size: Floats
    """What the shift does to a typical prediction, in units of the response's spread."""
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

    def foremost(self, group: int, design: Design) -> int:
        """The term to speak of. A slope says more than the level that moves along with it."""
        is_slope = np.arange(len(design.terms)) >= design.has_intercept
        return int(np.lexsort((np.nan_to_num(self.size[group], nan=-1), is_slope, self.material[group]))[-1])


def judge(result: Comparison, shifts: Shifts, group: int, split: bool) -> tuple[str, str]:
    """One group's verdict and its reason."""
    every, rest = result.fits["with"], result.fits["without"]
    n, flagged, p = int(every.n[group]), int(result.fits["flagged"].n[group]), result.p_adjusted[group]
    rows, s = the_rows(flagged, split), "s" if flagged == 1 else ""
    if not n:
        return "not_assessed", NO_ROWS
    if not flagged:
        return "not_assessed", "No row matches the split." if split else "No row of this model is flagged."
    if not every.estimable[group].any():
        return "not_assessed", "No coefficient is estimable: the terms are collinear or too large."
    if rest.df[group] < 1:
        return "not_assessed", f"Without {rows}, too few are left to fit the model: {n - flagged}."
    term = shifts.foremost(group, result.design)
    name, old, new = name_of(result.design, term), shifts.old[group, term], shifts.new[group, term]
    if p < LEVEL and shifts.material[group, term]:
        return (
            "heterogeneous",
            f"T{rows[1:]} {'raise' if new > old else 'lower'}{s} {name} {from_to(old, new)}.",
        )
    lost = every.estimable[group] & ~rest.estimable[group]
    if lost.any():
        term = int(np.flatnonzero(lost)[-1])
        return "not_assessed", f"Without {rows}, {name_of(result.design, term)} is not estimable."
    if math.isnan(p):
        return "not_assessed", f"Too few rows are left to test {rows} against."
    if p < LEVEL:
        most = f": {name} goes {from_to(old, new)}" if math.isfinite(old + new) else ""
        return (
            "immaterial",
            f"T{rows[1:]} differ{s} from the rest, but change{s} the fit too little to matter{most}.",
        )
    return "homogeneous", f"There is no evidence that {rows} follow{s} another relationship than the rest."


def unproven_shift(design: Design, shifts: Shifts, group: int) -> list[str]:
    """A warning for a homogeneous verdict under which the fit moves all the same."""
    if not shifts.material[group].any():
        return []
    term = shifts.foremost(group, design)
    span = from_to(shifts.new[group, term], shifts.old[group, term])
    return [f"Leaving these rows out would still move {name_of(design, term)} {span}."]


def the_rows(count: int, split: bool) -> str:
    number, noun = ("", "row") if count == 1 else (f"{count:,} ", "rows")
    return f"the {number}{noun} of the split" if split else f"the {number}flagged {noun}"


def name_of(design: Design, term: int) -> str:
    name, reads = design.terms[term], design.term_variables[term]
    if not reads:
        return f"the mean prediction of {design.formula.response}"
    return f"the {'coefficient' if '[' in name or ':' in name else 'slope'} of {name}"


def from_to(old: float, new: float) -> str:
    digits = next((d for d in range(3, 15) if number(old, d) != number(new, d)), 3)
    return f"from {number(old, digits)} to {number(new, digits)}"


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"
