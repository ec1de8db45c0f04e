"""A stored fit is plain data, under names of its own, and holds all that decides a flag."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from farout.methods.auto import Auto, storage
from farout.methods.auto.classifier import ensemble
from farout.methods.auto.classifier.network import Network
from farout.methods.auto.classifier.trees import Trees
from training import network, trees
from training.frame_data import FrameData


def fitted():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(300), "a": rng.poisson(50, 300), "b": rng.poisson(80, 300)})
    frame["total"] = frame["a"] + frame["b"]
    frame.loc[7, "total"] *= 10
    data = FrameData(frame, ["a", "b", "total"], order_by="t")
    return Auto().fit(data, data.measures), data.batch


def test_a_fit_judges_alike_after_json_and_under_another_classifier(monkeypatch):
    fit, batch = fitted()
    stored = replace(fit, facts=json.loads(json.dumps(fit.facts, allow_nan=False)))
    assert all(array.dtype.kind in "biuf" for array in fit.arrays.values())
    monkeypatch.setattr(ensemble, "trained", None)
    flags = Auto().score(stored, batch).flags
    assert {name: found.position.tolist() for name, found in flags.items()} == {
        "a": [],
        "b": [],
        "total": [7],
    }


def test_the_stored_names_are_those_of_this_fit_version():
    """After a change to them, or to what they mean, raise `Auto.fit_version` and write the file anew."""
    fitted()
    frozen = json.loads(Path(__file__).with_name("stored_names.json").read_text())
    assert {"fit_version": Auto.fit_version, "names": storage.stored_names()} == frozen


def test_the_stored_trees_give_the_odds_of_scikit_learn(monkeypatch):
    monkeypatch.setattr(trees, "TREES", 20)
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.normal(0, 1, (5000, 3)).round(2) / 3, columns=["a_odds", "b", "c"])
    wrong = cells["a_odds"] * (cells["b"] < 0) + cells["c"] ** 2 > rng.logistic(1, 0.5, 5000)
    names = list(cells)
    model = trees.boosted(cells.assign(wrong=wrong, weight=1.0), names)
    stored = Trees.of(json.loads(json.dumps(trees.as_plain(model, names))))
    for given in (cells, cells.drop(columns="c")):
        expected = model.decision_function(given.reindex(columns=names, fill_value=0).to_numpy())
        assert stored.log_odds(dict(given), len(cells)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_gives_a_network_that_the_package_can_use(monkeypatch):
    monkeypatch.setattr(network, "EPOCHS", 8)
    cells = pd.DataFrame(np.random.default_rng(0).normal(0, 1, (8000, 2)), columns=["a", "b"])
    wrong = (cells["a"] > 0.5) & (cells["b"] < 0)
    stored = Network.of(network.trained(cells.assign(wrong=wrong * 1.0, weight=1.0), list(cells)))
    assert np.mean((stored.log_odds(dict(cells), len(cells)) > 0) == wrong) > 0.95
