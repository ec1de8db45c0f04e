"""A stored fit is plain data, under names of its own, and holds all that decides a flag."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from farout.methods.auto import Auto, classifier, storage
from training import train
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
    monkeypatch.setattr(classifier, "trained", None)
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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_gives_a_classifier_that_the_package_can_use(monkeypatch):
    monkeypatch.setattr(train, "EPOCHS", 8)
    cells = pd.DataFrame(np.random.default_rng(0).normal(0, 1, (8000, 2)), columns=["a", "b"])
    wrong = (cells["a"] > 0.5) & (cells["b"] < 0)
    network = classifier.Classifier.of(train.trained(cells.assign(wrong=wrong * 1.0, weight=1.0)))
    assert np.mean((network.probability(dict(cells), len(cells)) > 0.5) == wrong) > 0.95
