"""Targets on object storage, and in lake table formats."""
