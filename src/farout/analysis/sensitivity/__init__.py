"""Totals and coefficients under other fences and treatments."""

from farout.analysis.sensitivity.analysis import Sensitivity, plan_sample, sensitivity

__all__ = ["Sensitivity", "plan_sample", "sensitivity"]
