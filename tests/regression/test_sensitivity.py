import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import farout


def sales(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"os": rng.integers(0, 2, rows), "x": rng.normal(20, 3, rows)})
    frame["y"] = np.round(frame.x * (2 + frame.os) * rng.lognormal(0, 0.3, rows), 2)
    frame.loc[rng.choice(rows, 3, replace=False), "y"] *= rows
    return frame


def run(frame, folder, **keys):
    keys = {"columns": ["x", "y"], "group_by": "os", "method": "iqr", "models": ["y ~ x"]} | keys
    result = farout.clean(frame, output=folder, **keys)
    return result, json.loads((result.path / "sensitivity.json").read_text())


def scenario(found, fences):
    return next(each for each in found["scenarios"] if each["fences"] == fences)


@pytest.mark.parametrize(
    ("fences", "multiple", "treatment"),
    [("stricter", 1, "cap"), ("stricter", 1, "drop"), ("configured", 1.5, "median"), ("looser", 3, "cap")],
)
def test_a_scenario_is_what_a_run_with_those_settings_gives(tmp_path, fences, multiple, treatment):
    frame = sales(600)
    _, found = run(frame, tmp_path, columns=["y"])
    method = {"name": "iqr", "outlier": multiple}
    real, _ = run(frame, tmp_path, columns=["y"], method=method, treat=treatment)
    own = scenario(found["columns"][0], fences)
    assert (found["sampled"], own["flags"]) == (False, len(real.flagged))
    assert own["treatments"][treatment] == approx(
        {"total": real.treated.y.sum(), "mean": real.treated.y.mean()}
    )
    slope = np.polyfit(real.treated.x, real.treated.y, 1)[0]
    assert scenario(found["models"][0], fences)["treatments"][treatment] == approx([slope])


def test_the_log_scale_is_for_positive_columns(tmp_path):
    frame = sales(601).assign(x=lambda frame: frame.x - 20)
    _, found = run(frame, tmp_path, group_by=[], method="auto")
    logs = np.log(frame.y)
    q1, q3 = np.quantile(logs, [0.25, 0.75])
    inside = logs.between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))
    assert [each["fences"] for each in found["columns"][0]["scenarios"]] == [
        "stricter",
        "configured",
        "looser",
    ]
    own = scenario(found["columns"][1], "log")
    assert (own["flags"], own["treatments"]["drop"]["total"]) == (
        (~inside).sum(),
        approx(frame.y[inside].sum()),
    )


def test_a_sample_says_so_and_still_sees_rare_huge_slips(tmp_path, monkeypatch):
    frame = sales(60_000)
    frame.loc[[5, 7], "os"] = 2  # a group too small to assess, so that its slip has no flag
    frame.loc[5, "y"] = 3e6
    _, exact = run(frame, tmp_path)
    monkeypatch.setattr("farout.analysis.sensitivity.analysis.SAMPLE_ROWS", 1500)
    _, found = run(frame, tmp_path)
    assert found["sampled"]
    assert found["rows"] < 3100
    assert "of 60,000 rows" in found["note"]
    assert found["columns"][1]["total"] == approx(frame.y.sum())
    for right, own in zip(*(each["columns"][1]["scenarios"] for each in (exact, found)), strict=True):
        assert own["flags"] == approx(right["flags"], rel=0.3)
        for treatment, figures in right["treatments"].items():
            assert own["treatments"][treatment] == approx(figures, rel=0.02)
    for right, own in zip(*(each["models"][0]["scenarios"] for each in (exact, found)), strict=True):
        assert own["treatments"]["cap"] == approx(right["treatments"]["cap"], rel=0.1)
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 5000)
    _, cut = run(frame, tmp_path)
    assert cut["rows"] == found["rows"]
    assert (
        scenario(cut["columns"][1], "stricter")["flags"] == scenario(found["columns"][1], "stricter")["flags"]
    )


def test_the_summary_tells_whether_the_choices_matter(tmp_path):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(20, 3, 200), rng.normal(31, 0.3, 10))
    frame = pd.DataFrame({"os": 0, "x": x, "y": 2 * x + rng.normal(size=210)})
    assert "hardly depends" in run(frame[:200], tmp_path)[1]["models"][0]["summary"]
    frame.loc[200:, "y"] = 30  # between the inner and the outer fences
    summary = run(frame, tmp_path)[1]["models"][0]["summary"]
    assert summary.startswith("The answer depends on the choice of fences and treatment: the slope of x runs")


def test_many_huge_values_in_one_column_do_not_crowd_out_another(tmp_path, monkeypatch):
    monkeypatch.setattr("farout.analysis.sensitivity.analysis.SAMPLE_ROWS", 2000)
    frame = sales(30_000)
    frame.loc[::10, "x"] = 1e15
    real, found = run(frame, tmp_path, treat="cap")
    capped = scenario(found["columns"][1], "configured")["treatments"]["cap"]
    assert capped["total"] == approx(real.treated.y.sum(), rel=0.01)
