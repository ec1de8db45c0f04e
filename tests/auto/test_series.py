"""`auto` with `order_by`: spikes, runs and stuck readings are found, and what series really do is not."""

import numpy as np
import pandas as pd
import pytest

import farout
from tests.auto.support import f1, flagged, mistakes, rows

COUNT = 3000
TIME = np.arange(COUNT)


def series(values, every="15min", **more):
    return pd.DataFrame(
        {"t": pd.date_range("2026-01-01", periods=len(values), freq=every), "x": values, **more}
    )


def readings(seed=0):
    """A sensor with a daily cycle and a slow drift, at two decimals."""
    rng = np.random.default_rng(seed)
    drift = np.cumsum(rng.normal(0, 0.03, COUNT))
    return (20 + 4 * np.sin(2 * np.pi * TIME / 96) + drift + rng.normal(0, 0.05, COUNT)).round(2)


def flood(start, height):
    since = np.maximum(TIME - start, 0)
    return height * -np.expm1(-since / 4) * np.exp(-since / 40)


CLEAN = {
    "readings": lambda rng: readings(rng.integers(99)),
    "growth": lambda rng: 100 * np.exp(TIME / 400) * rng.lognormal(0, 0.05, COUNT),
    "running total": lambda rng: np.cumsum(rng.poisson(np.where(TIME % 900 < 300, 0.05, 40))),
    "low weekends": lambda rng: rng.poisson(np.where(TIME % 7 < 2, 150, 900)),
    "closed on Sundays": lambda rng: rng.poisson(400, COUNT) * (TIME % 7 > 0),
    "high first of the month": lambda rng: rng.poisson(
        np.where(pd.date_range("2026-01-01", periods=COUNT).day == 1, 2000, 500)
    ),
    "sunlight": lambda rng: (
        np.maximum(np.sin(TIME / 96 * 2 * np.pi), 0) * rng.normal(800, 20, COUNT)
    ).round(),
    "floods": lambda rng: (readings() + flood(500, 60) + flood(1900, 200)).round(2),
    "price rises": lambda rng: np.select([TIME < 900, TIME < 2500], [4.99, 5.49], 7.99),
    "random walk": lambda rng: np.cumsum(rng.normal(0, 1, COUNT)),
    "saturated": lambda rng: np.minimum(readings() * 4.5, 100).round(1),
}


@pytest.mark.parametrize("name", CLEAN)
def test_clean_series_are_left_alone(name):
    draws = (CLEAN[name](np.random.default_rng(seed)) for seed in range(2))
    found = pd.concat(flagged(series(values, "D"), order_by="t") for values in draws)
    assert len(found) <= 0.001 * 2 * COUNT
    assert "extreme" not in set(found["level"])


def test_gaps_and_uneven_spacing_do_not_alarm():
    frame = series(readings() + TIME / 50)
    kept = (np.random.default_rng(0).random(COUNT) < 0.6) & (TIME % 500 > 150)
    assert len(flagged(frame[kept], order_by="t")) <= 2


def test_spikes_inside_the_usual_range_are_found_in_any_row_order():
    values, wrong = readings(), np.arange(100, COUNT, 290)
    values[wrong] = (values[wrong] + 3 * np.sign(20 - values[wrong])).round(2)
    frame = series(values).sample(frac=1, random_state=0)
    found = mistakes(frame, order_by="t")
    assert f1(frame.index[found["row"] - 1], wrong) > 0.8
    assert found["evidence"].str.contains("neighbours in time").all()
    assert not rows(frame[["x"]])


def test_a_spike_on_a_low_weekday_cycle_is_found():
    values = CLEAN["low weekends"](np.random.default_rng(0))
    values[[702, 1404]] *= 3
    assert rows(series(values), order_by="t") == {702, 1404}


def test_a_stuck_reading_is_one_finding():
    values = readings()
    values[1000:1200] = values[999]
    found = mistakes(series(values), order_by="t")
    assert found["row"].tolist() == list(range(1001, 1201))
    assert set(zip(found["cause"], found["level"], found["finding"], strict=True)) == {
        ("stuck", "extreme", 1001)
    }
    assert set(found["evidence"]) == {
        f"stuck at {values[999]:g} for 200 values, from 11 Jan 2026 10:00 to 13 Jan 2026 11:45"
    }


