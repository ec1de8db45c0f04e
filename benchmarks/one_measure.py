"""`auto` against Tukey's rule on a log scale, on each measure of many real tables taken alone.

python -m benchmarks.one_measure [development] [held-out]

A trial is one measure, grouped or not, with one set of mistakes at one rate. The method was developed on
the first half of the tables; the second half only measures it.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.accuracy import DETECTORS, f1, trials
from benchmarks.measure import print_table
from benchmarks.mistakes import MISTAKES, Case, bundled, case, cases, shared

RATES = (0.001, 0.01, 0.05)
PEERS = ("log-Tukey 1.5", "log-Tukey 3")
MOST_ROWS = 20_000
TIE = 0.02
"""A difference in F1 that other seeds could reverse."""


def development():
    known = cases()
    diamonds, taxis = shared("business/diamonds.csv"), shared("business/nyc_taxis.csv")
    return {
        "diamonds": case(diamonds, ["carat", "depth", "table", "price", "x", "y", "z"], ["cut"]),
        "taxis": case(taxis, ["passengers", "distance", "fare", "tip", "tolls", "total"], ["payment"]),
        "journals": case(shared("classics/journals.csv"), ["price", "pages", "charpp", "citations", "subs"]),
        "travel": case(bundled("modechoice"), ["ttme", "invc", "invt", "gc", "hinc"], ["mode"]),
        "cancer deaths": case(bundled("cancer")),
    } | {
        name: known[name]
        for name in ("soil calcium", "diabetes", "thyroid", "doctor visits", "household income", "Grunfeld")
    }


def held_out():
    known = cases()
    weather, flights = shared("business/nyc_weather.csv"), shared("business/nyc_flights.parquet")
    return {
        "weather": case(
            weather, ["temp", "dewp", "humid", "wind_speed", "precip", "pressure", "visib"], ["month"]
        ),
        "flights": case(flights, ["dep_delay", "arr_delay", "air_time", "distance"], ["dest"]),
        "Pima": case(shared("classics/pima.csv").drop(columns="Outcome")),
        "hospital stays": case(shared("classics/los.csv")),
        "schools": case(
            bundled("star98"), ["NABOVE", "LOWINC", "PERASIAN", "AVYRSEXP", "AVSALK", "PERSPENK", "PTRATIO"]
        ),
        "voters": case(bundled("anes96"), ["popul", "age"]),
        "sunspots": case(bundled("sunspots"), ["SUNACTIVITY"]),
    } | {name: known[name] for name in ("breast cancer", "US economy", "CO2", "machine temperature")}


def measures(tables):
    for name, (frame, columns, group_by) in tables.items():
        if len(frame) > MOST_ROWS:
            frame = frame.sample(MOST_ROWS, random_state=0).reset_index(drop=True)
        for column in columns:
            for keys in [[], group_by] if group_by else [[]]:
                label = " by ".join([f"{name}: {column}", *keys])
                yield label, Case(frame[[*keys, column]], [column], keys)


def spoiled(tables):
    """Per trial: its labels, its table, and enough copies to hold 100 mistakes (at least 2, at most 20)."""
    for label, own in measures(tables):
        for title, mistakes in (("reference", None), ("other", MISTAKES)):
            for rate in RATES:
                planted = rate * np.count_nonzero(own.frame[own.columns].fillna(0))
                # A small table cannot hold a share of 0.1%.
                if planted >= 1:
                    seeds = range(1, 1 + int(np.clip(100 / planted, 2, 20)))
                    copies = trials(own, rate, mistakes, seeds)
                    yield {"measure": label, "mistakes": title, "rate": rate}, own, copies


def report(half, scores):
    scores = scores.assign(lead=scores["auto"] - scores[list(PEERS)].max(axis=1))
    rows = []
    for (mistakes, rate), own in scores.groupby(["mistakes", "rate"], sort=False):
        means = (f"{own[name].mean():.2f}" for name in ("auto", *PEERS))
        behind = [(own[name] - own["auto"] > TIE).sum() for name in PEERS]
        rows.append([f"{mistakes}, {rate:.1%}", len(own), *means, *behind, f"{own['lead'].min():+.2f}"])
    print_table([half, "Trials", "auto", *PEERS, "Behind 1.5", "Behind 3", "Worst"], rows)
    print()
    lost = scores[scores["lead"] < -TIE].sort_values("lead").round(3)
    print_table(list(lost), lost.astype(str).to_numpy().tolist())


if __name__ == "__main__":
    halves = {"development": development, "held-out": held_out}
    for half in sys.argv[1:] or halves:
        found = (
            labels | {name: f1(DETECTORS[name], own, copies) for name in ("auto", *PEERS)}
            for labels, own, copies in spoiled(halves[half]())
        )
        report(half, pd.DataFrame(found))
        print()
