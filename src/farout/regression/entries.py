"""The entries of `regression.json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from farout.regression.comparison import Comparison
from farout.regression.lines import plots
from farout.regression.rows import FITS, UNUSABLE
from farout.regression.stacks import PINNED
from farout.regression.verdict import (
    NO_ROWS,
    Shifts,
    judge,
    material_changes,
    number,
    the_rows,
    unproven_changes,
)
from farout.schemas.regression import ChowTest, InfluentialRow, LeastSquares, Regression
from farout.schemas.sections.model import Model
from farout.stats.arrays import Floats

PLOTTED_GROUPS = 12
_MOSTLY = 0.75


@np.errstate(all="ignore")
def entries(
    model: Model, result: Comparison, keys: Sequence[dict[str, Any] | None], quarantined: int
) -> list[Regression]:
    """Give the result of each `by` group. `keys` holds the groups' values."""
    every, rest = result.fits["with"], result.fits["without"]
    shifts = Shifts.of(rest, every, result.design.has_intercept, model.threshold)
    change = every.estimate - rest.estimate
    moves = _records(
        result.design.terms,
        change=_listed(change),
        percent=_listed(100 * change / np.abs(rest.estimate)),
        standard_errors=_listed(change / rest.se),
        material=shifts.material.tolist(),
    )
    fits, tests, influential = (
        {name: _fits(result, name) for name in FITS},
        _tests(result),
        _influential(result),
    )
    plotted = set(np.argsort(-every.n, kind="stable")[:PLOTTED_GROUPS].tolist())
    changes = material_changes(result, shifts, model.threshold)
    found: list[Regression] = []
    for group, key in enumerate(keys):
        verdict, reason = judge(result, shifts, changes[group], group, bool(model.split))
        flagged, unusable = int(every.n[group] - rest.n[group]), int(result.factors.counts[group, UNUSABLE])
        warnings = [] if model.split else _cut_range(result, group, flagged)
        if verdict == "homogeneous":
            warnings += unproven_changes(result.design, changes[group], flagged, bool(model.split))
        found.append(
            unassessed(model, quarantined)
            | {
                "group": key,
                "rows": {"flagged": flagged, "unusable": unusable, "quarantined": quarantined},
                "fits": {name: fits[name][group] for name in FITS},
                "shifts": moves[group],
                "influential": influential[group],
                "chow": tests[group],
                "verdict": verdict,
                "reason": reason,
                "changes": changes[group],
                "warnings": warnings,
                "plots": plots(result, group) if group in plotted else [],
            }
        )
    return found


def unassessed(model: Model, quarantined: int, unusable: int = 0) -> Regression:
    """Give the result of a model that has no rows."""
    return {
        "formula": model.formula,
        "group": None,
        "split": model.split,
        "rows": {"flagged": 0, "unusable": unusable, "quarantined": quarantined},
        "fits": {name: {"n": 0, "r2": None, "residual_sd": None, "coefficients": []} for name in FITS},
        "shifts": [],
        "influential": [],
        "chow": _no_test(),
        "verdict": "not_assessed",
        "reason": NO_ROWS,
        "changes": [],
        "threshold": model.threshold,
        "warnings": [],
        "plots": [],
    }


def _fits(result: Comparison, name: str) -> list[LeastSquares]:
    fit, hc3 = result.fits[name], result.se_hc3[name]
    df = np.where(fit.df > 0, fit.df, np.nan)[:, None]
    reach = fit.t_quantile[..., None] * [-1, 1]
    notes = np.select(
        [fit.n[:, None] == 0, ~fit.estimable, np.isnan(df), np.isnan(hc3) & np.isfinite(fit.se)],
        [
            "not estimable: there are no rows",
            "not estimable: in these rows a term is constant, absent or a combination of others",
            "no standard error: there are no more rows than coefficients",
            "no HC3 error: one row alone determines the coefficient",
        ],
        np.array(None),
    )
    coefficients = _records(
        result.design.terms,
        estimate=_listed(fit.estimate),
        se=_listed(fit.se),
        se_hc3=_listed(hc3),
        p=_listed(fit.p),
        ci=_listed(fit.estimate[..., None] + fit.se[..., None] * reach),
        ci_hc3=_listed(fit.estimate[..., None] + hc3[..., None] * reach),
        note=notes.tolist(),
    )
    columns = fit.n.tolist(), _listed(fit.r2(result.design.has_intercept)), _listed(fit.sd), coefficients
    return [
        LeastSquares(n=n, r2=r2, residual_sd=sd, coefficients=c)
        for n, r2, sd, c in zip(*columns, strict=True)
    ]


def _tests(result: Comparison) -> list[ChowTest]:
    chow = result.chow
    forms = np.where(chow.breakpoint, "breakpoint", "predictive").tolist()
    df = np.column_stack([chow.df1, chow.df2]).tolist()
    tests = zip(forms, _listed(chow.f), df, _listed(chow.p), _listed(result.p_adjusted), strict=True)
    return [
        _no_test() if p is None else ChowTest(form=form, f=f, df=df, p=p, p_adjusted=adjusted)
        for form, f, df, p, adjusted in tests
    ]


def _no_test() -> ChowTest:
    return ChowTest(form=None, f=None, df=[None, None], p=None, p_adjusted=None)


def _influential(result: Comparison) -> list[list[InfluentialRow]]:
    fit, rows = result.fits["with"], result.influence.rows
    rows = rows[(fit.residual_norm > fit.rounding)[rows["group"]] | (rows["leverage"] >= PINNED)]
    columns = {
        "row": rows["row"].tolist(),
        "cooks_distance": _listed(rows["cook"] * (fit.df / fit.rank)[rows["group"]]),
        "leverage": _listed(rows["leverage"]),
        "residual": _listed(rows["residual"]),
        "flagged": rows["flagged"].tolist(),
    }
    found: list[list[Any]] = [[] for _ in fit.n]
    for group, *values in zip(rows["group"].tolist(), *columns.values(), strict=True):
        found[group].append(dict(zip(columns, values, strict=True)))
    return found


def _cut_range(result: Comparison, group: int, flagged: int) -> list[str]:
    """Warn if most flagged rows lie beyond all others in one predictor."""
    counts = result.influence.ends.beyond[:, :, group].sum(1)
    if not flagged or (beyond := counts.max(initial=0)) < _MOSTLY * flagged:
        return []
    i = counts.argmax()
    low, high = number(result.factors.low[i, group]), number(result.factors.high[i, group])
    share = "" if beyond == flagged else f"{beyond:,} of "
    return [
        f"The flags cut off the end of the range of {result.design.quantities[i]}: the other rows run from "
        f"{low} to {high}, and say nothing about {share}{the_rows(flagged, False)} beyond."
    ]


def _records(terms: Sequence[str], **columns: list[list[Any]]) -> list[list[Any]]:
    """Turn arrays by group and term into one dict for each."""
    names = "term", *columns
    return [
        [dict(zip(names, values, strict=True)) for values in zip(terms, *group, strict=True)]
        for group in zip(*columns.values(), strict=True)
    ]


def _listed(values: Floats) -> list[Any]:
    """Convert to lists, with None for what is not finite."""
    listed: list[Any] = np.where(np.isfinite(values), values + 0.0, np.array(None)).tolist()
    return listed
