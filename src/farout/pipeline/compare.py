"""Step 5: describe each measure and fit each model: with the flagged rows, without them, and treated."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pyarrow as pa

from farout.analysis.model_rows import DESIGN, ModelRows
from farout.analysis.sensitivity import sensitivity
from farout.engine.expressions import Expressions
from farout.engine.groups import number_groups
from farout.engine.names import match_column
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.formulas.design import MAX_TERMS
from farout.formulas.formula import Formula
from farout.methods.fences.fence_method import FenceMethod
from farout.methods.formulas import design_of
from farout.pipeline.run import Run, step
from farout.plain import plain
from farout.regression.comparison import Comparison
from farout.regression.entries import entries, unassessed
from farout.schemas.model import Model

MAX_GROUPS = 20_000
MAX_CELLS = 2_000_000
"""Groups times the square of the columns (the terms and the response): the size of a model's triangles."""


@dataclass(frozen=True)
class Bound:
    """A model, matched to the table's columns."""

    model: Model
    formula: Formula
    by: tuple[str, ...]
    split: Expressions | None


def check_models(run: Run) -> list[Bound]:
    """Refuse a model that names an unknown column or does not parse. Reads no rows."""
    if not run.snapshot.rows:
        return []
    schema = pa.schema([*run.snapshot.schema, *run.plan.expressions.schema])
    bound = []
    for model in run.job.table.models:
        formula = Formula.parse(model.formula, schema)
        if not formula.is_plain:
            from farout.formulas.terms import check

            check(formula)
        by = tuple(dict.fromkeys(match_column(name, schema.names, "by") for name in model.by))
        if nested := [name for name in by if pa.types.is_nested(schema.field(name).type)]:
            raise InputError(f"Cannot fit a model by {nested[0]!r}, which is nested. Derive a plain column.")
        split = model.split and Expressions.bind({"_farout_split": f"({model.split}\n)::boolean"}, schema)
        bound.append(Bound(model, formula, by, split or None))
    return bound


@step
def compare(run: Run) -> None:
    if run.folder and 8 * run.snapshot.rows < run.work.worker_bytes:  # the profile's sort leaves room
        run.work.together(partial(_regress, run), lambda: run.profile)
    else:
        _regress(run)
    if run.folder:  # or else the profile and the sensitivity wait until they are asked for
        run.write_json("regression.json", run.regression)
        run.write_json("profile.json", run.profile)
        run.write_json("sensitivity.json", sensitivity(run))
    run.work.buffers.release()


def _regress(run: Run) -> None:
    if run.snapshot.rows:
        models = enumerate(check_models(run))
        run.regression = [entry for number, bound in models for entry in _compared(run, number, bound)]
    else:
        run.regression = [dict(unassessed(model, 0)) for model in run.job.table.models]


def _compared(run: Run, number: int, bound: Bound) -> list[Any]:
    data, model, formula = run.data, bound.model, bound.formula
    valid = int(data.group_sizes.sum())
    quarantined = data.snapshot.rows - valid
    design = design_of(data, formula)
    run.work.put((DESIGN, number), design, 0)
    if not (valid and design.terms):
        return [unassessed(model, quarantined, valid)]
    if (terms := len(design.terms)) > MAX_TERMS:
        raise InputError(f"{model.formula!r} has {terms:,} terms; the limit is {MAX_TERMS}. Use fewer.")
    if bound.split:
        blind_columns = frozenset[str]()
        blind = not _follows_response(run, formula, bound.split.needs.names)
    else:
        assessed = [name for name in formula.variables if name in run.plan.measures]
        blind_columns = frozenset(name for name in assessed if _flagged_blind(run, formula, name))
        blind = len(blind_columns) == len(assessed)
    source = ModelRows(data, design, bound.split, blind_columns, blind)
    keys: list[Any] = [None]
    if bound.by:
        work = run.work  # its own store holds the numbers of the table's groups
        numbering = Workspace(
            Path(mkdtemp(dir=work.scratch)), work.memory_limit // 4, work.threads, work.mapper
        )
        coded = work.map(partial(data.code_keys, bound.by, numbering), data.snapshot.pieces)
        groups = number_groups(numbering, coded, bound.by)
        if len(groups) > (limit := min(MAX_GROUPS, MAX_CELLS // (terms + 1) ** 2)):
            raise InputError(
                f"`by` gives {len(groups):,} groups for {model.formula!r}; with {terms} terms the limit is "
                f"{limit:,}. Use coarser groups or fewer terms."
            )
        source, keys = (
            replace(source, groups=len(groups), numbering=numbering),
            plain(groups.keys.to_pylist()),
        )
    return entries(model, Comparison.of(source, run.work, data.snapshot.pieces), keys, quarantined)


def _flagged_blind(run: Run, formula: Formula, column: str) -> bool:
    """Whether a column's flags rest on nothing but its own values and the groups."""
    methods = [d.method for d in run.plan.detectors if column in d.columns]
    return (
        all(isinstance(method, FenceMethod) or method.ordered for method in methods)
        and column not in run.decisions
        and not _follows_response(run, formula, [column, *run.plan.group_by])
    )


def _follows_response(run: Run, formula: Formula, columns: list[str]) -> bool:
    """Whether any of the columns may be the response, an input to it, or derived from it."""
    expressions = run.plan.expressions

    def sources(names: set[str]) -> set[str]:
        texts = " ".join(expressions.texts[name] for name in names & expressions.texts.keys()).casefold()
        more = names | {n for n in run.data.schema.names if texts and re.search(_word(n), texts)}
        return names if more == names else sources(more)

    known = set(formula.predictors) - set(formula.responses) - expressions.texts.keys()
    return bool(sources(set(columns)) & (sources(set(formula.responses)) - known))


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name.casefold())}(?!\w)"
