"""`farout init`: look at sources, and write or extend a config."""
