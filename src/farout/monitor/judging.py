"""Judge loads in order, each by the good loads before it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np

from farout.monitor.history import ENOUGH, WINDOW, Evidence
from farout.monitor.incident import Incident
from farout.monitor.kinds import extreme
from farout.monitor.kinds.registry import CHECKS
from farout.monitor.kinds.shift import normal_ranges
from farout.monitor.loads import Split
from farout.monitor.summary import Summary
from farout.store.partitions import in_order

LASTING = 14
"""An error that this many loads in a row have had, without being held, has become normal."""
MOST_OF_A_KIND = 5
"""A load reports this many findings of one kind and level. The last tells how many more there are."""
_FURTHEST_ZONE = timedelta(hours=14)
_BY_CALENDAR = ("missing_rows", "missing_group", "constant", "nulls")
_OF_VALUES = ("scale", "shift", "swapped_columns")


@dataclass(frozen=True)
class Judged:
    """One version of a load, with what was found in it."""

    summary: Summary
    digest: str
    run_id: str
    """The last run that judged it."""
    incidents: tuple[Incident, ...] = ()
    accepted: tuple[Incident, ...] = ()
    """Its errors that count as normal. They do so in the next load too."""
    approved: bool = False
    held: bool = False
    ranges: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """The expected value and its bounds: of each measure's median, and under "" of the row count."""

    @property
    def label(self) -> str:
        return self.summary.load.label

    @cached_property
    def errors(self) -> tuple[Incident, ...]:
        return tuple(each for each in self.incidents if each.level == "error")

    @cached_property
    def is_good(self) -> bool:
        """Whether later loads are judged by it."""
        return (self.approved or not self.errors) and not self.summary.load.open

    def with_approval(self) -> Judged:
        return replace(self, accepted=(*self.accepted, *self.errors), approved=True, held=False)


def judge_loads(
    fresh: Sequence[Summary],
    known: Sequence[Judged],
    split: Split,
    run_id: str,
    *,
    holding: bool,
    first: bool,
) -> list[Judged]:
    """Judge the loads that a run has read. `known` has earlier runs' findings, with each load's latest last.

    A `first` run reports what it finds in the past, but only its newest load can be held.
    """
    summaries = {each.load.label: each for each in fresh}
    versions = defaultdict[str, list[Judged]](list)
    for each in known:
        versions[each.label].append(each)
    loads = {each.load.label: each.load for each in (*(own.summary for own in known), *fresh)}
    labels = in_order(loads)
    # A few rows dated today, or next century, must not keep last night's load from being the newest.
    newest = {*labels[-1:], *[label for label in labels if loads[label].start and not loads[label].open][-1:]}
    earlier: list[Judged] = []
    results = []
    for label in labels:
        latest = versions[label][-1] if versions[label] else None
        good = next((each for each in reversed(versions[label]) if each.is_good), None)
        if summary := summaries.get(label):
            unchanged = latest and latest.digest == summary.digest and latest.summary.load == summary.load
            if latest and unchanged and (latest.is_good or not (latest.held or label in newest)):
                latest = replace(latest, summary=summary)
            else:
                may_hold = holding and (not first or label in newest or bool(latest and latest.held))
                before = earlier if _follows_others(summary, split, good) else []
                latest = _judge(
                    summary, before, good, latest, run_id, may_hold=may_hold, newest=label in newest
                )
            results.append(latest)
        assert latest
        # Until this run is accepted, a load that was good stands as it was. Else a source that is restated
        # from its first day, in cents, would agree with itself.
        earlier.append(good if good and good.digest != latest.digest else latest)
    return results


def judge_ended(
    known: Sequence[Judged], fresh: Sequence[Summary], split: Split, now: datetime
) -> list[Judged]:
    """Judge anew the loads that were open when last read, and that have ended since with no more rows.

    A job that runs each evening sees every day while it is open. Without this it would have no history.
    """
    read = {each.load.label for each in fresh}
    begun = [each.load.start for each in fresh if each.load.start]
    reached = min(max(begun), now.astimezone(UTC).replace(tzinfo=None) + _FURTHEST_ZONE) if begun else None
    ended = [
        replace(each.summary, load=replace(load, open=False))
        for label, each in {each.label: each for each in known}.items()
        if (load := each.summary.load).open and label not in read and not each.held
        if load.end and reached and load.end <= reached
    ]
    return judge_loads(ended, known, split, "", holding=False, first=False) if ended else []


