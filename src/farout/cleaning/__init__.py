"""Flag cells, combine the votes of methods, apply reviews and treat values."""
