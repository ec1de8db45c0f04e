"""From predictions to flags: kinds of error, blame within a row, features, the level, and the explanation."""
