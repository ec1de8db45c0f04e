"""Set aside the rows that fail the contract, and number the groups of the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from farout.analysis.model_rows import PreparedModel
from farout.analysis.models import bind_models, prepare_model
from farout.cleaning.edits import Change, changed
from farout.cleaning.plan import Plan, SettledColumns, make_plan
from farout.context import RunContext, step
from farout.contract.checks import Checker, Failure
from farout.contract.duplicates import repeated_rows
from farout.engine.dataset import Dataset
from farout.engine.groups import Groups, number_groups
from farout.engine.keys import Dictionaries, KeyCodes
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.workspace import PerPiece, Workspace
from farout.methods.batch import Batch
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.loads import Loads, find_loads
from farout.schemas.config import Job
from farout.schemas.contract import load_contract
from farout.schemas.sections.model import Model
from farout.stats import precision
from farout.stats.arrays import Bools, Floats, Ints

_PRECISION_SAMPLE = 5000


@dataclass(frozen=True)
class Rejected:
    failures: list[Failure]
    raw: dict[int, str]
    """The text that did not parse, by position."""


@dataclass(frozen=True)
class Validated:
    data: Dataset
    """The rows to clean, with which of them are valid and the group of each."""
    plan: Plan
    models: Sequence[PreparedModel]
    checker: Checker | None
    """The contract, to check treated rows against."""
    rejected: PerPiece[Rejected]
    contract_failures: dict[str, int]
    """Rows, by the check that they failed."""
    loads: Loads | None = None
    """None if the run judges no load."""


@step
def validate(run: RunContext, extracted: Extracted) -> Validated:
    """Match the config to the table's columns, check each row against the contract, and number the groups."""
    snapshot, models = extracted.scope.snapshot, run.job.table.models
    validated = validate_rows(run.job, run.work, snapshot, extracted.settled_columns, models)
    return replace(validated, loads=find_loads(run, extracted, validated.data))


def validate_rows(
    job: Job,
    work: Workspace,
    snapshot: Snapshot,
    settled: SettledColumns | None,
    models: Sequence[Model] = (),
) -> Validated:
    """Validate any rows under a job's config, such as those of a baseline."""
    table, snapshot = job.table, snapshot.sized_for(work)
    plan = make_plan(table, snapshot, settled)
    bound = bind_models(models, snapshot, plan)
    contract = None if table.contract is None else load_contract(table.contract, job.base)
    checker = Checker.bind(contract, snapshot.schema) if contract and snapshot.rows else None
    # One column of a longer key, such as the item of an order line, may still tell what to expect.
    named = {*plan.measures, *plan.group_by, *plan.key[: len(plan.key) == 1]}
    data = Dataset(
        snapshot,
        work,
        plan.expressions,
        derived=PerPiece(work),
        passed=PerPiece(work),
        groups=Groups.single(snapshot.rows),
        measures=tuple(plan.measures),
        others=tuple(name for name in snapshot.schema.names if name not in named),
        order_by=plan.order_by,
        min_group_size=table.min_group_size if plan.group_by else 1,
        small_groups=table.small_groups,
        seed=table.seed,
        placeholders={name: m.placeholders for name, m in plan.measures.items()},
        exemptions={name: list(m.exemptions) for name, m in plan.measures.items()},
    )
    repeats = {", ".join(u): repeated_rows(snapshot, u, work) for u in (checker.unique if checker else [])}
    rejected, codes = PerPiece[Rejected](work), KeyCodes.empty(work, plan.group_by, data.passed)
    results = work.map(partial(_prepare_piece, data, checker, repeats, rejected, codes), snapshot.pieces)
    counts, dictionaries, samples = map(list, zip(*results, strict=True))
    del results
    failures = dict(sum((failed for _, failed in counts), Counter[str]()).most_common())
    if plan.group_by:
        groups, membership = number_groups(work, codes, dictionaries)
        data = replace(data, groups=groups, membership=membership)
    else:
        data = replace(data, groups=Groups.single(sum(valid for valid, _ in counts)))
    data = replace(data, places=_places(data, Batch.concat(samples)))
    prepared = [prepare_model(model, data, plan) for model in bound]
    return Validated(data, plan, prepared, checker, rejected, failures)


