"""A package, so that its servers can stop when its last test has run."""
