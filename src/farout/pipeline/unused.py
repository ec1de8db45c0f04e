"""Find the columns of a text file that are better kept as text than parsed."""

from __future__ import annotations

from farout.analysis.models import bind_models
from farout.cleaning.plan import make_plan
from farout.contract.binding import bind_columns
from farout.contract.checks import Checker
from farout.contract.dtypes import TEXT
from farout.engine.expressions import Expressions
from farout.engine.names import folded, match_column
from farout.engine.snapshot import Snapshot
from farout.schemas.config import Job
from farout.schemas.contract import load_contract
from farout.stats.types import is_numeric, is_text


def better_as_text(job: Job, snapshot: Snapshot) -> list[str]:
    """Return the columns to read again as text, because conversion changes their cells or costs rows."""
    used = _used(job, snapshot) if snapshot.inexact and snapshot.rows else snapshot.inexact
    return [name for name in snapshot.inexact if name not in used]


def text_by_contract(job: Job, snapshot: Snapshot) -> list[str]:
    """Return the columns that were parsed from a file's text, although the contract says they are text."""
    if job.table.contract is None or "columns" not in snapshot.details or not snapshot.rows:
        return []
    rules, _ = bind_columns(load_contract(job.table.contract, job.base).schema, snapshot.schema.names)
    stated = {folded(name) for name in job.table.source.types}
    return [
        name
        for name in snapshot.details["columns"]
        if name in rules and any(each.kind == TEXT for each in rules[name].types)
        if not is_text(snapshot.schema.field(name).type) and folded(name) not in stated
    ]


def _used(job: Job, snapshot: Snapshot) -> set[str]:
    table, schema = job.table, snapshot.schema
    plan = make_plan(table, snapshot)
    names = [*schema.names, *plan.expressions.schema.names]
    used = {*plan.measures, *plan.key, *plan.group_by, *plan.expressions.needs.names}
    if table.source.where:
        used.update(Expressions.bind({"_farout_where": table.source.where}, schema).needs.names)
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
        "partition_by": table.partition_by and table.partition_by.column,
        "baseline": table.baseline and table.baseline.column,
    }
    used.update(match_column(name, names, setting) for setting, name in named.items() if name)
    return used | {match_column(name, names, "types") for name in table.source.types}
