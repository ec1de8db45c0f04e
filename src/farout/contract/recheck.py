"""Withdraw the changes that would make a row break its contract."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from farout.cleaning.edits import Change, changed
from farout.cleaning.flag import Tally
from farout.contract.checks import Checker
from farout.stats.arrays import Ints


def within_contract(checker: Checker, table: pa.Table, changes: list[Change], tally: Tally) -> list[Change]:
    """The changes that may stand. A row's changes are tried together and, failing that, one by one."""
    standing: list[Change] = []
    checked: list[Change] = []
    for change in changes:
        if any(change.column in columns for columns in checker.unique):
            blanks = change.new.is_null().to_numpy(zero_copy_only=False)
            tally[change.column, "not_changed", "the contract says unique"] += int(np.count_nonzero(~blanks))
            change = change.take(blanks)
        (checked if change.column in checker.columns else standing).append(change)
    if not checked:
        return standing
    checker = checker.narrowed({change.column for change in checked})
    table = table.select(checker.columns)
    suspects = np.concatenate([np.empty(0, np.int64), *_broken(checker, table, [], checked).values()])
    accepted = [change.take(~np.isin(change.position, suspects)) for change in checked]
    for change in checked if len(suspects) else ():
        trial = change.take(np.isin(change.position, suspects))
        for check, position in _broken(checker, table, accepted, [trial]).items():
            breaks = np.isin(trial.position, position)
            tally[change.column, "not_changed", f"it would break the contract ({check})"] += int(breaks.sum())
            trial = trial.take(~breaks)
        accepted.append(trial)
    return [change for change in (*standing, *accepted) if len(change.position)]


def _broken(checker: Checker, table: pa.Table, made: list[Change], tried: list[Change]) -> dict[str, Ints]:
    """By check, the rows in which it fails for a cell that is tried, or across columns."""
    rows = np.unique(np.concatenate([change.position for change in tried]))
    if not len(rows):
        return {}
    own = [change.take(np.isin(change.position, rows)) for change in made] + tried
    trial = changed(table.take(rows), [replace(c, position=np.searchsorted(rows, c.position)) for c in own])
    broken = {}
    for failure in checker.failures(trial):
        at_fault = [change.position for change in tried if failure.column in (None, change.column)]
        broken[failure.check] = np.intersect1d(rows[failure.position], np.concatenate([rows[:0], *at_fault]))
    return broken
