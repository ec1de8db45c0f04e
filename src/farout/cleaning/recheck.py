"""Withdraw the changes that would make a row break its contract."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from farout.cleaning.edits import Change, Refusal, changed
from farout.contract.checks import Checker
from farout.stats.arrays import Ints

_UNIQUE, _BROKEN = "the contract says unique", "it would break the contract"
CONTRACT_REFUSALS = (_UNIQUE, _BROKEN)
"""How the keys of a manifest's `not_changed` begin where the contract refused the change."""


def within_contract(
    checker: Checker, table: pa.Table, changes: list[Change]
) -> tuple[list[Change], list[Refusal]]:
    """Split changes into allowed and refused. A row's are tried together and, failing that, one by one."""
    refusals: list[Refusal] = []
    standing: list[Change] = []
    checked: list[Change] = []
    for change in changes:
        if any(change.column in columns for columns in checker.unique):
            blanks = change.new.is_null().to_numpy(zero_copy_only=False)
            refusals.append(Refusal(change.column, change.reason, _UNIQUE, change.position[~blanks]))
            change = change.take(blanks)
        (checked if change.column in checker.columns else standing).append(change)
    if not checked:
        return standing, refusals
    checker = checker.narrowed({change.column for change in checked})
    table = table.select(checker.columns)
    suspects = np.concatenate([np.empty(0, np.int64), *_broken(checker, table, [], checked).values()])
    accepted = [change.take(~np.isin(change.position, suspects)) for change in checked]
    for change in checked if len(suspects) else ():
        trial = change.take(np.isin(change.position, suspects))
        for check, position in _broken(checker, table, accepted, [trial]).items():
            breaks = np.isin(trial.position, position)
            why = f"{_BROKEN} ({check})"
            refusals.append(Refusal(change.column, change.reason, why, trial.position[breaks]))
            trial = trial.take(~breaks)
        accepted.append(trial)
    return [change for change in (*standing, *accepted) if len(change.position)], refusals


def _broken(checker: Checker, table: pa.Table, made: list[Change], tried: list[Change]) -> dict[str, Ints]:
    """Return, by check, the rows in which it fails for a `tried` cell or across columns."""
    rows = np.unique(np.concatenate([change.position for change in tried]))
    if not len(rows):
        return {}
    applied = [change.take(np.isin(change.position, rows)) for change in made] + tried
    trial = changed(
        table.take(rows), [replace(c, position=np.searchsorted(rows, c.position)) for c in applied]
    )
    broken = {}
    for failure in checker.failures(trial):
        at_fault = [change.position for change in tried if failure.column in (None, change.column)]
        broken[failure.check] = np.intersect1d(rows[failure.position], np.concatenate([rows[:0], *at_fault]))
    return broken
