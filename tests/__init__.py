"""A regular package, so that benchmarks find these helpers and not another distribution's `tests`."""
