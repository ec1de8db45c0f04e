"""What each signal of `auto` earns: F1 with that signal switched off, and the classifier as it is.

python -m training.ablation
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.accuracy.planted import yardstick
from benchmarks.accuracy.real import labelled_tables, scores
from benchmarks.measure import print_table
from farout.methods.auto import Auto, fitting, scoring
from farout.methods.auto.classifier import ensemble
from farout.methods.auto.classifier.network import Network
from farout.methods.auto.predictors.registry import LEARNERS
from farout.methods.auto.series import search
from farout.methods.flags import CAUSES
from training.frame_data import FrameData


def flagged(frame, columns, group_by=(), order_by=None):
    data = FrameData(frame, columns, group_by, order_by)
    found = Auto().score(Auto().fit(data, columns), data.batch).flags
    return pd.concat(
        pd.DataFrame(
            {"row": flags.position + 1, "column": name, "cause": np.array(CAUSES)[flags.cause]}
        ).assign(level="")
        for name, flags in found.items()
    )


def finding_nothing(name):
    """Make a search of the series pass keep none of its cells."""
    find = getattr(search, name)

    def nothing(*arguments):
        found = find(*arguments)
        return (found[0].take(slice(0)), found[1][:0]) if isinstance(found, tuple) else found.take(slice(0))

    return patch.object(search, name, nothing)


ODDS_ALONE = Network(("best_odds",), (np.array([[4]], np.float32),), (np.zeros(1, np.float32),))
NETWORK, TREES = ensemble.trained().parts


def judging_by(part):
    return patch.object(ensemble, "trained", lambda: ensemble.Classifier((part,)))


WITHOUT = {
    "nothing": nullcontext(),
    "neighbours in time": patch.object(fitting.Neighbours, "of", lambda *_: None),
    "runs at another level": finding_nothing("find_shifts"),
    "stuck runs": finding_nothing("find_stuck"),
    "bursts": finding_nothing("find_bursts"),
    **{name: patch.dict(LEARNERS, {name: lambda _: ()}) for name in LEARNERS},
    "codes in bulk": patch.object(fitting, "find_codes", lambda columns, *_: [[] for _ in columns]),
    "groups in another unit": patch.object(fitting, "find_group_units", lambda _: ()),
    "the classifier": judging_by(ODDS_ALONE),
    "the network": judging_by(TREES),
    "the trees": judging_by(NETWORK),
    "the overrides": patch.object(scoring, "overridden", lambda _, probability, __: probability),
    "cells in another unit": patch.object(fitting, "find_other_units", lambda *_: {}),
    "the trend": patch.object(search.Points, "without_trend", lambda points: points),
}

if __name__ == "__main__":
    real = [(rows, truth, config) for _, rows, truth, config in labelled_tables()]
    planted = [
        (*yardstick().plant(table, 1), {"columns": table.columns, "group_by": table.group_by})
        for table in yardstick().TABLES.values()
    ]
    lines = []
    for name, change in WITHOUT.items():
        with change:
            f1 = [
                [scores(flagged(rows, **config), truth)[0] for rows, truth, config in each]
                for each in (real, planted)
            ]
        lines.append([name, *(f"{np.mean(each):.3f}" for each in f1)])
    print_table(["Without", "Real errors", "Planted errors"], lines)
