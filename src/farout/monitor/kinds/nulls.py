"""`nulls`: a column has gone NULL or unreadable, in the whole load or in one group."""

from collections.abc import Iterator

import numpy as np

from farout.monitor.history import FEWEST_VALUES, Evidence, quantile
from farout.monitor.incident import Incident, level_of
from farout.monitor.summary import Stat
from farout.reports.words import percent

_CAUSE = "A join or a mapping upstream has probably failed."


def check(evidence: Evidence) -> Iterator[Incident]:
    in_columns = list(_in_columns(evidence))
    emptied = {each.column for each in in_columns if (each.observed or 0) > 0.98}
    in_groups = [each for each in _in_groups(evidence) if each.column not in emptied]
    yield from in_groups
    yield from (each for each in in_columns if all(each.column != other.column for other in in_groups))


def _in_columns(evidence: Evidence) -> Iterator[Incident]:
    now, names = evidence.now, list(evidence.now.nulls)
    if all(
        share <= evidence.past[-1].nulls.get(name, 1) or share < 0.05 for name, share in now.nulls.items()
    ):
        return
    past = np.array([[each.nulls.get(name, np.nan) for name in names] for each in evidence.past])
    past[evidence.usual_for_weekday(past > 0.98)] = np.nan
    shares, high = evidence.expect(np.array([*now.nulls.values()]), past), quantile(past, 0.9)
    noise = np.hypot(shares.spread, np.sqrt((shares.centre + 1 / now.sampled) / now.sampled))
    risen = (shares.change > np.maximum(0.05, 4 * noise)) & evidence.enough
    # A storm cancels flights, which empties at once all the columns that often have some NULL.
    often = (past > 0).mean(axis=0) > 0.2
    alone = (often & risen).sum() == 1 and often.sum() > 1
    for at, name in enumerate(names):
        share, usual, most = float(shares.observed[at]), float(shares.centre[at]), shares.highest[at]
        lost = (share - most) * now.sampled
        emptied = share > 0.98 and (most == 0 or (most < 0.95 and lost >= FEWEST_VALUES))
        unread = now.unread > max(share - usual, 0.1) / 2
        unheard_of = not often[at] and most < 0.1 and share - most > 0.2 and (often & risen).sum() == 0
        singled_out = alone and high[at] < 0.15 and share - high[at] > 0.3
        in_part = risen[at] and (unheard_of or singled_out) and share * now.sampled >= 2 * FEWEST_VALUES
        is_error = emptied or in_part or (unread and share - most > 0.5)
        if (is_error or (risen[at] and share > most + 0.05)) and not evidence.explained(name):
            message = (
                f"{name} {'could not be read' if unread else 'is NULL'} in {percent(share)} of {now.rows:,} "
                f"rows, against a usual {percent(usual)}. "
            )
            cause = (
                "Its format has probably changed." if unread else _CAUSE if is_error else "It may be real."
            )
            yield Incident(
                "nulls", level_of(is_error), message + cause, round(share * now.rows), share, usual, name
            )


def _in_groups(evidence: Evidence) -> Iterator[Incident]:
    now, reported = evidence.now, set[str]()
    for name, own in now.breakdowns.items():
        groups, measures = np.nonzero((own.stats[..., Stat.NULLS] == 1) & (own.rows >= 3)[:, None])
        if not len(groups) or len(own.ids) == 1:
            continue
        _, stats = evidence.groups(name, own.ids[groups])
        past = stats[:, np.arange(len(groups)), measures, Stat.NULLS]
        past[evidence.usual_for_weekday(past == 1)] = np.nan
        usual, most = quantile(past), np.fmax.reduce(past)
        # The group's rows in the sample, and the share of the other rows that are NULL.
        size = own.rows[groups] * now.sampled / own.rows.sum()
        others = (now.stats[measures, Stat.NULLS] * now.sampled - size) / (now.sampled - size)
        rate = np.maximum.reduce(
            [others, np.nanmean(np.nan_to_num(past), axis=0), 1 / (size * len(past) + 1)]
        )
        # NULLs come in clusters, so each further one counts for less.
        surprise = -np.log10(rate) * np.sqrt(size)
        # A row that has none of several measures is an event, such as a cancelled flight.
        sometimes = evidence.stats.centre[:, Stat.NULLS] > 0
        several = ((own.stats[groups, :, Stat.NULLS] == 1) & sometimes).sum(axis=1) > 1
        regular = np.isfinite(past).mean(axis=0) >= 0.5
        enough = np.where(several, 6, 3) + np.log10(np.maximum(len(own.ids) / 20, 1))
        told = set(reported)
        for at in np.flatnonzero(regular & (most < 1) & (surprise > enough)):
            column, label = now.measures[measures[at]], own.label(groups[at])
            if column in told or evidence.explained(column):
                continue
            reported.add(column)
            rows = evidence.group_rows(name, groups[at])
            message = (
                f"{column} is NULL in all {rows:,} rows for {label}, against a usual {percent(usual[at])}."
            )
            yield Incident(
                "nulls", "error", f"{message} {_CAUSE}", rows, 1.0, float(usual[at]), column, label
            )
