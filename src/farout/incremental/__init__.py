"""Do only the work that changed: skipping, partitions and baselines."""
