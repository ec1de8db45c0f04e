"""Find, fetch and fingerprint files, on a local disk or on object storage."""
