"""Errors that many cells share, and that are judged as one: codes, stuck runs, a group in another unit."""