def _prepare_piece(
    data: Dataset,
    checker: Checker | None,
    repeats: dict[str, Ints],
    rejections: PerPiece[Rejected],
    codes: KeyCodes,
    piece: Piece,
) -> tuple[tuple[int, Counter[str]], Dictionaries, Batch]:
    """Validate a piece, encode its keys and sample its floats, decoding each column once."""
    floats = _float_measures(data)
    needed = {*floats, *codes.names, *data.expressions.needs.names, *(checker.columns if checker else ())}
    data = replace(data, snapshot=data.snapshot.holding([piece], needed))
    counts = _validate_piece(data, checker, repeats, rejections, piece)
    sample = data.sample_batch(_PRECISION_SAMPLE, False, data.batch(piece, floats))
    return counts, data.encode_keys(codes, piece) if codes.names else (), sample


def _validate_piece(
    data: Dataset,
    checker: Checker | None,
    repeats: dict[str, Ints],
    rejections: PerPiece[Rejected],
    piece: Piece,
) -> tuple[int, Counter[str]]:
    rejected = _unparsed(data, piece)
    failures = rejected.failures
    if checker:
        table = data.snapshot.read(piece, checker.columns)
        unparsed = np.fromiter(rejected.raw, np.int64)
        for failure in checker.failures(table):
            position = failure.position
            if failure.column and (placeholder := data.placeholder(table, failure.column)) is not None:
                position = position[~placeholder[position]]  # the config has said what these mean
            if failure.missing:
                position = np.setdiff1d(position, unparsed)  # its text is there, and already at fault
            failures.append(replace(failure, position=position))
    for columns, rows in repeats.items():
        inside = slice(*np.searchsorted(rows, [piece.first_row, piece.first_row + piece.rows]))
        failures.append(Failure(None, f"{columns}: not unique", rows[inside] - piece.first_row))
    failures[:] = [failure for failure in failures if len(failure.position)]
    valid = np.ones(piece.rows, bool) if failures else None
    counts = Counter[str]()
    for failure in failures:
        assert valid is not None
        valid[failure.position] = False
        counts[failure.check] += len(failure.position)
    data.passed.put(piece.index, valid, 0 if valid is None else valid.nbytes)
    rejections.put(piece.index, rejected, 8 * counts.total())
    if data.expressions.texts:
        derived = _derive(data, piece, valid)
        data.derived.put(piece.index, derived, derived.nbytes)
    return piece.rows if valid is None else int(valid.sum()), counts


def _derive(data: Dataset, piece: Piece, valid: Bools | None) -> pa.Table:
    """Evaluate the expressions. A placeholder counts as missing in them, except in an exemption."""
    inputs = data.snapshot.read(piece, data.expressions.needs.names)
    plain, blanks = data.expressions.evaluate(inputs, valid), []
    for column in inputs.column_names:
        if (cells := data.placeholder(inputs, column)) is not None and cells.any():
            for name in data.exemptions[column]:
                cells &= ~plain[name].fill_null(False).to_numpy()
            nulls = pa.nulls(cells.sum(), inputs[column].type)
            blanks.append(Change(column, "blank", "placeholder", np.flatnonzero(cells), nulls))
    if not blanks:
        return plain
    blanked = data.expressions.evaluate(changed(inputs, blanks), valid)
    exemptions = {name for names in data.exemptions.values() for name in names}
    return pa.table({name: (plain if name in exemptions else blanked)[name] for name in plain.column_names})


def _unparsed(data: Dataset, piece: Piece) -> Rejected:
    position, rejects = data.snapshot.rejects_in(piece)
    by_reason: dict[str, list[int]] = {}
    raw: dict[int, list[str]] = {}
    for at, reject in zip(position.tolist(), rejects.to_pylist(), strict=True):
        by_reason.setdefault(reject["reason"], []).append(at)
        raw.setdefault(at, []).append(reject["raw"] or "")
    failures = [Failure(None, reason, np.unique(found)) for reason, found in by_reason.items()]
    return Rejected(failures, {at: "; ".join(dict.fromkeys(texts)) for at, texts in raw.items()})


def _float_measures(data: Dataset) -> list[str]:
    return [name for name in data.measures if pa.types.is_floating(data.schema.field(name).type)]


def _places(data: Dataset, sample: Batch) -> dict[str, int | None]:
    """Find the precision of each measure: from its type or, for floats, from a sample of its values."""
    places = {name: getattr(data.schema.field(name).type, "scale", 0) for name in data.measures}
    for name in _float_measures(data):
        values = _nonzero(name, sample)
        if len(values) < 50 and len(sample) < data.group_sizes.sum():  # nearly all NULL or zero
            values = np.concatenate(data.map_batches([name], partial(_nonzero, name)))
        places[name] = precision.decimals(values, sample.epsilon(name))
    return places


def _nonzero(column: str, batch: Batch) -> Floats:
    values = batch.numbers(column)
    return values[np.abs(values) > 0]
