import numpy as np
import pandas as pd
import pytest

import farout
from benchmarks.accuracy import planted as accuracy
from benchmarks.accuracy import real
from benchmarks.accuracy.mistakes import MISTAKES, Case

BEST_PEER = {"diamonds": 0.80, "taxis": 0.48, "weather": 0.83, "flights": 0.29}


@pytest.fixture(scope="module")
def plant(shared):
    return accuracy.yardstick()


def unspoiled(plant, name):
    table = plant.TABLES[name]
    return accuracy.auto(pd.read_csv(table.path), table)


def test_planted_mistakes_are_found_and_corrected(plant):
    scores, cells = {}, []
    for name, table in plant.TABLES.items():
        dirty, truth = plant.plant(table, 1)
        found = accuracy.auto(dirty, table).astype({"column": str})
        scores[name] = plant.score(found, truth)["f1"]
        cells.append(found.merge(truth, on=["row", "column"], how="outer"))
    assert all(scores[name] > peer for name, peer in BEST_PEER.items()), scores
    assert np.mean(list(scores.values())) >= 0.85
    cells = pd.concat(cells)
    suggested = cells[cells["suggestion"].notna()]
    assert np.isclose(suggested["suggestion"], suggested["true_value"], rtol=0, atol=1e-6).mean() >= 0.9
    assert cells.query("kind == 'decimal_up'")["suggestion"].notna().mean() >= 0.5


def test_the_1048_mph_wind(plant):
    assert unspoiled(plant, "weather").query("level == 'extreme' and column == 'wind_speed'")[
        "value"
    ].tolist() == pytest.approx([1048.36058])


def test_impossible_diamond_widths(plant):
    widths = unspoiled(plant, "diamonds").query("level == 'extreme' and column == 'y'")["value"].tolist()
    assert {58.9, 31.8} <= set(widths)
    assert widths.count(0) == 7


def test_rain_is_no_outlier(shared):
    weather = pd.read_csv(shared / "data" / "business" / "nyc_weather.csv")
    assert len(accuracy.auto(weather, Case(weather, ["precip"], []))) < 0.001 * len(weather)


@pytest.mark.parametrize(
    ("rate", "mistakes", "share"),
    # With mild errors in a twentieth of a column, the inner fence does better: see "Where it fails".
    [(0.001, None, 1), (0.05, None, 1), (0.001, MISTAKES, 1), (0.05, MISTAKES, 0.85)],
)
def test_one_measure_alone_against_the_tukey_rule_on_a_log_scale(plant, rate, mistakes, share):
    case = Case(pd.read_csv(plant.TABLES["diamonds"].path), ["carat"], ["cut"])
    trials = accuracy.trials(case, rate, mistakes)[:1]
    peer = accuracy.f1(accuracy.tukey(1.5, log=True), case, trials)
    assert accuracy.f1(accuracy.auto, case, trials) >= share * peer


def test_six_passengers_and_three_tolls_are_not_extreme(shared):
    taxis = pd.read_csv(shared / "data" / "business" / "nyc_taxis.csv")
    found = accuracy.auto(taxis, Case(taxis, ["passengers", "tolls"], ["payment", "pickup_borough"]))
    assert set(found["column"]) <= {"tolls"}
    assert "extreme" not in set(found["level"])


def test_a_width_is_judged_again_without_the_wrong_depth_beside_it(plant):
    (flag,) = unspoiled(plant, "diamonds").query("column == 'y' and value == 58.9").itertuples()
    assert flag.expected == pytest.approx(8.09, rel=0.05)  # the stone's length


def test_long_flights_are_no_mix_up_of_units(shared):
    flights = pd.read_parquet(shared / "data" / "business" / "nyc_flights.parquet")
    assert "unit" not in set(accuracy.auto(flights, Case(flights, ["air_time"], ["dest"]))["cause"])


def test_fog_is_no_error(shared):
    weather = pd.read_csv(shared / "data" / "business" / "nyc_weather.csv")
    found = accuracy.auto(weather, Case(weather, ["visib"], [])).query("cause != 'natural'")
    assert len(found) < 0.001 * len(weather)


@pytest.mark.slow
def test_real_errors_are_found(shared):
    tables = real.labelled_tables()
    scores = [
        real.scores(farout.clean(rows, **config).flagged, truth)[0] for _, rows, truth, config in tables
    ]
    assert np.mean(scores) >= 0.5
