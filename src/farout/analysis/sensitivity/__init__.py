"""Totals and coefficients under other fences and treatments."""

from farout.analysis.sensitivity.analysis import Sensitivity, sensitivity

__all__ = ["Sensitivity", "sensitivity"]
