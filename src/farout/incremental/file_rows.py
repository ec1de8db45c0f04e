"""Remember how many rows of each file a source's `where` kept, so that later runs need not read it."""

from __future__ import annotations

from collections.abc import Callable

from farout.context import RunContext
from farout.engine.snapshot import Snapshot
from farout.incremental.survey import SurveyCache


def with_file_rows(run: RunContext, read: Callable[..., Snapshot]) -> Snapshot:
    """Call `read` with the `file_rows` of the table's last run, and keep the new ones for the next."""
    source = run.job.table.source
    if not (run.record and run.job.table.partition_by and source.where) or source.url:
        return read()
    cache = SurveyCache(run.record.output / ".cache" / f"{run.job.name}.where.json", run.record.mirror)
    known = {} if run.options.force else cache.read().get("rows", {})
    snapshot = read(file_rows={digest: rows for digest, [rows] in known.items()})
    kept = {digest: [0] for digest in snapshot.digests}
    for piece in snapshot.pieces if kept else ():
        kept[snapshot.digests[piece.file]][0] += piece.rows
    if kept:
        cache.write({"rows": kept})
    return snapshot
