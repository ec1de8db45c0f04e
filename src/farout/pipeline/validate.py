"""Step 2: set aside the rows that fail the contract, and number the groups of the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from farout.cleaning.edits import Change, changed
from farout.contract.checks import Checker, Failure
from farout.contract.duplicates import repeated_rows
from farout.engine.dataset import DERIVED, VALID, Dataset
from farout.engine.groups import Groups, number_groups
from farout.engine.keys import Dictionaries
from farout.engine.snapshot import Piece
from farout.methods.batch import Batch
from farout.pipeline.compare import check_models
from farout.pipeline.plan import make_plan
from farout.pipeline.run import Run, step
from farout.schemas.contract import load_contract
from farout.stats import precision
from farout.stats.arrays import Bools, Floats, Ints

FAILURES = "failures"
"""Stored per piece: a `Rejected`."""

_PRECISION_SAMPLE = 5000


@dataclass(frozen=True)
class Rejected:
    failures: list[Failure]
    raw: dict[int, str]
    """The text that did not parse, by position."""


@step
def validate(run: Run) -> None:
    table = run.job.table
    snapshot = run.snapshot = run.snapshot.lengthened(run.work.worker_bytes)
    plan = run.plan = make_plan(table, snapshot)
    check_models(run)
    contract = None if table.contract is None else load_contract(table.contract, run.job.base)
    checker = run.checker = Checker.bind(contract, snapshot.schema) if contract and snapshot.rows else None
    data = Dataset(
        snapshot,
        run.work,
        plan.expressions,
        Groups.single(0),
        measures=tuple(plan.measures),
        order_by=plan.order_by,
        min_group_size=table.min_group_size if plan.group_by else 1,
        small_groups=table.small_groups,
        seed=table.seed,
        placeholders={name: m.placeholders for name, m in plan.measures.items()},
        exemptions={name: list(m.exemptions) for name, m in plan.measures.items()},
    )
    repeats = {
        ", ".join(u): repeated_rows(snapshot, u, run.work) for u in (checker.unique if checker else [])
    }
    coded = run.work.map(partial(_prepare_piece, data, checker, repeats, plan.group_by), snapshot.pieces)
    counts, dictionaries = map(list, zip(*coded, strict=True))
    del coded
    run.contract_failures = dict(sum((failed for _, failed in counts), Counter[str]()).most_common())
    if plan.group_by:
        groups = number_groups(run.work, dictionaries, plan.group_by)
    else:
        groups = Groups.single(sum(valid for valid, _ in counts))
    data = replace(data, groups=groups)
    run.data = replace(data, places=_places(data))


def _prepare_piece(
    data: Dataset, checker: Checker | None, repeats: dict[str, Ints], group_by: Sequence[str], piece: Piece
) -> tuple[tuple[int, Counter[str]], Dictionaries]:
    """The keys are coded in this pass, since Pandera holds the interpreter and leaves cores idle."""
    counts = _validate_piece(data, checker, repeats, piece)
    return counts, data.code_keys(group_by, data.work, piece) if group_by else ()


def _validate_piece(
    data: Dataset, checker: Checker | None, repeats: dict[str, Ints], piece: Piece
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
            if failure.check == f"{failure.column}: missing":
                position = np.setdiff1d(position, unparsed)  # its text is there, and already at fault
            failures.append(replace(failure, position=position))
    for columns, rows in repeats.items():
        own = slice(*np.searchsorted(rows, [piece.first_row, piece.first_row + piece.rows]))
        failures.append(Failure(None, f"{columns}: not unique", rows[own] - piece.first_row))
    failures[:] = [failure for failure in failures if len(failure.position)]
    valid = np.ones(piece.rows, bool) if failures else None
    counts = Counter[str]()
    for failure in failures:
        assert valid is not None
        valid[failure.position] = False
        counts[failure.check] += len(failure.position)
    data.work.put((VALID, piece.index), valid, 0 if valid is None else valid.nbytes)
    data.work.put((FAILURES, piece.index), rejected, 8 * counts.total())
    if data.expressions.texts:
        derived = _derive(data, piece, valid)
        data.work.put((DERIVED, piece.index), derived, derived.nbytes)
    return piece.rows if valid is None else int(valid.sum()), counts


def _derive(data: Dataset, piece: Piece, valid: Bools | None) -> pa.Table:
    """The expressions' values. A placeholder counts as missing in them, but an exemption sees it as it is."""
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
    if (rejects := data.snapshot.rejects) is None:
        return Rejected([], {})
    position = rejects["row"].to_numpy() - piece.first_row
    own = (position >= 0) & (position < piece.rows)
    by_reason: dict[str, list[int]] = {}
    raw: dict[int, list[str]] = {}
    for at, reject in zip(position[own].tolist(), rejects.filter(own).to_pylist(), strict=True):
        by_reason.setdefault(reject["reason"], []).append(at)
        raw.setdefault(at, []).append(reject["raw"] or "")
    failures = [Failure(None, reason, np.unique(found)) for reason, found in by_reason.items()]
    return Rejected(failures, {at: "; ".join(dict.fromkeys(texts)) for at, texts in raw.items()})


def _places(data: Dataset) -> dict[str, int | None]:
    """The precision of each measure: from its type or, for floats, from its values."""
    types = {name: data.schema.field(name).type for name in data.measures}
    places: dict[str, int | None] = {name: getattr(kind, "scale", 0) for name, kind in types.items()}
    if floats := [name for name, kind in types.items() if pa.types.is_floating(kind)]:
        sample = data.sample(floats, _PRECISION_SAMPLE)
        for name in floats:
            values = _telling(name, sample)
            if len(values) < 50 and len(sample) < data.group_sizes.sum():  # nearly all NULL or zero
                values = np.concatenate(data.map_batches([name], partial(_telling, name)))
            places[name] = precision.decimals(values, sample.epsilon(name))
    return places


def _telling(column: str, batch: Batch) -> Floats:
    values = batch.numbers(column)
    return values[np.abs(values) > 0]
