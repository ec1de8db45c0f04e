"""One reader for each table format that keeps a log of its files."""
