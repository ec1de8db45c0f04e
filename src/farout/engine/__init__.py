"""Hold a table in pieces, and work through them in parallel within a memory limit."""
