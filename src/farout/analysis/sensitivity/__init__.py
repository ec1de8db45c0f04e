"""Does the answer depend on the analyst? Totals and coefficients under other fences and treatments."""

from farout.analysis.sensitivity.analysis import sensitivity

__all__ = ["sensitivity"]
