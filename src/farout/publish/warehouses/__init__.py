"""Targets in databases where a change of columns or comments cannot be part of a transaction."""
