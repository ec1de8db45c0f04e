"""`renamed_group`, `missing_group` and `new_group`: the values of a category column have changed.

They share a module because a renamed group is a missing one and a new one that match.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farout.monitor.history import FEWEST_VALUES, Evidence, locate, quantile
from farout.monitor.incident import Incident, level_of
from farout.monitor.kinds.missing_rows import empty_hours
from farout.monitor.summary import Breakdown
from farout.reports.words import count
from farout.stats.arrays import Bools, Floats


@dataclass(frozen=True)
class _Change:
    label: str
    rows: float
    """That a new group has, or that a missing one should have had."""
    certain: bool = False
    """Chance does not explain it."""


def check(evidence: Evidence) -> Iterator[Incident]:
    found: list[Incident] = []
    for name, own in evidence.now.breakdowns.items():
        # One missing airline takes its routes with it. Report the cause, which comes first, and not those.
        if not any(each.level == "error" for each in found) and not any(map(evidence.explained, own.columns)):
            found += _changes(evidence, name, own)
    return iter(found)


def _changes(evidence: Evidence, name: str, own: Breakdown) -> Iterator[Incident]:
    past = [each.breakdowns[name] for each in evidence.past if name in each.breakdowns]
    if len(past) < len(evidence.past) / 2:
        return
    per_row = evidence.now.rows / own.rows.sum()
    new, gone = _new(own, past), _gone(evidence, name, own, past[-1])
    # A column such as the name of the month has one value in a load, and changes by design.
    before = evidence.past[-1].breakdowns
    by_design = any(len(before[column].ids) == 1 for column in own.columns if column in before)
    by_design |= not own.configured and len(past) < 3
    spellings = {_spelling(label): label for label in past[-1].labels.to_pylist()} if new else {}
    for arrival in list(new):
        former = spellings.get(_spelling(arrival.label))
        if former is None and arrival.certain and not by_design:
            alike = [g for g in gone if g.certain and 1 / 3 < arrival.rows / g.rows < 3]
            former = min(alike, key=lambda g: abs(math.log(arrival.rows / g.rows))).label if alike else None
        vanished = [each for each in gone if each.label == former]
        if former and (arrival.certain or vanished):
            new.remove(arrival)
            gone = [each for each in gone if each not in vanished]
            rows, usual = round(arrival.rows * per_row), round(vanished[0].rows * per_row) if vanished else 0
            state = "is gone, and" if vanished else "has a second spelling:"
            message = f"{former} {state} {arrival.label} is new, with {count(rows, 'row')}."
            message += " It was probably renamed."
            yield Incident("renamed_group", "error", message, rows, rows, usual, name, former)
    if by_design:
        return
    if gone and not evidence.now.load.open and not _whole_load_is_short(evidence, own, gone):
        for each in gone:
            usual = round(each.rows * per_row)
            cause = (
                "Its part of the load probably did not arrive." if each.certain else "It may be a quiet day."
            )
            message = f"{each.label} has no rows, against a usual {usual:,}. {cause}"
            yield Incident(
                "missing_group", level_of(each.certain), message, usual, 0, usual, name, each.label
            )
    for each in new:
        if each.certain and (evidence.enough or (own.configured and each.rows >= FEWEST_VALUES)):
            rows = round(each.rows * per_row)
            message = f"{each.label} is new, with {count(rows, 'row')}."
            yield Incident("new_group", "warning", message, rows, rows, 0, name, each.label)


def _new(own: Breakdown, past: list[Breakdown]) -> list[_Change]:
    """The groups that no earlier load had, largest first."""
    unseen = np.arange(len(own.ids))
    for each in reversed(past):
        if not (unseen := unseen[~locate(own.ids[unseen], each.ids)[1]]).size:
            return []
    # The largest group that was ever new: in a column of order numbers, all are.
    _, first = np.unique(np.concatenate([each.ids for each in past]), return_index=True)
    later = first[first >= sum(len(each.ids) for each in past[: (len(past) + 3) // 4])]
    newcomers = np.concatenate([each.rows for each in past])[later].max(initial=0)
    least = max(2 * newcomers, min(FEWEST_VALUES, past[-1].rows.min()))
    largest = unseen[np.argsort(-own.rows[unseen], kind="stable")]
    return [_Change(own.label(at), float(own.rows[at]), bool(own.rows[at] >= least)) for at in largest]


def _gone(evidence: Evidence, name: str, own: Breakdown, last: Breakdown) -> list[_Change]:
    """The groups that nearly always have rows and now have none, largest first."""
    same_day = [
        each.breakdowns.get(name)
        for each, same in zip(evidence.past, evidence.same_weekday, strict=True)
        if same
    ]
    before = (same_day and same_day[-1]) or last
    absent = np.flatnonzero(~locate(before.ids, own.ids)[1])
    if not len(absent):
        return []
    rows, _ = evidence.groups(name, before.ids[absent])
    rows[evidence.usual_for_weekday(rows == 0)] = np.nan
    loads = np.isfinite(rows).sum(axis=0)
    expected = evidence.expect(np.zeros(len(absent)), rows)
    usual, absences = expected.centre, (rows == 0).sum(axis=0)
    # On a quiet day every group has fewer rows.
    thinned = usual * min(own.rows.sum() / max(before.rows.sum() - before.rows[absent].sum(), 1), 1)
    thinned = np.maximum(thinned, usual / 2)
    totals = [
        each.breakdowns[name].rows.sum() if name in each.breakdowns else np.nan for each in evidence.past
    ]
    surprise = _surprise(thinned, _dispersion(rows, np.array(totals)[:, None] - rows, loads))
    enough = 2.3 + math.log10(len(before.ids)) + 1.5 * (not own.configured) + 2 * (not evidence.enough)
    roster = own.configured and len(evidence.past) >= 14 and _is_roster(evidence, name)
    regular = (loads >= len(rows) / 2) & (usual > 0)
    steady = regular & (absences <= 0.05 * loads)
    # Small groups that vanish together are no chance, though each alone might be.
    together = usual[steady].sum() > before.rows.sum() / 3 and surprise[steady].sum() > 3 * enough
    certain: Bools = steady & (roster | together | ((surprise > enough) & (usual >= FEWEST_VALUES)))
    notable = certain | (regular & (surprise > enough - 1) & (absences <= 0.1 * loads))
    largest = np.flatnonzero(notable)[np.argsort(-usual[notable], kind="stable")]
    return [_Change(before.label(absent[at]), float(usual[at]), bool(certain[at])) for at in largest]


def _dispersion(rows: Floats, others: Floats, loads: Floats) -> Floats:
    """The variance of each group's count over its median. `others` counts the rest of each load."""
    below, above = _semivariances(rows)
    # Where the whole feed has busy and quiet days, a group's share is steadier than its count.
    of_share, _ = _semivariances(rows * quantile(others) / np.where(others > 0, others, np.nan))
    # Small counts often look steadier than they are. Only one that is plainly so is taken for a timetable.
    timetable = np.maximum(below, above) < 1 - 4 / np.sqrt(loads + 16)
    # Only the loads below the median say how near to zero the count comes.
    return np.where(timetable, np.maximum(below, 0.1 + 2 / loads), np.maximum(np.fmin(below, of_share), 1))


