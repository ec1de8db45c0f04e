"""Learn a formula's category levels and transform state from a whole table."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from farout.errors import InputError
from farout.formulas.columns import Scan, columns_of, complete, taken
from farout.formulas.formula import Formula
from farout.formulas.terms import as_input_errors, evaluate, factor_codes, frame_of, packed
from farout.stats.arrays import Bools, Ints
from farout.stats.sampling import uniform

STATE_ROWS = 2_000_000
"""A transform such as `center` learns from every row up to this many, and from a sample of a larger table."""

_PROBE_ROWS = 64


def learn(formula: Formula, scan: Scan, max_levels: int) -> dict[str, Any]:
    """Learn a `Design.state`: the transforms, and rows that hold every level. Empty if none is complete."""
    codes = factor_codes(formula)
    counts, heads = zip(*scan(partial(_head, formula)), strict=True)
    examples = pd.concat(heads, ignore_index=True).head(_PROBE_ROWS)
    if examples.empty:
        return {}
    transforms: dict[str, Any] = {}
    with as_input_errors(formula):
        if stateful := [code for code in codes if _is_stateful(code, examples)]:
            share = STATE_ROWS / sum(counts)
            whole = pd.concat(scan(partial(_sample, formula, share)))
            whole = _subsample(formula, share, whole).reset_index(drop=True)
            for code in stateful:
                evaluate(code, whole[_finite_inside(code, whole)], transforms)
        values = {code: evaluate(code, examples, transforms) for code in codes}
        for code in codes:
            _check_rowwise(formula, code, values[code], examples, transforms)
        if coded := [code for code in codes if code.startswith("C(") or _is_text(values[code])]:
            found = pd.concat(
                scan(partial(_examples, formula, coded, transforms, max_levels)), ignore_index=True
            )
            examples = _first_of_each_level(formula, coded, transforms, max_levels, found)
    columns = {name: examples[alias].tolist() for name, alias in formula.aliases.items()}
    return {"examples": columns, "transforms": packed(transforms)}


def _head(formula: Formula, table: pa.Table, counted: Bools | None, rows: Ints) -> tuple[int, pd.DataFrame]:
    columns = columns_of(formula, table)
    positions = complete(columns, counted)
    return len(positions), frame_of(formula, taken(columns, positions[:_PROBE_ROWS]))


def _sample(
    formula: Formula, share: float, table: pa.Table, counted: Bools | None, rows: Ints
) -> pd.DataFrame:
    columns = columns_of(formula, table)
    positions = complete(columns, counted)
    return _subsample(formula, share, frame_of(formula, taken(columns, positions)).set_axis(rows[positions]))


def _subsample(formula: Formula, share: float, frame: pd.DataFrame) -> pd.DataFrame:
    """Sample rows by the row numbers in the index. Keep the extremes too, which a spline must span."""
    chosen = uniform(frame.index.to_numpy(), 0) < share
    for name, alias in formula.aliases.items():
        if name not in formula.labels and len(frame):
            chosen[[frame[alias].argmin(), frame[alias].argmax()]] = True
    return frame[chosen]


def _examples(
    formula: Formula,
    codes: Sequence[str],
    transforms: dict[str, Any],
    max_levels: int,
    table: pa.Table,
    counted: Bools | None,
    rows: Ints,
) -> pd.DataFrame:
    columns = columns_of(formula, table)
    frame = frame_of(formula, taken(columns, complete(columns, counted)))
    with as_input_errors(formula):
        return _first_of_each_level(formula, codes, transforms, max_levels, frame) if len(frame) else frame


def _first_of_each_level(
    formula: Formula, codes: Sequence[str], transforms: dict[str, Any], max_levels: int, frame: pd.DataFrame
) -> pd.DataFrame:
    """Keep the first row of each level of each factor."""
    chosen = np.zeros(len(frame), bool)
    for code in codes:
        first = ~pd.Series(evaluate(code, frame, transforms)).duplicated().to_numpy()
        if np.count_nonzero(first) > max_levels:
            raise InputError(
                f"In {formula.text!r}, {formula.spelt_out(code)} has over {max_levels} levels, the limit "
                "on a model's terms. Use a coarser column, or fit one model per level with `by`."
            )
        chosen |= first
    return frame[chosen]


def _is_stateful(code: str, frame: pd.DataFrame) -> bool:
    learnt: dict[str, Any] = {}
    evaluate(code, frame, learnt)
    return any(learnt.values())


def _finite_inside(code: str, frame: pd.DataFrame) -> Bools:
    """Mark the rows on which a transform's argument is finite: one log(0) would make the mean infinite."""
    finite = np.ones(len(frame), bool)
    for call in ast.walk(ast.parse(code, mode="eval")):
        if isinstance(call, ast.Call) and call.args:
            argument = ast.unparse(call.args[0])
            if "_farout_" in argument and not _is_stateful(argument, frame.head(_PROBE_ROWS)):
                values = np.asarray(evaluate(argument, frame, {}))
                if values.dtype.kind == "f" and values.shape == finite.shape:
                    finite &= np.isfinite(values)
    return finite


def _is_text(values: Any) -> bool:
    return not isinstance(values, dict) and np.asarray(values).dtype.kind in "OUT"


def _check_rowwise(
    formula: Formula, code: str, values: Any, frame: pd.DataFrame, transforms: dict[str, Any]
) -> None:
    """Refuse a term such as `x - x.mean()` or `lag(x)`, whose value would depend on where a batch begins."""
    if isinstance(values, dict) or _is_text(values):
        return
    for rows in (slice(len(frame) // 2, None), slice(1)):
        alone = np.asarray(evaluate(code, frame[rows].reset_index(drop=True), transforms), float)
        if not (np.ndim(values) and np.allclose(np.asarray(values)[rows], alone, 1e-9, 0, equal_nan=True)):
            raise InputError(
                f"In {formula.text!r}, {formula.spelt_out(code)} depends on other rows. "
                "Use center(), scale() or poly(), or compute the column in the source's query."
            )
