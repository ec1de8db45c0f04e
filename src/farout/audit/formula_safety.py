"""Check that a formula from a run folder is safe to evaluate. In general, a formula is Python code."""

from __future__ import annotations

import re

import pyarrow as pa

from farout.formulas.formula import Formula
from farout.methods.base import Method

_FUNCTIONS = (
    *(
        "log",
        "log2",
        "log10",
        "log1p",
        "exp",
        "exp2",
        "exp10",
        "sqrt",
        "abs",
        "sin",
        "cos",
        "power",
        "square",
    ),
    *("C", "I", "poly", "bs", "cr", "cc", "center", "scale", "standardize"),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly", "treatment", "sum", "helmert", "diff"),
)
_TOKEN = re.compile(
    rf"""(?:np\.|contr\.)?(?:{"|".join(_FUNCTIONS)})\s*\(   # a call
    | (?:_farout_\d+_|True|False|None)(?![\w.])
    | (?:degree|df|levels|reference|base|raw|ddof|knots)\s*=(?!=)
    | '[\w \-]*' | "[\w \-]*"
    | \d+\.?\d*(?:e[-+]?\d+)?(?![\w.])
    | [-+*/%~:,<>=!&|()\[\]{{}}\s]""",
    re.VERBOSE | re.ASCII,
)


def is_safe_to_run(method: Method, schema: pa.Schema) -> bool:
    """Return whether a method has no formula, or one that is only arithmetic."""
    formula = getattr(method, "formula", None)
    return not formula or is_arithmetic(formula, schema)


def is_arithmetic(text: str, schema: pa.Schema) -> bool:
    """Return whether a formula has only columns, numbers, quoted words, operators and known functions.

    With no other name and no attribute, there is nothing else that it could call.
    """
    return not _TOKEN.sub("", Formula.parse(text, schema).code)