def _semivariances(rows: Floats) -> tuple[Floats, Floats]:
    """Below the median and above it, each doubled and divided by the median."""
    median = quantile(rows)
    scale = 2 / np.isfinite(rows).sum(axis=0) / median
    below, above = (np.nansum(side(rows - median, 0) ** 2, axis=0) for side in (np.minimum, np.maximum))
    return below * scale, above * scale


def _surprise(expected: Floats, dispersion: Floats) -> Floats:
    """In powers of ten, how unlikely no rows are, by the count distribution with that dispersion.

    That is the binomial for a timetable, Poisson's for chance events, and the negative binomial for bursts.
    """
    dispersion = dispersion + 1e-9
    surprise: Floats = expected * np.log10(dispersion) / (dispersion - 1)
    return surprise


def _is_roster(evidence: Evidence, name: str) -> bool:
    """Whether all loads had the same groups, and most the same counts, as with one row for each store."""
    past = [each.breakdowns[name] for each in evidence.past if name in each.breakdowns]
    counts = Counter(each.rows.tobytes() for each in past)
    return len({each.ids.tobytes() for each in past}) == 1 and max(counts.values()) > 0.8 * len(past)


def _whole_load_is_short(evidence: Evidence, own: Breakdown, gone: list[_Change]) -> bool:
    """Whether the groups are missing only because much of the load is."""
    per_row = evidence.now.rows / own.rows.sum()
    expected = math.exp(evidence.volume.centre)
    lost = sum(each.rows for each in gone) * per_row
    shortfall = expected - evidence.now.rows
    if evidence.now.rows < (expected - lost) * (0.5 if len(gone) > 1 else 0.1):  # the others are short too
        return True
    if len(gone) > max(3, len(own.ids)):
        return shortfall > expected / 3
    return lost < shortfall / 2 and (shortfall > expected / 2 or empty_hours(evidence) is not None)


def _spelling(label: str) -> str:
    """What is left of a label without its letter case, accents, spaces and underscores."""
    return re.sub(r"[\s_\u0300-\u036f]+", "", unicodedata.normalize("NFKD", label).casefold())
