"""Points along each fitted line, in the columns' original units."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from farout.regression.comparison import Comparison
from farout.regression.rows import FITS
from farout.schemas.regression import Plot
from farout.stats.arrays import Floats

MAX_PLOTS = 3
_POINTS = 25
_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "": np.positive,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda y: 10**y,
    "log1p": np.expm1,
    "sqrt": lambda y: np.where(y < 0, np.nan, y**2),
}


def plots(result: Comparison, group: int) -> list[Plot]:
    """Plot the response against each numeric predictor. The terms that do not read it stay at their means."""
    design, formula = result.design, result.design.formula
    form = re.fullmatch(r"(?:(?:np\.)?(\w+)\()?_farout_\d+_\)?", formula.code.partition("~")[0].strip())
    if not (form and (inverse := _INVERSES.get(form[1] or "")) and result.fits["without"].n[group]):
        return []
    found: list[Plot] = []
    for i, name in enumerate(design.quantities[:MAX_PLOTS]):
        x = np.unique(result.influence.ends.limits[i, :, group])
        if not formula.is_plain:  # a curve needs points among the ordinary rows, however far the others lie
            ordinary = result.factors.low[i, group], result.factors.high[i, group]
            x = np.union1d(np.linspace(x[0], x[-1], _POINTS), np.linspace(*ordinary, _POINTS))
        terms, usable = design.matrix(design.typical(len(x)) | {name: x})
        if design.has_intercept:
            held = np.array([name not in reads for reads in design.term_variables])
            terms[:-1][held] = result.fits["without"].means()[group, :-1][held, None]
        lines = {}
        for fit in FITS:
            y = inverse(result.fits[fit].beta[group] @ terms[:-1])
            drawn = usable & np.isfinite(y) & result.fits[fit].predicts(group, terms[:-1])
            lines[fit] = np.column_stack([x, y])[drawn].tolist()
        found.append({"x": name, "y": formula.responses[0], "lines": lines})
    return found
