"""`farout.clean`: run the steps on a table in memory or a file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from farout.api.frames import snapshot_of
from farout.api.result import Result
from farout.context import Options
from farout.locations import output_folder
from farout.pipeline.order import Steps, run_steps
from farout.pipeline.runner import running
from farout.schemas.config import Config, Job, table_name
from farout.schemas.documents import Document
from farout.schemas.loading import parse
from farout.schemas.table import Table


def clean(
    data: Any,
    *,
    name: str | None = None,
    output: str | Path | None = None,
    memory_limit: int = 0,
    threads: int = 0,
    **keys: Any,
) -> Result:
    """Find and treat the outliers in a table. `data` itself is never changed.

    Args:
        data: A pandas or Polars frame, an Arrow table, a DuckDB relation, a path, or a `source` mapping.
        name: The table's name in the report and under `output`.
        output: A folder to record the run in. By default nothing is written.
        memory_limit: Bytes to work within. The default is half of the machine's memory.
        threads: The default is one per core.
        **keys: The keys of a table in the config, such as `group_by`, `columns`, `method` and `treat`.

    Raises:
        InputError: The keys or the data cannot be used. A failed gate raises nothing: see `Result.status`.
    """
    is_source = isinstance(data, str | Path | dict)
    table = parse(Table, Document(keys | {"source": data if is_source else "<memory>"}, "farout.clean"))
    name = name or (table_name(str(data)) if isinstance(data, str | Path) else "table")
    parse(Config, Document({"tables": {name: table}}, "farout.clean"))
    job = Job(name, table, Path.cwd(), output_folder(output, Path.cwd()) if output else None)
    options = Options(force=True, memory_limit=memory_limit, threads=threads, trigger="farout.clean")
    with running(job, options, None if is_source else snapshot_of(data, recorded=bool(output))) as run:
        finished = run_steps(run, Steps())
    return Result(finished, run.outputs, data)
