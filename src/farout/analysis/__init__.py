"""Describe a cleaned table: its profile, the sensitivity analysis and the evidence for the report."""
