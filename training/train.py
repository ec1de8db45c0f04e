"""Train `auto`'s second opinion, and write its weights into the package.

python -m training.train

Run it after any change to `auto` that moves its odds or its cues. It uses no held-out table.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import farout
from farout.methods.auto import networks, second_opinion, storage
from farout.methods.auto.blame import judge
from farout.methods.auto.cues import cues
from farout.methods.auto.model import Rows
from training import corpus as survey
from training import examples as lessons

LESSONS = 42_000
GENERATED_SHARE = 0.3
NICHE_EVERY, NICHE_WEIGHT = 25, 0.06
"""One lesson in this many has a small real population. It counts less, as its many cells are all alike."""
NETWORKS = 4
"""One alone is erratic about crowds of doubted cells, of which the real tables have few."""
LAYERS, PENALTY, EPOCHS = (32, 16), 0.008, 16
MOST_DOUBTED, MOST_PLAIN, PLAIN_ODDS = 80, 15, 0.05
"""A lesson yields about this many cells at most: doubted ones, and right ones with lower odds than these."""
CLEAN_WEIGHT = 5
"""A false alarm on a table that is known to be clean counts this many times."""


class Examples(NamedTuple):
    cues: np.ndarray
    wrong: np.ndarray
    weight: np.ndarray


@cache
def real_tables():
    """The tables, and the chance of each. Wide ones come up more often, but not in proportion."""
    cases = [case for _, case in survey.tables(held_out=False)]
    weights = np.sqrt(np.minimum([len(case.columns) for case in cases], 12))
    return cases, weights / weights.sum()


def first_opinion(dirty, case):
    """Per column that gets a second opinion: its number, and the rows and cues of the cells that do."""
    key = case.group_by[0] if case.group_by else None
    group = pd.factorize(dirty[key], sort=True)[0] if key else np.zeros(len(dirty), np.intp)
    (fitted,) = farout.clean(
        dirty, columns=case.columns, group_by=case.group_by, threads=1
    )._compared.cleaned.detectors
    columns = storage.unpack(fitted.fit.facts["columns"], fitted.fit.arrays["numbers"])
    columns = [second_opinion.searched(column) for column in columns]
    rows = Rows.of([dirty[name].to_numpy() for name in case.columns], group, columns)
    for j, (column, findings) in enumerate(zip(columns, judge(columns, rows).findings, strict=True)):
        asked = findings.take(second_opinion.asked(j, column, rows, findings))
        if len(asked.at):
            yield j, asked, cues(j, column, column.company, rows, asked)


@np.errstate(all="ignore")
def lesson(seed):
    rng, (cases, chances) = np.random.default_rng(seed), real_tables()
    niche = seed % NICHE_EVERY == 0
    generated = rng.random() < GENERATED_SHARE or niche
    case = (
        lessons.generated(rng, niche)
        if generated
        else lessons.any_part(cases[rng.choice(len(cases), p=chances)], rng)
    )
    dirty, planted = lessons.spoiled(case, rng, clean=rng.random() < (0.5 if generated else 0.05))
    parts = [(own.T, planted[cells.at, j], cells.odds) for j, cells, own in first_opinion(dirty, case)]
    if not parts:
        return None
    signals, wrong, odds = map(np.concatenate, zip(*parts, strict=True))
    plain = (odds < PLAIN_ODDS) & ~wrong
    chance = np.minimum(1, np.where(plain, MOST_PLAIN / plain.sum(), MOST_DOUBTED / (~plain).sum()))
    kept = rng.random(len(chance)) < chance
    # A cell moves a table's F1 in inverse proportion to the count of its mistakes and flags.
    weight = (CLEAN_WEIGHT if generated and not planted.any() else 1) / (planted.sum() + (odds > 1).sum() + 6)
    weight *= NICHE_WEIGHT if niche else 1
    return Examples(signals[kept].astype(np.float32), wrong[kept], weight / chance[kept])


def start_worker():
    threadpool_limits(1)
    # The present weights may not fit the cues, and must not shape the lessons.
    networks.log_odds = lambda signals: signals[0]


def train(examples, seed):
    """Each layer's weights and bias, averaged over the second half of the descent to take out its noise."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    signals, weight = scaler.fit_transform(examples.cues), examples.weight / examples.weight.mean()
    network = MLPClassifier(LAYERS, alpha=PENALTY, batch_size=512, learning_rate_init=2e-3, random_state=seed)
    rng, steps = np.random.default_rng(seed), []
    for _ in range(EPOCHS):
        for part in np.array_split(rng.permutation(len(weight)), 5):
            network.partial_fit(signals[part], examples.wrong[part], weight[part], classes=[False, True])
            steps.append(
                [np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)]
            )
    layers = [np.mean(own, axis=0, dtype=float) for own in zip(*steps[len(steps) // 2 :], strict=True)]
    layers[0][:-1] /= scaler.scale_[:, None]
    layers[0][-1] -= scaler.mean_ @ layers[0][:-1]
    return layers


def write(trained, path=networks.WEIGHTS):
    """By network, layer and unit: its weights and then its bias, one unit to a line."""
    whole = [[np.rint(layer.T * networks.ONE).astype(int).tolist() for layer in own] for own in trained]
    path.write_text(json.dumps(whole, separators=(",", ":")).replace("],", "],\n") + "\n")


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=start_worker) as pool:
        found = filter(None, pool.map(lesson, range(LESSONS), chunksize=50))
        examples = Examples(*map(np.concatenate, zip(*found, strict=True)))
    write([train(examples, seed) for seed in range(NETWORKS)])
