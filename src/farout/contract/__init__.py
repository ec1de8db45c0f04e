"""Check rows against their contract: Pandera checks and uniqueness."""
