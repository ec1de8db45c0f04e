"""`stale`: the values of an earlier load, under a new date."""

from collections.abc import Iterator

import numpy as np

from farout.monitor.history import FEWEST_VALUES, Evidence, locate
from farout.monitor.incident import Incident
from farout.monitor.summary import Stat
from farout.stats.arrays import Bools, Floats

_FINGERPRINT = [Stat.COUNT, Stat.ZEROS, Stat.SIZE, Stat.WIDTH]
_BEYOND_CHANCE = 9
_CAUSE = "An old file was probably loaded again, or the source has stopped updating."


def check(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    if not (evidence.enough and now.load.start):
        return
    same = _same(evidence.past_stats, now.stats) & (now.stats[:, Stat.WIDTH] > 0)
    same &= now.stats[:, Stat.COUNT] >= FEWEST_VALUES
    if same.any():
        # A timetable's distances repeat too, so only a measure that has never repeated counts.
        telling = _never_repeated(evidence.past_stats)
        bits = _bits(now.stats[:, Stat.TIES], now.stats[:, Stat.COUNT])
        if (copies := np.flatnonzero(same[:, telling].any(axis=1))).size:
            copy = copies[np.argmax(same[copies].sum(axis=1))]
            label = evidence.past[copy].load.label
            names = np.array(now.measures)[same[copy] & telling & (bits > _BEYOND_CHANCE)]
            if same[copy, telling].all():
                yield Incident("stale", "error", f"The values are those of {label}. {_CAUSE}", now.rows)
            elif copy == len(same) - 1:
                for name in names.tolist():
                    message = f"The values of {name} are those of {label}. It has probably stopped updating."
                    yield Incident("stale", "error", message, now.rows, column=name)
            return
    yield from _in_groups(evidence)


def _in_groups(evidence: Evidence) -> Iterator[Incident]:
    last = evidence.past[-1]
    for name, own in evidence.now.breakdowns.items():
        if not (own.configured and (before := last.breakdowns.get(name))):
            continue
        at, _ = locate(own.ids, before.ids)
        varied = (own.stats[..., Stat.WIDTH] > 0) & (own.stats[..., Stat.COUNT] >= FEWEST_VALUES)
        same = before.stats[at, :, Stat.SIZE] == own.stats[..., Stat.SIZE]
        copied = np.unique(np.nonzero(same & varied)[0])
        if not (copied := copied[(same | ~varied)[copied].all(axis=1)]).size:
            continue
        _, past = evidence.groups(name, own.ids[copied])
        telling = _never_repeated(past) & varied[copied] & _same(past[-1], own.stats[copied])
        bits = _bits(evidence.stats.centre[:, Stat.TIES], own.stats[copied, :, Stat.COUNT])
        for group in copied[(telling * bits).sum(axis=1) > _BEYOND_CHANCE]:
            message = f"The values for {own.label(group)} are those of {last.load.label}. {_CAUSE}"
            yield Incident(
                "stale", "error", message, evidence.group_rows(name, group), group=own.label(group)
            )


def _bits(ties: Floats, counts: Floats) -> Floats:
    """How unlikely the same values again are. A few from a short price list can repeat by chance."""
    bits: Floats = -np.log2(ties) * np.sqrt(counts)
    return bits


def _same(first: Floats, second: Floats) -> Bools:
    a, b = first[..., _FINGERPRINT], second[..., _FINGERPRINT]
    return np.asarray((np.abs(a - b) <= 1e-9 * np.abs(b)).all(axis=-1))


def _never_repeated(past: Floats) -> Bools:
    sizes = np.sort(past[..., Stat.SIZE] + np.pi * past[..., Stat.WIDTH] + past[..., Stat.COUNT], axis=0)
    repeated = np.diff(sizes, axis=0) <= 1e-11
    never: Bools = ~repeated.any(axis=0) & (np.isfinite(sizes).sum(axis=0) >= len(past) / 2)
    return never
