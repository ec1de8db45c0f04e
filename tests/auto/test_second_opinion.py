import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import farout
from farout.methods.auto import networks
from farout.methods.auto.company import Company
from farout.methods.auto.density import BINS, bin_of
from farout.methods.batch import Batch
from tests.auto.test_auto import mistakes
from training import train as training


def rows(values):
    return set(mistakes(values)["row"] - 1)


@pytest.mark.parametrize(
    ("centre", "spread", "places", "spoil"),
    [
        (57, 2, 0, lambda values: values / 100),
        (61, 6, 0, lambda values: values / 10),
        (120, 20, 0, lambda values: values / 100),
        (170, 8, 2, lambda values: 0 * values + 321.5),
    ],
    ids=["all become 1", "all lose a digit", "all lose two digits", "stuck"],
)
def test_one_fault_in_many_cells_is_no_second_population(centre, spread, places, spoil):
    values = np.random.default_rng(0).normal(centre, spread, 4000).round(places)
    values[:100] = spoil(values[:100]).round(places)
    assert rows(values) == set(range(100))


@pytest.mark.parametrize(("price", "count"), [(29.95, 100), (26.5, 40), (34.95, 200)])
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_list_price_is_told_from_the_mistakes_around_it(seed, price, count):
    rng = np.random.default_rng(seed)
    prices = rng.choice([9.75, 10.5, 12, 12.75, 15.25, 16, 16.75, 18.5, 20.25, 20.75], 20_000)
    prices[:600] *= rng.choice([-1, 1], 600) * np.exp(rng.uniform(1.2, 4, 600))
    prices[600 : 600 + count] = price
    assert rows(prices.round(2)) == set(range(600))


@pytest.mark.parametrize("absent", [["by_factor", "by_offset"], ["by_factor", "by_offset", "company"]])
def test_a_fit_that_was_stored_without_echoes_or_company_still_judges(absent):
    values = np.random.default_rng(0).normal(100, 5, 500).round(1)
    (fitted,) = farout.clean(pd.DataFrame({"x": values}), columns=["x"])._compared.cleaned.detectors
    for name in absent:
        del fitted.fit.facts["columns"][0][name]
    batch = Batch(pa.table({"x": [101.5, 1015.0, 93.2]}), np.arange(1, 4), np.zeros(3, np.intp))
    flags = fitted.detector.method.score(fitted.fit, batch).flags["x"]
    assert (flags.position.tolist(), flags.suggestion.tolist()) == ([1], [101.5])


@pytest.mark.parametrize("side", [1, -1])
def test_company_is_counted_as_by_hand(side):
    z = side * np.concatenate([np.random.default_rng(0).normal(0, 1, 999), [9, 9, 9.1, 40]])
    bins, nothing = side * bin_of(z), np.empty(0)
    company = Company(np.bincount(bin_of(z), minlength=BINS).astype(float), nothing, nothing, 0, 0, 0)
    model, asked, own = np.zeros(1, int), z[-4:-3], bins[-4]
    cues = company.around(model, asked)[:, 0]
    edges = own + np.array([-20, -8, -3, -1, 2, 4, 9, 21, BINS])
    assert np.expm1(cues[:8]) == pytest.approx(np.histogram(bins, edges - 0.5)[0])
    assert np.expm1(cues[-1]) == pytest.approx(np.diff(np.unique(bins[bins <= own])).max() - 1)
    assert company.neighbours(model, asked) == [3]


def test_the_odds_of_a_cell_do_not_depend_on_its_batch():
    count = len(json.loads(networks.WEIGHTS.read_bytes())[0][0][0]) - 1
    signals = np.random.default_rng(0).uniform(-12, 12, (count, 300))
    one_by_one = [networks.log_odds(signals[:, [cell]])[0] for cell in range(300)]
    assert networks.log_odds(signals).tolist() == one_by_one


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_gives_weights_that_the_package_can_use(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    cues = rng.normal(5, 2, (20_000, 3))
    wrong = (cues[:, 0] > 6) & (cues[:, 1] < 5)
    examples = training.Examples(cues, wrong, np.ones(len(cues)))
    training.write([training.train(examples, seed) for seed in range(2)], tmp_path / "weights")
    monkeypatch.setattr(networks, "WEIGHTS", tmp_path / "weights")
    monkeypatch.setattr(networks, "_networks", networks._networks.__wrapped__)
    assert np.mean((networks.log_odds(cues.T) > 0) == wrong) > 0.97


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: np.where(rng.random(n) < 0.04, 70, (3 + rng.gamma(3, 3, n)).round(2)),
        lambda rng, n: np.where(rng.random(n) < 0.04, 500, rng.lognormal(3.5, 0.5, n).round(2)),
        lambda rng, n: np.where(rng.random(n) < 0.025, 0.99, rng.choice([6.99, 7.99, 8.99], n)),
        lambda rng, n: rng.choice(
            [1, 2, 3, 4, 6, 12, 24, 48], n, p=[0.4, 0.2, 0.1, 0.08, 0.1, 0.08, 0.03, 0.01]
        ),
    ],
    ids=["flat fare", "cap", "cheap shipping", "packs"],
)
def test_a_price_or_a_pack_of_its_own_is_no_fault(draw):
    assert rows(draw(np.random.default_rng(0), 5000)) == set()


@pytest.mark.parametrize("spoil", [lambda values: values * 1000, lambda values: 0 * values - 5000])
def test_a_few_gross_mistakes_do_not_vouch_for_each_other(spoil):
    values = np.random.default_rng(0).lognormal(3, 0.4, 150).round(2)
    values[:7] = spoil(values[:7])
    found = mistakes(values)
    assert found[["row", "level"]].to_numpy().tolist() == [[row, "extreme"] for row in range(1, 8)]


@pytest.mark.parametrize("count", [25, 150])
def test_a_far_value_that_repeats_more_than_any_other_gets_no_suggestion(count):
    values = np.random.default_rng(0).lognormal(3, 1, 5000).round(2)
    values[:count] = 8888
    found = mistakes(values).query("value == 8888")
    assert found["cause"].tolist() == ["placeholder"] * count
    assert found["suggestion"].isna().all()


@pytest.mark.parametrize(
    ("draw", "size", "count"),
    [
        (lambda rng, n: rng.normal(42, 10, n).clip(18).round(), 20_000, 30),
        (lambda rng, n: rng.poisson(20, n), 3000, 60),
        (lambda rng, n: rng.poisson(40, n), 3000, 100),
    ],
    ids=["ages", "counts", "larger counts"],
)
def test_zeros_that_a_column_cannot_have_are_not_cleared(draw, size, count):
    values = draw(np.random.default_rng(0), size).astype(float)
    values[:count] = 0
    assert rows(values) >= set(range(count))


def test_a_value_from_another_row_that_breaks_a_relation_is_not_cleared():
    rng = np.random.default_rng(0)
    weight = rng.lognormal(3, 0.6, 3000)
    table = pd.DataFrame({"weight": weight, "cost": weight * 4 * rng.lognormal(0, 0.03, 3000)}).round(2)
    true = table["cost"].to_numpy(copy=True)
    table.loc[:29, "cost"] = true[-30:]
    far = np.flatnonzero(np.abs(np.log(table["cost"] / true)) > 0.2)
    flagged = farout.clean(table, columns=["weight", "cost"]).flagged.query("cause != 'natural'")
    assert len(far) > 15
    assert set(flagged["row"] - 1) >= set(far)
