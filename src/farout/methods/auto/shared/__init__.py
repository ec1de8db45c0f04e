"""Errors that many cells share, and that are judged as one: codes, stuck runs, cells in another unit."""