@pytest.mark.parametrize("length", [2, 12, 400])
@pytest.mark.parametrize("spoil", [lambda x: x * 100, lambda x: x + 30, lambda x: x / 20])
def test_a_stretch_at_another_level_is_one_finding(length, spoil):
    values = readings()
    values[700 : 700 + length] = spoil(values[700 : 700 + length]).round(2)
    found = mistakes(series(values), order_by="t")
    assert f1(found["row"] - 1, range(700, 700 + length)) > 0.95
    assert found["finding"].nunique() == 1


def test_a_failing_sensor_is_one_finding():
    values, rng = readings(), np.random.default_rng(0)
    values[800:1000] *= np.where(rng.random(200) < 0.5, rng.uniform(30, 90, 200), 1)
    found = mistakes(series(values.round(2)), order_by="t")
    assert f1(found["row"] - 1, range(800, 1000)) > 0.95
    assert found["finding"].nunique() == 1


def test_the_newest_value_says_that_it_lacks_a_neighbour():
    values = readings()
    values[-1] *= 100
    (evidence,) = mistakes(series(values), order_by="t")["evidence"]
    assert evidence.endswith("it has no later value yet")


def test_a_bearing_of_357_lies_next_to_3():
    rng = np.random.default_rng(0)
    values = (rng.normal(0, 8, COUNT) % 360).round()
    values[50] = 180
    assert rows(values) == rows(series(values), order_by="t") == {50}


def test_short_series_and_rows_without_a_time_are_judged_by_their_group():
    frame = series(readings()[:400], g=np.arange(400) // 4)
    frame.loc[[9, 30], "x"] *= 100
    frame.loc[30, "t"] = pd.NaT
    assert rows(frame, order_by="t", group_by=["g"]) == {9, 30}


def test_the_result_does_not_depend_on_pieces(request):
    values = readings()[:600]
    values[[40, 333]] += 5
    values[100:140], values[450:470] = values[99], values[450:470] * 10
    frame = series(values.round(2), g=np.arange(600) // 200)
    whole = flagged(frame, order_by="t", group_by=["g"], threads=1)
    request.getfixturevalue("small_pieces")
    assert len(whole) > 50
    pd.testing.assert_frame_equal(whole, flagged(frame, order_by="t", group_by=["g"], threads=2))


def test_a_baseline_judges_new_rows_by_their_own_neighbours():
    values = readings()
    values[[300, 2700]] += 6
    frame = series(values.round(2))
    baseline = {"to": "2026-01-15"}
    assert set(farout.clean(frame, columns=["x"], order_by="t", baseline=baseline).flagged["row"]) == {
        301,
        2701,
    }


SMOOTH = {
    "meter": lambda rng: 500_000.0 + np.cumsum(rng.poisson(300 + 100 * np.sin(TIME / 200))),
    "population": lambda rng: (1e6 * np.exp(np.cumsum(3e-4 + np.cumsum(rng.normal(0, 3e-6, COUNT))))).round(),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_small_breaks_of_a_smooth_trend_are_found(name):
    values = SMOOTH[name](np.random.default_rng(0))
    assert len(flagged(series(values, "D"), order_by="t")) <= 0.001 * COUNT
    values[[300, 900, 1500, 2700]] += [4000, -3000, 5000, -6000]
    values[2000:2005] -= 9000
    assert f1(rows(series(values, "D"), order_by="t"), [300, 900, 1500, 2700, *range(2000, 2005)]) > 0.85


def test_a_running_total_that_restarts_or_is_revised_for_good_is_left_alone():
    added = np.random.default_rng(0).poisson(50, COUNT)
    added[1234] = -900
    frame = series(pd.Series(added).groupby(TIME // 730).cumsum(), "D")
    assert len(rows(frame, order_by="t")) <= 0.002 * COUNT


def test_a_price_that_goes_to_and_fro_between_pounds_and_pence():
    prices = (5 * np.exp(TIME / 700 + np.cumsum(np.random.default_rng(0).normal(0, 0.01, COUNT)))).round(2)
    in_pence = (TIME % 300 > 100) & (TIME % 300 < 160)
    frame = series(np.where(in_pence, prices * 100, prices).round(2), "D")
    assert f1(rows(frame, order_by="t"), np.flatnonzero(in_pence)) > 0.95
