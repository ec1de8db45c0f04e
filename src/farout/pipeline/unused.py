"""Find the columns whose stray text would cost rows, though nothing needs their numbers or dates."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from farout.analysis.models import bind_models
from farout.cleaning.plan import make_plan
from farout.contract.checks import Checker
from farout.engine.names import is_numeric, match_column
from farout.engine.snapshot import Snapshot
from farout.schemas.config import Job
from farout.schemas.contract import load_contract
from farout.sources.text.cells import FAULTS


def better_as_text(job: Job, snapshot: Snapshot) -> list[str]:
    table, rejects = job.table, snapshot.rejects
    # One stray cell must not retype a column in the warehouse, or restate every partition.
    if rejects is None or table.publish or table.partition_by:
        return []
    used = _used(job, snapshot)
    unused = {f"{name} {why}": name for name in snapshot.schema.names if name not in used for why in FAULTS}
    needless = pc.is_in(rejects["reason"], pa.array(list(unused), pa.string()))
    # A row of units, or a second header, goes anyway.
    lost = pc.is_in(rejects["row"], rejects["row"].filter(pc.invert(needless)))
    reasons = rejects["reason"].filter(pc.invert(lost)).unique().to_pylist()
    return list(dict.fromkeys(unused[reason] for reason in reasons))


def _used(job: Job, snapshot: Snapshot) -> set[str]:
    table, schema = job.table, snapshot.schema
    plan = make_plan(table, snapshot)
    names = [*schema.names, *plan.expressions.schema.names]
    used = {*plan.measures, *plan.expressions.needs.names}
    for detector in plan.detectors:
        used.update(detector.method.reads(detector.columns, names))
    for model in bind_models(table.models, snapshot, plan):
        used.update(model.formula.variables, model.split.needs.names if model.split else ())
    if table.contract is not None:
        checker = Checker.bind(load_contract(table.contract, job.base), schema)
        used.update(checker.columns, *checker.unique)
    if table.baseline and table.columns is None:  # the baseline chooses the measures
        used.update(field.name for field in schema if is_numeric(field.type))
    named = {
        "order_by": table.order_by,
        "age_column": table.gates.age_column,
        "baseline": table.baseline and table.baseline.column,
    }
    used.update(match_column(name, names, setting) for setting, name in named.items() if name)
    return used | {match_column(name, names, "types") for name in table.source.types}
