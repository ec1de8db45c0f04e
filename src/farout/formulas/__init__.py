"""Parse model formulas and build their design matrices."""
