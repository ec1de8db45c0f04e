"""`auto` against Tukey's rule on a log scale, on many real tables.

python -m benchmarks.accuracy.many_tables [one-measure] [several-measures] [familiar]

A trial is a table's measures, grouped or not, with one set of mistakes at one rate. The first two sets are
held out of training. The familiar measures were in view during development, and are taken one at a time.
"""

import sys
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from benchmarks.accuracy.mistakes import FAULTS, MISTAKES, Case, bundled, case, cases, shared, spoil
from benchmarks.accuracy.planted import DETECTORS, f1, trials
from benchmarks.measure import print_table
from training import corpus

RATES = (0.001, 0.01, 0.05)
PEERS = ("log-Tukey 1.5", "log-Tukey 3")
MOST_ROWS = 20_000
SIZES = {"up to 500 rows": 500, "up to 2,000 rows": 2000, "more rows": np.inf}
TIE = 0.02
"""A difference in F1 that other seeds could reverse."""


def familiar():
    known = cases()
    weather, flights = shared("business/nyc_weather.csv"), shared("business/nyc_flights.parquet")
    diamonds, taxis = shared("business/diamonds.csv"), shared("business/nyc_taxis.csv")
    tables = {
        "diamonds": case(diamonds, ["carat", "depth", "table", "price", "x", "y", "z"], ["cut"]),
        "taxis": case(taxis, ["passengers", "distance", "fare", "tip", "tolls", "total"], ["payment"]),
        "journals": case(shared("classics/journals.csv"), ["price", "pages", "charpp", "citations", "subs"]),
        "travel": case(bundled("modechoice"), ["ttme", "invc", "invt", "gc", "hinc"], ["mode"]),
        "cancer deaths": case(bundled("cancer")),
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
    } | {name: own for name, own in known.items() if "generated" not in name}
    for name, (frame, columns, group_by, _) in tables.items():
        for column in columns:
            for keys in [[], group_by] if group_by else [[]]:
                yield labelled(name, frame, [column], keys)


def held_out(most):
    """Up to `most` of each table's measures that suit a logarithm, and a category, where there is one."""
    for name, table in corpus.tables(held_out=True):
        positive = [column for column in table.columns if (table.frame[column] < 0).mean() < 0.02]
        yield name, corpus.part_of(table._replace(columns=positive), most)


def one_measure():
    for name, (frame, columns, group_by, _) in held_out(2):
        for column, keys in zip(columns, ([], group_by), strict=False):
            yield labelled(name, frame, [column], keys)


def several_measures():
    return (labelled(name, *own[:3]) for name, own in held_out(4) if len(own.columns) > 1)


def labelled(name, frame, columns, keys):
    if len(frame) > MOST_ROWS:
        frame = frame.sample(MOST_ROWS, random_state=0).reset_index(drop=True)
    return " by ".join([f"{name}: {', '.join(columns)}", *keys]), Case(frame[keys + columns], columns, keys)


def one_fault_each(label, own, rate, seeds):
    kinds = np.random.default_rng(zlib.crc32(label.encode())).choice(list(FAULTS), len(seeds))
    return [spoil(own, seed, rate, {kind: FAULTS[kind]}) for seed, kind in zip(seeds, kinds, strict=True)]


def scores_of(measure):
    """A row per trial, each over enough copies to hold 40 mistakes (at most 6)."""
    (label, own), found = measure, []
    for rate in RATES:
        planted = rate * np.count_nonzero(own.frame[own.columns].fillna(0))
        # A small table cannot hold a share of 0.1%.
        if planted < 1:
            continue
        seeds = range(1, 1 + int(np.clip(40 / planted, 1, 6)))
        spoiled = {
            "reference": trials(own, rate, None, seeds),
            "other": trials(own, rate, MISTAKES, seeds),
            "one fault": one_fault_each(label, own, rate, seeds),
        }
        found += [
            {
                "measure": label,
                "rows": len(own.frame),
                "grouped": bool(own.group_by),
                "mistakes": title,
                "rate": rate,
            }
            | {name: f1(DETECTORS[name], own, copies) for name in ("auto", *PEERS)}
            for title, copies in spoiled.items()
            if any(len(truth) for _, truth in copies)
        ]
    return found


def summary(label, scores):
    means = (f"{scores[name].mean():.2f}" for name in ("auto", *PEERS))
    behind = [(scores[name] - scores["auto"] > TIE).sum() for name in PEERS]
    lead = scores["auto"] - scores[list(PEERS)].max(axis=1)
    return [label, len(scores), *means, *behind, f"{lead.min():+.2f}"]


def report(title, scores):
    header = ["auto", *PEERS, "Behind 1.5", "Behind 3", "Worst"]
    by_mistakes = scores.groupby(["mistakes", "rate"])
    print_table(
        [title, "Trials", *header], [summary(f"{kind}, {rate:.1%}", own) for (kind, rate), own in by_mistakes]
    )
    print()
    measures = scores.groupby(["measure", "rows", "grouped"])[["auto", *PEERS]].mean().reset_index()
    size = pd.cut(measures["rows"], [0, *SIZES.values()], labels=list(SIZES))
    parts = [
        *measures.groupby(size, observed=True),
        ("grouped", measures.query("grouped")),
        ("all", measures),
    ]
    print_table([title, "Measures", *header], [summary(*part) for part in parts])
    print()
    lost = measures.assign(lead=measures["auto"] - measures[list(PEERS)].max(axis=1)).query("lead < -@TIE")
    print_table(list(lost), lost.sort_values("lead").round(2).astype(str).to_numpy().tolist())


if __name__ == "__main__":
    sets = {"one-measure": one_measure, "several-measures": several_measures, "familiar": familiar}
    with ProcessPoolExecutor() as pool:
        for name in sys.argv[1:] or sets:
            report(name, pd.DataFrame([row for rows in pool.map(scores_of, sets[name]()) for row in rows]))
            print()
