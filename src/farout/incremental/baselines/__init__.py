"""Judge rows by other rows: an earlier run, a period, or their neighbours in time."""
