"""How one column is written and distributed: its traits, digits, scales and densities."""
