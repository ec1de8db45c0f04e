"""Findings about whole loads: each load is summarised, and judged by the loads before it."""
