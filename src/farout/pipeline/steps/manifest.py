"""Build a run's manifest from the results of its steps."""

import platform
import socket
import sys
from typing import Any

import numpy as np

from farout import version
from farout.cleaning.cleaned import Cleaned
from farout.context import RunContext
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.gate import Gated
from farout.pipeline.steps.monitor import Monitored
from farout.pipeline.steps.validate import Validated
from farout.schemas.manifest import ColumnSummary, Manifest, TypicalFences
from farout.schemas.table import Table
from farout.secrets import mask, scrub
from farout.store.history import FORMAT_VERSION
from farout.store.record import user

_LIBRARIES = ("numpy", "pyarrow", "duckdb", "pandas", "pandera", "formulaic", "scipy", "prefect")
_FORMULAS = ("columns", "contract", "derived", "exempt", "impact", "models")
"""Settings about the data, which a replay needs word for word: a column may well be named `tokens`."""


def recorded_config(table: Table) -> dict[str, Any]:
    dumped = table.model_dump(mode="json", by_alias=True)
    masked: dict[str, Any] = mask(dumped)
    return masked | {key: dumped[key] for key in _FORMULAS}


def describe_run(
    run: RunContext,
    extracted: Extracted,
    validated: Validated,
    fitted: Fitted,
    cleaned: Cleaned,
    monitored: Monitored,
    gated: Gated,
) -> Manifest:
    """Return the manifest, without the hashes of the files."""
    snapshot, plan, settled = cleaned.data.snapshot, cleaned.plan, extracted.settled_columns
    loaded = {
        name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules
    }
    columns: dict[str, ColumnSummary] = {
        name: {
            "methods": [d.method.name for d in plan.detectors if name in d.columns],
            "treat": {
                level: " or ".join(treatment.name for treatment in getattr(measure, level))
                for level in ("outlier", "extreme", "missing")
            },
            **cleaned.columns[name],
        }
        for name, measure in plan.measures.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "table": run.job.name,
        "run_id": run.run_id,
        "status": gated.status,
        "started": run.started.isoformat(),
        "by": {"user": user(), "host": socket.gethostname()},
        "trigger": scrub(run.options.trigger),
        "flow_run_id": run.options.flow_run_id,
        "scope": {**extracted.scope.summary, "held": list(gated.record_fields["held"])},
        "config": recorded_config(run.job.table),
        "settled_columns": settled.names if settled else None,
        "source": {
            "fingerprint": snapshot.fingerprint,
            "schema": [
                {"name": f.name, "type": str(f.type), "nullable": f.nullable} for f in snapshot.schema
            ],
            "read": snapshot.details,
        },
        "versions": {"farout": version.VERSION, "python": platform.python_version()} | loaded,
        "rows": cleaned.rows,
        "dropped": cleaned.dropped,
        "flags": cleaned.flags,
        "key": list(plan.key),
        "group_by": list(plan.group_by),
        "hidden_columns": list(plan.hidden),
        "groups": len(cleaned.data.groups),
        "columns": columns,
        "left_out": plan.left_out,
        "baseline": fitted.drift,
        "monitor": monitored.summary,
        "borrowed_fits": [
            number for number, each in enumerate(fitted.detectors) if each.renumber is not None
        ],
        "reviews": fitted.reviews.counts,
        "notices": [*extracted.notices, *fitted.notices, *monitored.notices],
        "impact": cleaned.impact,
        "contract_failures": validated.contract_failures,
        "gates": gated.gates,
        "timings": dict(run.timings),
        "typical_fences": _typical_fences(fitted),
        "files": {},
    }


def _typical_fences(fitted: Fitted) -> TypicalFences:
    """Return each column's median inner fences over the groups, from which a table's history is drawn."""
    typical: TypicalFences = {}
    for each in fitted.detectors:
        for column, fences in each.fit.fences.items():
            finite = [bound[np.isfinite(bound)] for bound in (fences.lower, fences.upper)]
            if column not in typical and any(map(len, finite)):
                typical[column] = [
                    float(np.quantile(b, 0.5, method="lower")) if len(b) else None for b in finite
                ]
    return typical
