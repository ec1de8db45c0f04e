"""Evaluate a formula's terms with formulaic."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from formulaic import Formula as Parsed
from formulaic import ModelSpec, SimpleFormula
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from farout.errors import InputError, did_you_mean
from farout.formulas.columns import Columns, taken
from farout.formulas.formula import Formula
from farout.stats.arrays import Floats, Ints

_FUNCTIONS = {"sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs, "sin": np.sin, "cos": np.cos}


class Terms:
    """Both sides of a formula, with the levels and the transforms that `state` fixes."""

    def __init__(self, formula: Formula, state: dict[str, Any]) -> None:
        self.formula, self.transforms = formula, unpacked(state["transforms"])
        examples = pd.DataFrame({formula.aliases[name]: values for name, values in state["examples"].items()})
        with as_input_errors(formula):
            self.response, self.predictors = (
                ModelSpec(side, na_action="ignore", output="numpy", transform_state=self.transforms)
                .get_model_matrix(examples, context=_FUNCTIONS)
                .model_spec
                for side in sides(formula)
            )
        if len(self.response.column_names) != 1 or _levels(self.response):
            raise InputError(f"The response of {formula.text!r} is not one number. Model a numeric column.")
        self.levels = _levels(self.predictors)
        # Numbers are evaluated as floats, so that powers cannot overflow; a level keeps its plain name.
        codes = [re.sub(r"(?<=\d)\.0\]", "]", code) for code in self.predictors.column_names]
        self.names = tuple(map(formula.spelt_out, codes))
        self.variables = tuple(map(formula.read_by, codes))

    def matrix(self, columns: Columns, positions: Ints) -> Floats:
        """Evaluate the terms and the response of the rows at `positions`. The other rows get NaN."""
        matrix = np.full((len(self.names) + 1, len(columns[self.formula.variables[0]])), np.nan)
        with as_input_errors(self.formula):
            frame = frame_of(self.formula, taken(columns, positions))
            for code, levels in self.levels.items():
                # formulaic would take an unknown level for the reference level.
                known = pd.Series(evaluate(code, frame, self.transforms)).isin(levels).to_numpy()
                if not known.all():
                    frame, positions = frame[known].reset_index(drop=True), positions[known]
            if len(frame):
                rows = slice(None) if len(frame) == matrix.shape[1] else positions
                for spec, terms in ((self.predictors, slice(-1)), (self.response, slice(-1, None))):
                    matrix[terms, rows] = np.asarray(spec.get_model_matrix(frame, context=_FUNCTIONS)).T
        return matrix


def sides(formula: Formula) -> tuple[Any, Any]:
    """Parse the response and the predictors, with the intercept first."""
    with as_input_errors(formula):
        parsed = Parsed(formula.code, _ordering="none")
    both: tuple[Any, Any] = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, SimpleFormula) and len(side) for side in both):
        raise InputError(f"Cannot use the formula {formula.text!r}. Write it as `response ~ predictors`.")
    return both[0], SimpleFormula(sorted(both[1], key=lambda term: term.degree > 0), _ordering="none")


def check(formula: Formula) -> None:
    """Refuse a formula that does not parse, or that calls an unknown function."""
    known = [*_FUNCTIONS, *TRANSFORMS]
    for code in factor_codes(formula):
        for name in re.findall(r"(?<![\w.])([^\W\d]\w*)\(", re.sub(r"'[^']*'|\"[^\"]*\"", "", code)):
            if name not in known and not hasattr(builtins, name):
                hint = did_you_mean(name, known)
                raise InputError(f"The formula {formula.text!r} calls {name!r}, which is no function. {hint}")


def factor_codes(formula: Formula) -> list[str]:
    """List the distinct expressions that the terms are made of."""
    factors = (factor for side in sides(formula) for term in side for factor in term.factors)
    return list(dict.fromkeys(factor.expr for factor in factors if formula.read_by(factor.expr)))


def frame_of(formula: Formula, columns: Columns) -> pd.DataFrame:
    return pd.DataFrame(
        {
            formula.aliases[name]: values if isinstance(values, np.ndarray) else _text(values)
            for name, values in columns.items()
        },
        copy=False,
    )


def evaluate(code: str, frame: pd.DataFrame, transforms: dict[str, Any]) -> Any:
    """Evaluate one factor. A transform that is not yet in `transforms` learns its state from `frame`."""
    names = LayeredMapping(dict(frame.items()), _FUNCTIONS, TRANSFORMS)
    values = stateful_eval(code, names, {}, transforms, ModelSpec([]))
    return getattr(values, "__wrapped__", values)


@contextmanager
def as_input_errors(formula: Formula) -> Iterator[None]:
    """Turn any error in evaluating a formula into an `InputError`: the code is the user's."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = formula.spelt_out(str(error).split("\n")[0]).rstrip(".")
        raise InputError(
            f"Cannot evaluate the formula {formula.text!r}: {cause}. "
            "Write it like `log(y) ~ x + I(x**2) + C(kind)`."
        ) from None


def packed(state: Any) -> Any:
    """Encode a transform's state for JSON, which has neither arrays nor integer keys."""
    if isinstance(state, dict):
        return {"items": [[key, packed(value)] for key, value in state.items()]}
    if isinstance(state, np.ndarray):
        return {"array": state.tolist()}
    if isinstance(state, list | tuple):
        return [packed(value) for value in state]
    return state.item() if isinstance(state, np.generic) else state


def unpacked(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    return np.array(state["array"]) if "array" in state else {k: unpacked(v) for k, v in state["items"]}


def _levels(spec: Any) -> dict[str, list[Any]]:
    return {
        code: state["categories"] for code, (_, state) in spec.encoder_state.items() if "categories" in state
    }


def _text(column: pa.ChunkedArray) -> pd.Series:
    series = column.to_pandas()
    return series.cat.remove_unused_categories() if pa.types.is_dictionary(column.type) else series
