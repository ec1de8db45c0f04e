"""The Prefect tasks: the steps of a run, a Dask worker's share of a step, and the announcement."""
