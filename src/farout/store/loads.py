"""Read a table's history of loads from its run folders."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farout.store.remote.mirror import fetch

_RUNS_WITH_INCIDENTS = 10


def read_loads(runs: Sequence[dict[str, Any]]) -> tuple[pa.Table, pa.Table] | None:
    """Return the newest run's `loads`, and recent `incidents`. `runs` are from `history.runs`.

    A run has the incidents only of the loads that it judged, so those of other loads come from earlier runs.
    Returns None if the newest run has no such files, as one of format 1 has not.
    """
    if not (stored := [run for run in runs if run["path"]]):
        return None
    loads, incidents = _read(stored[0], "loads"), _read(stored[0], "incidents")
    if loads is None or incidents is None:
        return None
    marked = loads.filter(pc.field("level").is_valid())["load"].combine_chunks()
    for run in [run for run in stored[1:] if any((run["incidents"] or {}).values())][:_RUNS_WITH_INCIDENTS]:
        if (older := _read(run, "incidents")) is not None:
            known = pc.field("load").isin(incidents["load"].combine_chunks())
            # A load that has been judged again and found good loses its incidents.
            cleared = pc.field("load").isin(loads["load"].combine_chunks()) & ~pc.field("load").isin(marked)
            incidents = pa.concat_tables([incidents, older.filter(~known & ~cleared)])
    return loads, incidents


def _read(run: dict[str, Any], name: str) -> pa.Table | None:
    """A damaged or missing file costs the charts, but must not fail the run that rebuilds the index."""
    try:
        with pq.ParquetFile(fetch(Path(run["path"]), name) / f"{name}.parquet") as file:
            return file.read()
    except (OSError, pa.ArrowInvalid):
        return None
