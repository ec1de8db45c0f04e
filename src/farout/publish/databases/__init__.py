"""Targets in a SQL database that switches all its tables in one transaction."""
