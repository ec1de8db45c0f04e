"""What a run says about itself."""

import platform
import socket
import sys
from typing import Any

import farout
from farout.cleaning.reviews import review_counts
from farout.pipeline.run import Run
from farout.schemas.table import Table
from farout.secrets import mask, scrub
from farout.store.history import FORMAT_VERSION
from farout.store.record import user

_LIBRARIES = ("numpy", "pyarrow", "duckdb", "pandas", "pandera", "formulaic", "scipy", "sklearn", "prefect")
_FORMULAS = ("columns", "contract", "derived", "exempt", "impact", "models")
"""Settings about the data, which a replay needs word for word: a column may well be named `tokens`."""


def recorded_config(table: Table) -> dict[str, Any]:
    dumped = table.model_dump(mode="json", by_alias=True)
    masked: dict[str, Any] = mask(dumped)
    return masked | {key: dumped[key] for key in _FORMULAS}


def opening(run: Run) -> dict[str, Any]:
    """What is known of a run from its start."""
    return {
        "run_id": run.run_id,
        "started": run.started.isoformat(),
        "trigger": scrub(run.options.trigger),
        "forced": run.options.force,
        "flow_run_id": run.options.flow_run_id,
        "version": farout.__version__,
        "config": recorded_config(run.job.table),
    }


def manifest(run: Run) -> dict[str, Any]:
    """Everything but the files' hashes. It is complete once the gates have been checked."""
    snapshot, applied, plan = run.snapshot, run.applied, run.plan
    loaded = {
        name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules
    }
    columns = {
        name: {
            "methods": [d.method.name for d in plan.detectors if name in d.columns],
            "treat": {
                level: " or ".join(treatment.name for treatment in getattr(measure, level))
                for level in ("outlier", "extreme", "missing")
            },
        }
        | applied.columns[name]
        for name, measure in plan.measures.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "table": run.job.name,
        "run_id": run.run_id,
        "status": run.status,
        "started": run.started.isoformat(),
        "by": {"user": user(), "host": socket.gethostname()},
        "trigger": scrub(run.options.trigger),
        "flow_run_id": run.options.flow_run_id,
        "scope": run.scope,
        "config": recorded_config(run.job.table) | ({"columns": None} if run.settled_columns else {}),
        "settled_columns": run.settled_columns,
        "source": {
            "fingerprint": snapshot.fingerprint,
            "schema": [
                {"name": f.name, "type": str(f.type), "nullable": f.nullable} for f in snapshot.schema
            ],
            "read": snapshot.details,
        },
        "versions": {"farout": farout.__version__, "python": platform.python_version()} | loaded,
        "rows": applied.rows,
        "dropped": applied.dropped,
        "flags": applied.flags,
        "key": plan.key,
        "group_by": plan.group_by,
        "groups": len(run.data.groups),
        "columns": columns,
        "left_out": run.left_out | plan.left_out,
        "baseline": run.baseline,
        "borrowed_fits": [number for number, each in enumerate(run.fitted) if each.renumber is not None],
        "reviews": review_counts(run),
        "notices": run.notices,
        "impact": applied.impact,
        "contract_failures": run.contract_failures,
        "gates": run.gates,
        "timings": run.timings,
    }
