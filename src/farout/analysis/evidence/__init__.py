"""What the report shows of a run: aggregates, and a bounded number of rows."""
