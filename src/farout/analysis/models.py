"""Fit each model of the config: with the flagged rows, without them, and treated."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from farout.analysis.model_rows import ModelRows
from farout.cleaning.cleaned import Cleaned
from farout.cleaning.plan import Plan
from farout.engine.expressions import Expressions
from farout.engine.groups import number_groups
from farout.engine.keys import KeyCodes
from farout.engine.names import match_column
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.formulas.design import MAX_TERMS, Design
from farout.formulas.formula import Formula
from farout.methods.fences.fence_method import FenceMethod
from farout.methods.formulas import design_of
from farout.plain import plain
from farout.regression.comparison import Comparison
from farout.regression.entries import entries, unassessed
from farout.schemas.model import Model
from farout.schemas.regression import Regression

MAX_GROUPS = 20_000
MAX_CELLS = 2_000_000
"""Groups times the square of the columns (the terms and the response): the size of a model's triangles."""


@dataclass(frozen=True)
class BoundModel:
    """A model, matched to the table's columns."""

    model: Model
    formula: Formula
    by: tuple[str, ...]
    split: Expressions | None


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
        split = model.split and Expressions.bind({"_farout_split": f"({model.split}\n)::boolean"}, schema)
        bound.append(BoundModel(model, formula, by, split or None))
    return bound


@dataclass(frozen=True)
class Regressions:
    models: Sequence[BoundModel]
    entries: list[Regression]
    """The content of `regression.json`."""
    designs: dict[str, Design]
    """By formula."""


def regress(cleaned: Cleaned, models: Sequence[BoundModel]) -> Regressions:
    """Fit each model with the flagged rows, without them, and treated."""
    found, designs = [], {}
    for bound in models:
        design = designs[bound.model.formula] = design_of(cleaned.data, bound.formula)
        found += _compare(cleaned, bound, design)
    return Regressions(models, found, designs)


def not_fitted(models: Sequence[Model]) -> Regressions:
    """Return the results for a table with no rows."""
    return Regressions((), [unassessed(model, 0) for model in models], {})


def _compare(cleaned: Cleaned, bound: BoundModel, design: Design) -> list[Regression]:
    data, model, formula = cleaned.data, bound.model, bound.formula
    valid = int(data.group_sizes.sum())
    quarantined = data.snapshot.rows - valid
    if not (valid and design.terms):
        return [unassessed(model, quarantined, valid)]
    if (terms := len(design.terms)) > MAX_TERMS:
        raise InputError(f"{model.formula!r} has {terms:,} terms; the limit is {MAX_TERMS}. Use fewer.")
    if bound.split:
        blind_columns = frozenset[str]()
        blind = not _follows_response(cleaned, formula, bound.split.needs.names)
    else:
        assessed = [name for name in formula.variables if name in cleaned.plan.measures]
        blind_columns = frozenset(
            name
            for name in assessed
            if name not in cleaned.reviewed and _flagged_blind(cleaned, formula, name)
        )
        blind = len(blind_columns) == len(assessed)
    source = ModelRows(data, cleaned.findings, cleaned.edits, design, bound.split, blind_columns, blind)
    keys: list[Any] = [None]
    if bound.by:
        codes = KeyCodes.empty(data.work, bound.by, data.passed)
        dictionaries = data.work.map(partial(data.encode_keys, codes), data.snapshot.pieces)
        groups, membership = number_groups(data.work, codes, dictionaries)
        membership.slot.clear()
        if len(groups) > (limit := min(MAX_GROUPS, MAX_CELLS // (terms + 1) ** 2)):
            raise InputError(
                f"`by` gives {len(groups):,} groups for {model.formula!r}; with {terms} terms the limit is "
                f"{limit:,}. Use coarser groups or fewer terms."
            )
        source, keys = (
            replace(source, groups=len(groups), numbers=membership.number),
            plain(groups.keys.to_pylist()),
        )
    comparison = Comparison.of(source, data.work, data.snapshot.pieces)
    if source.numbers:
        source.numbers.clear()
    return entries(model, comparison, keys, quarantined)


def _flagged_blind(cleaned: Cleaned, formula: Formula, column: str) -> bool:
    """Whether a column's flags rest on nothing but its own values and the groups."""
    methods = [d.method for d in cleaned.plan.detectors if column in d.columns]
    return all(
        isinstance(method, FenceMethod) or method.ordered for method in methods
    ) and not _follows_response(cleaned, formula, [column, *cleaned.plan.group_by])


def _follows_response(cleaned: Cleaned, formula: Formula, columns: list[str]) -> bool:
    """Whether any of the columns may be the response, an input to it, or derived from it."""
    expressions = cleaned.plan.expressions

    def sources(names: set[str]) -> set[str]:
        texts = " ".join(expressions.texts[name] for name in names & expressions.texts.keys()).casefold()
        more = names | {n for n in cleaned.data.schema.names if texts and re.search(_word(n), texts)}
        return names if more == names else sources(more)

    known = set(formula.predictors) - set(formula.responses) - expressions.texts.keys()
    return bool(sources(set(columns)) & (sources(set(formula.responses)) - known))


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name.casefold())}(?!\w)"
