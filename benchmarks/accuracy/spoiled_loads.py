"""Spoil whole loads of a daily feed in known ways."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy.feeds import Feed

WARM_UP, SPACING = 35, 9
"""No day is spoiled or scored in the first WARM_UP; after them, about one in SPACING is spoiled."""


class Day(NamedTuple):
    """One day's rows, one of its usual groups, and the measures in random order."""

    rows: pd.DataFrame
    yesterday: pd.DataFrame
    by: str
    group: str
    columns: list[str]
    rng: np.random.Generator

    def changed(self, new: Callable[[pd.Series], object], one_group: bool) -> pd.DataFrame:
        rows, column = self.rows.copy(), self.columns[0]
        hit = rows[self.by].eq(self.group) | (not one_group)
        rows.loc[hit, column] = new(rows.loc[hit, column])
        return rows


def _scaled(day: Day, factors: list[float], one_group: bool) -> pd.DataFrame:
    factor = day.rng.choice(factors)
    return day.changed(lambda values: (values * factor).round(4), one_group)


def _swapped(day: Day) -> pd.DataFrame:
    a, b = (day.columns * 2)[:2]
    return day.rows.assign(**{a: day.rows[b], b: day.rows[a]})


def _renamed(day: Day) -> pd.DataFrame:
    return day.rows.assign(**{day.by: day.rows[day.by].replace(day.group, day.group.swapcase())})


def _stale(day: Day) -> pd.DataFrame:
    gap = day.rows["time"].min().normalize() - day.yesterday["time"].min().normalize()
    return day.yesterday.assign(time=day.yesterday["time"] + gap)


def _stale_group(day: Day) -> pd.DataFrame:
    old = _stale(day)
    return pd.concat([day.rows[day.rows[day.by] != day.group], old[old[day.by] == day.group]])


def _early(values: pd.Series) -> np.ndarray:
    return np.arange(len(values)) < len(values) / 2


Incident = tuple[str, Callable[[Day], pd.DataFrame]]
"""The `kind` that names it rightly, and what it does to a day."""

INCIDENTS: dict[str, Incident] = {
    "a column in cents or thousands": ("scale", lambda d: _scaled(d, [100, 0.01, 1000], False)),
    "one group in cents or thousands": ("scale", lambda d: _scaled(d, [100, 0.01, 1000], True)),
    "a column in other units": ("scale", lambda d: _scaled(d, [2.54, 2.20462, 3.28084], False)),
    "a column is NULL": ("nulls", lambda d: d.changed(lambda _: np.nan, False)),
    "one group's column is NULL": ("nulls", lambda d: d.changed(lambda _: np.nan, True)),
    "one group's column is 0": ("constant", lambda d: d.changed(lambda _: 0.0, True)),
    "two columns swapped": ("swapped_columns", _swapped),
    "the load stopped early": (
        "missing_rows",
        lambda d: d.rows.head(int(len(d.rows) * d.rng.uniform(0.15, 0.4))),
    ),
    "one group did not arrive": ("missing_group", lambda d: d.rows[d.rows[d.by] != d.group]),
    "one group has a new spelling": ("renamed_group", _renamed),
    "loaded twice": ("duplicate_rows", lambda d: pd.concat([d.rows, d.rows])),
    "yesterday's file again": ("stale", _stale),
}


MORE_INCIDENTS: dict[str, Incident] = {
    "a column's sign is reversed": ("scale", lambda d: _scaled(d, [-1], False)),
    "a column times 10 or 60": ("scale", lambda d: _scaled(d, [10, 0.1, 60], False)),
    "another currency, in whole cents": ("scale", lambda d: d.changed(lambda v: (v * 7.46).round(2), False)),
    "one group in other units": ("scale", lambda d: _scaled(d, [2.54, 2.20462, 3.28084], True)),
    "cents from midday": ("scale", lambda d: d.changed(lambda v: v.where(_early(v), v * 100), False)),
    "half of a column is NULL": ("nulls", lambda d: d.changed(lambda v: v.where(_early(v)), False)),
    "the group column is NULL": ("nulls", lambda d: d.rows.assign(**{d.by: None})),
    "a column is 0": ("constant", lambda d: d.changed(lambda _: 0.0, False)),
    "one group's column is stuck": ("constant", lambda d: d.changed(lambda v: v.max(), True)),
    "the load started late": ("missing_rows", lambda d: d.rows.tail(len(d.rows) // 2)),
    "two thirds of the rows are lost": ("missing_rows", lambda d: d.rows.sample(frac=1 / 3, random_state=0)),
    "a third was loaded twice": ("duplicate_rows", lambda d: pd.concat([d.rows, d.rows[::3]])),
    "one group has a new name": ("renamed_group", lambda d: d.rows.replace({d.by: {d.group: "Other Ltd"}})),
    "one group is yesterday's": ("stale", _stale_group),
}


def spoil(
    feed: Feed, seed: int, incidents: dict[str, Incident] = INCIDENTS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the spoiled feed, and the period, incident and kind of each scored day. Most have none."""
    rows = feed.read().astype(dict.fromkeys(feed.columns, float) | {feed.group: str})
    days = dict(list(rows.sort_values("time", kind="stable").groupby(rows["time"].dt.normalize())))
    dates, rng = list(days), np.random.default_rng(seed)
    counts = pd.crosstab(rows["time"].dt.normalize(), rows[feed.group])
    usual = counts.columns[(counts >= 5).mean() > 0.95]
    names, truth, spoiled = rng.permutation(list(incidents)), {}, dict(days)
    for turn, start in enumerate(range(WARM_UP, len(dates) - SPACING, SPACING)):
        at, name = start + rng.integers(SPACING - 2), names[turn % len(names)]
        columns = list(rng.permutation(feed.columns))
        day = Day(days[dates[at]], days[dates[at - 1]], feed.group, rng.choice(usual), columns, rng)
        new = incidents[name][1](day)
        if len(new) and not new.equals(day.rows):
            spoiled[dates[at]], truth[dates[at]] = new, (name, incidents[name][0])
    scored = [(date, *truth.get(date, (None, None))) for date in dates[WARM_UP:]]
    return pd.concat(spoiled.values(), ignore_index=True), pd.DataFrame(
        scored, columns=["period", "incident", "kind"]
    )
