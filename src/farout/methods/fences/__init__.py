"""Methods that give each group one pair of fences."""
