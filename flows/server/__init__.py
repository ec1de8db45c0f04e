"""The embedded Prefect server, and every use of a Prefect name that is not public."""
