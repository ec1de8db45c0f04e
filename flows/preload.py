"""Import the slow libraries ahead of the steps that need them."""

from collections.abc import Sequence
from importlib import import_module

from farout.schemas.config import Job


def preload(jobs: Sequence[Job]) -> None:
    import_module("pandas")  # Arrow imports it to make its first array
    import_module("fastapi.encoders")  # Prefect imports it to record a flow's parameters
    if any(job.table.contract is not None for job in jobs):
        import_module("pandera.pandas")
    if any(job.table.models for job in jobs):
        import_module("formulaic")
        import_module("scipy.special")
