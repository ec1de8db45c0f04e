"""Train `auto`'s classifier, and write its weights into the package.

python -m training.train

Run it after any change to `auto` that moves a feature. It uses no held-out table and none with real labels.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.mistakes import Case
from farout.methods.auto import fitting
from farout.methods.auto.decision.blame import find_doubts
from farout.methods.auto.decision.evidence import find_evidence
from farout.methods.auto.decision.features import features
from training import corpus, network, trees
from training.errors import log_uniform, spoiled
from training.frame_data import FrameData
from training.generated import generated

TABLES, GENERATED_SHARE, CLEAN_SHARE = 9000, 0.5, 0.2
MOST_CELLS = 200
"""Of one table, so that large tables do not decide alone."""
LOOKS_WRONG, DOUBTED_LABEL = 0.9, 0.3
"""A public table's own cell with such odds (over 300 to 1) may well be an error, so its label counts less."""


@cache
def real_tables():
    """Those without a time column, and those with one."""
    cases = [case for _, case in corpus.tables(held_out=False)]
    return [case for case in cases if not case.order_by], [case for case in cases if case.order_by]


def part_of_a_real_table(rng):
    """Some of a table's rows and measures, grouped or not. Its other columns stay half the time."""
    cases = real_tables()[int(rng.random() < 0.35)]
    sizes = np.array([len(case.frame) for case in cases]) ** 0.3
    frame, measures, keys, order_by = cases[rng.choice(len(cases), p=sizes / sizes.sum())]
    if not order_by:
        keys = rng.permutation(keys)[: int(rng.random() < 0.6)].tolist()
        if rng.random() < 0.2:
            frame = frame.sample(min(len(frame), int(log_uniform(rng, 6, 3000))), random_state=rng)
    first, count = rng.integers(len(measures)), 1 if rng.random() < 0.55 else rng.integers(2, 8)
    columns = np.roll(measures, -first)[:count].tolist()
    if rng.random() < 0.5:
        frame = frame[[*keys, *columns, *filter(None, [order_by])]]
    return Case(frame.reset_index(drop=True), columns, keys, order_by)


@np.errstate(all="ignore")
def examples(seed):
    """The features of one spoiled table's doubted cells, with whether each is `wrong`, and its `weight`."""
    rng = np.random.default_rng(seed)
    real = rng.random() > GENERATED_SHARE
    case = part_of_a_real_table(rng) if real else generated(rng)
    dirty, wrong = spoiled(case, rng, clean=rng.random() < CLEAN_SHARE)
    data = FrameData(dirty, case.columns, case.group_by, case.order_by)
    model, _ = fitting.fit(data, case.columns)
    doubts = find_doubts(model, model.rows(data.batch))
    parts = [
        pd.DataFrame(features(each, doubts)).assign(wrong=wrong[each.cells.rows.position, each.cells.column])
        for each in find_evidence(doubts)
    ]
    if not parts:
        return None
    cells = pd.concat(parts, ignore_index=True).fillna(0).astype(np.float32)
    if real:
        cells = cells[(cells["wrong"] == 1) | ~is_probably_a_real_error(cells)]
    # The cells of a run are one case, more than they are many.
    weight = np.maximum(np.expm1(2 * cells.get("run_length", 0 * cells["wrong"])), 1) ** -0.7
    chance = np.minimum(1, weight * MOST_CELLS / max(weight.sum(), 1))
    weight = weight / chance / np.sqrt(1 + weight.sum() / 30)
    if real:
        weight *= np.where((cells["wrong"] == 0) & (cells["best_odds"] > LOOKS_WRONG), DOUBTED_LABEL, 1)
    return cells.assign(weight=weight, table=seed)[rng.random(len(cells)) < chance].astype(np.float32)


def is_probably_a_real_error(cells):
    """Public tables have errors too. A far code, or a rarely broken identity, must not pass for right."""
    rare_break = cells.get("identity_distance", 0) > 0.7
    rare_break &= cells.get("identity_share_further", 1) < 0.7
    return rare_break | ((cells["code"] > 0.9) & (cells["group_distance"] > 1))


def all_examples(seeds):
    real_tables()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        return pd.concat(pool.map(examples, seeds, chunksize=25), ignore_index=True).fillna(0)


def trained(cells):
    names = sorted(set(cells) - {"wrong", "weight", "table"})
    return {
        "network": network.trained(cells, names),
        "trees": trees.as_plain(trees.boosted(cells, names), names),
    }


def write(classifier):
    path = files("farout.methods.auto.classifier") / "trained.json"
    path.write_text(json.dumps(classifier, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write(trained(all_examples(range(TABLES))))