def _follows_others(summary: Summary, split: Split, own: Judged | None) -> bool:
    """Whether a load is one of a sequence. A region's partition is like its own last version instead."""
    if summary.load.start or split.column is None:
        return True
    return own is None and bool(re.search(r"\d", summary.load.label))


def _judge(
    summary: Summary,
    earlier: Sequence[Judged],
    good: Judged | None,
    latest: Judged | None,
    run_id: str,
    *,
    may_hold: bool,
    newest: bool,
) -> Judged:
    """`good` and `latest` are earlier versions of the same load."""
    history = _history(earlier) or ([good.summary] if good else [])
    evidence = Evidence(summary, history)
    with np.errstate(all="ignore"):
        for check in CHECKS if history else ():
            evidence.found.extend(list(check(evidence)))
        evidence.found.extend(list(extreme.check(evidence)) if may_hold else ())
        ranges = normal_ranges(evidence)
    normal = (
        [*_normal_errors(summary, earlier), *(latest.accepted if latest else ())] if evidence.found else []
    )
    if evidence.found and not may_hold and len(earlier) >= LASTING:
        normal += [
            each
            for each in evidence.found
            if all(_among(each, (*own.errors, *own.accepted)) for own in earlier[-LASTING:])
        ]
    accepted = tuple(each for each in evidence.found if _among(each, normal))
    incidents = _shortened([each for each in evidence.found if not _among(each, normal)])
    # An old load's fault that was let through once does not hold the table whenever a late row arrives.
    known = latest.errors if latest and not (latest.held or newest) else ()
    held = may_hold and any(each.level == "error" and not _among(each, known) for each in incidents)
    return Judged(summary, summary.digest, run_id, incidents, accepted, held=held, ranges=ranges)


def _history(earlier: Sequence[Judged]) -> list[Summary]:
    """The summaries of the last good loads."""
    good: list[Judged] = []
    for each in reversed(earlier):
        # An approved fault that did not last must not teach that such faults are normal.
        if each.is_good and not (each.approved and good and not good[-1].accepted):
            good.append(each)
        if len(good) == WINDOW:
            break
    # Once there are enough loads since a measure changed, its values from before no longer count.
    outdated: set[str | None] = set()
    history = []
    for age, each in enumerate(good):
        if age >= ENOUGH:
            outdated |= {error.column for error in each.accepted if error.kind in _OF_VALUES}
        history.append(each.summary.without(outdated) if outdated else each.summary)
    return history[::-1]


def _normal_errors(summary: Summary, earlier: Sequence[Judged]) -> list[Incident]:
    """The errors that the last good load had approved, and those that are this weekday's habit."""
    recent = earlier[-2 * WINDOW :]
    normal = list(next((each.accepted for each in reversed(recent) if each.is_good), ()))
    if same := [each for each in recent if each.summary.load.weekday == summary.load.weekday >= 0]:
        habits = list(same[-1].accepted)
        if not any(each.is_good for each in same):
            habits += [each for each in same[-1].errors if not _among(each, recent[-1].errors)]
        normal += [each for each in habits if each.kind in _BY_CALENDAR]
    return normal


def _among(incident: Incident, others: Iterable[Incident]) -> bool:
    return any(incident.is_like(other) for other in others)


def _shortened(found: list[Incident]) -> tuple[Incident, ...]:
    """Errors first, and only a few of each kind."""
    kinds = defaultdict[tuple[str, str], list[Incident]](list)
    for each in sorted(found, key=lambda each: each.level != "error"):
        kinds[each.kind, each.level].append(each)
    kept = []
    for alike in kinds.values():
        kept += alike[:MOST_OF_A_KIND]
        if (more := len(alike) - MOST_OF_A_KIND) > 0:
            kept[-1] = replace(kept[-1], message=f"{kept[-1].message} There are {more:,} more like this.")
    return tuple(kept)
