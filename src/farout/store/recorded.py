"""Rebuild a run's config and source from its folder alone."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from farout.engine.snapshot import REJECTS, Snapshot
from farout.schemas.config import Job
from farout.schemas.documents import Document
from farout.schemas.loading import parse
from farout.schemas.sections.delivery import DeliveryKeys
from farout.schemas.sections.reprocessing import ReprocessingKeys
from farout.schemas.sections.scheduling import SchedulingKeys
from farout.schemas.table import Table
from farout.store.folder import RunFolder


def recorded_job(folder: RunFolder, **changes: Any) -> Job:
    """Return the run's job, without whatever would reach outside its folder. `changes` replace table keys."""
    manifest = folder.manifest
    outside = {*DeliveryKeys.model_fields, *SchedulingKeys.model_fields, *ReprocessingKeys.model_fields}
    keys = {key: value for key, value in manifest["config"].items() if key not in outside}
    # A later release might choose other columns.
    keys["columns"] = keys["columns"] or chosen_columns(manifest) or None
    contract = "contract.yaml" if "inputs/contract.yaml" in manifest["files"] else None
    table = parse(
        Table, Document(keys | {"source": "<run>", "contract": contract} | changes, str(folder.path))
    )
    return Job(manifest["table"], table, folder.path / "inputs", None)


def chosen_columns(manifest: dict[str, Any]) -> list[str]:
    """Return the columns that a run assessed, without those that only a multivariate method read."""
    joint = {name for method in manifest["config"]["multivariate"] for name in method["columns"]}
    return [name for name, c in manifest["columns"].items() if name not in joint or len(c["methods"]) > 1]


def recorded_source(folder: RunFolder, scratch: Path, *, checked: bool) -> Snapshot:
    """Return the rows that the run read.

    If `checked`, the rows that failed the contract come as rejects, so that it need not be applied again.
    """
    batches = (batch for rows in folder.row_ranges() for batch in folder.source(rows).to_batches())
    snapshot = Snapshot.write(folder.schema, batches, scratch)
    rejects = _invalid_rows(folder) if checked else _unparsed_rows(folder)
    return replace(snapshot, rejects=rejects, details=folder.manifest["source"]["read"])


def _invalid_rows(folder: RunFolder) -> pa.Table:
    failed = folder.without_dropped(folder["quarantine"].read(["_row", "_reason", "_raw"]))
    return failed.rename_columns(REJECTS.names)


def _unparsed_rows(folder: RunFolder) -> pa.Table | None:
    path = folder.path / "inputs" / "rejects.parquet"
    return pq.ParquetFile(path).read() if path.exists() else None
