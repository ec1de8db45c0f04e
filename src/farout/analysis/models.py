"""Fit each model of the config: with the flagged rows, without them, and treated."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from farout.analysis.model_rows import BoundModel, ModelRows, PreparedModel
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.plan import Plan
from farout.engine.dataset import Dataset
from farout.engine.expressions import Expressions
from farout.engine.groups import number_groups
from farout.engine.keys import KeyCodes
from farout.engine.names import match_column
from farout.engine.scans import Consumer, scan
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.formulas.design import MAX_TERMS
from farout.formulas.formula import Formula
from farout.methods.fences.fence_method import FenceMethod
from farout.methods.formulas import design_of
from farout.plain import plain
from farout.regression.comparison import ResidualPass
from farout.regression.entries import entries, unassessed
from farout.schemas.regression import Regression
from farout.schemas.sections.model import Model

MAX_GROUPS = 20_000
MAX_CELLS = 2_000_000
"""Groups times the square of the columns (the terms and the response): the size of a model's triangles."""


def bind_models(models: Sequence[Model], snapshot: Snapshot, plan: Plan) -> list[BoundModel]:
    """Match models to the table's columns, and refuse one that does not parse. Reads no rows."""
    if not snapshot.rows:
        return []
    schema = pa.schema([*snapshot.schema, *plan.expressions.schema])
    bound = []
    for model in models:
        formula = Formula.parse(model.formula, schema)
        if not formula.is_plain:
            from farout.formulas.terms import check

            check(formula)
        by = tuple(dict.fromkeys(match_column(name, schema.names, "by") for name in model.by))
        if nested := [name for name in by if pa.types.is_nested(schema.field(name).type)]:
            raise InputError(f"Cannot fit a model by {nested[0]!r}, which is nested. Derive a plain column.")
        plan.check_not_hidden([*formula.variables, *by], "models")
        split = model.split and Expressions.bind({"_farout_split": f"({model.split}\n)::boolean"}, schema)
        bound.append(BoundModel(model, formula, by, split or None))
    return bound


def prepare_model(bound: BoundModel, data: Dataset, plan: Plan) -> PreparedModel:
    """Learn a model's terms and number its `by` groups. Refuse one that has too many of either."""
    formula, design = bound.formula, design_of(data, bound.formula)
    if (terms := len(design.terms)) > MAX_TERMS:
        raise InputError(f"{formula.text!r} has {terms:,} terms; the limit is {MAX_TERMS}. Use fewer.")
    exogenous = frozenset(name for name in formula.variables if _is_exogenous(data, plan, formula, name))
    split = bound.split is not None and not _follows_response(data, formula, bound.split.needs.names)
    if not (terms and data.group_sizes.any()):
        return PreparedModel(bound, design, exogenous, split, keys=[])
    if not bound.by:
        return PreparedModel(bound, design, exogenous, split, keys=[None])
    codes = KeyCodes.empty(data.work, bound.by, data.passed)
    dictionaries = data.work.map(partial(data.encode_keys, codes), data.snapshot.pieces)
    groups, membership = number_groups(data.work, codes, dictionaries)
    membership.slot.clear()
    if len(groups) > (limit := min(MAX_GROUPS, MAX_CELLS // (terms + 1) ** 2)):
        raise InputError(
            f"`by` gives {len(groups):,} groups for {formula.text!r}; with {terms} terms the limit is "
            f"{limit:,}. Use coarser groups or fewer terms."
        )
    return PreparedModel(bound, design, exogenous, split, plain(groups.keys.to_pylist()), membership.number)


@dataclass(frozen=True)
class Regressions:
    models: Sequence[PreparedModel]
    entries: list[Regression]
    """The content of `regression.json`."""


def regress(
    cleaned: Cleaned, models: Sequence[PreparedModel], others: Sequence[Consumer[Any]] = ()
) -> Regressions:
    """Fit each model with the flagged rows, without them, and treated. They and `others` share one pass."""
    data, passes = cleaned.data, dict[int, ResidualPass]()
    for number, (model, factors) in enumerate(zip(models, cleaned.factors, strict=True)):
        if model.keys:
            rows = ModelRows(model, data, cleaned.findings, cleaned.edits, cleaned.reviewed)
            passes[number] = ResidualPass(rows, factors, data.work, data.snapshot.pieces)
    scan(data, [*passes.values(), *others])
    valid = int(data.group_sizes.sum())
    found, quarantined = [], data.snapshot.rows - valid
    for number, model in enumerate(models):
        if number in passes:
            found += entries(model.bound.model, passes.pop(number).comparison(), model.keys, quarantined)
        else:
            found.append(unassessed(model.bound.model, quarantined, valid))
    return Regressions(models, found)


def not_fitted(models: Sequence[Model]) -> Regressions:
    """Return the results for a table with no rows."""
    return Regressions((), [unassessed(model, 0) for model in models])


def _is_exogenous(data: Dataset, plan: Plan, formula: Formula, column: str) -> bool:
    """Whether a column's flags rest on nothing but its values and groups, and those not on the response."""
    methods = [d.method for d in plan.detectors if column in d.columns]
    alone = all(isinstance(method, FenceMethod) or method.ordered for method in methods)
    return alone and not _follows_response(data, formula, [column, *plan.group_by])


def _follows_response(data: Dataset, formula: Formula, columns: list[str]) -> bool:
    """Whether any of the columns may be the response, an input to it, or derived from it."""
    expressions = data.expressions

    def sources(names: set[str]) -> set[str]:
        texts = " ".join(expressions.texts[name] for name in names & expressions.texts.keys()).casefold()
        more = names | {n for n in data.schema.names if texts and re.search(_word(n), texts)}
        return names if more == names else sources(more)

    known = set(formula.predictors) - set(formula.responses) - expressions.texts.keys()
    return bool(sources(set(columns)) & (sources(set(formula.responses)) - known))


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name.casefold())}(?!\w)"
