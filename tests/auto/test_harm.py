"""Far is not wrong: true values are never `extreme`."""

import numpy as np
import pandas as pd
import pytest

import farout
from benchmarks.accuracy import real
from tests.auto.support import flagged, mistakes


@pytest.mark.parametrize("size", [200, 20_000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: 1000 * (1 + rng.pareto(1.05, n)),
        lambda rng, n: rng.lognormal(7, 2, n),
        lambda rng, n: rng.lognormal(5, 1, n) * (1 + rng.pareto(1.3, n)),
    ],
)
def test_size_alone_in_a_long_tail_is_at_most_an_outlier(draw, size):
    values = draw(np.random.default_rng(0), size).round()
    values[0] = 1000 * values.max()
    assert "extreme" not in set(flagged(values)["level"])


@pytest.mark.parametrize(
    ("draw", "losses"),
    [
        (lambda rng: rng.gamma(2, 0.6, 280).round(1), [-1.4, -0.9, -0.4, -1.1]),
        (lambda rng: rng.lognormal(4, 0.8, 500).round(2), [-41.2, -77.9, -18.4, -63.1]),
    ],
)
def test_rare_losses_stay_losses(draw, losses):
    values = draw(np.random.default_rng(0))
    values[:4] = losses
    result = farout.clean(
        pd.DataFrame({"x": values}), columns=["x"], treat={"extreme": ["suggestion", "blank"]}
    )
    assert result.treated["x"][:4].tolist() == losses


def test_a_suggestion_explains_the_digits_that_were_written():
    values = np.random.default_rng(0).normal(8400, 300, 500).round()
    values[:2] = [8_391_881, 8_392_000]
    assert mistakes(values)["suggestion"].tolist() == pytest.approx([np.nan, 8392], nan_ok=True)


def test_real_long_tails_keep_their_totals(shared):
    shares = {name: real.largest_share(rows, config)[1] for name, rows, config in real.true_tables()}
    assert max(shares.values()) < 0.001, shares


def test_a_wrong_width_is_blamed_and_not_the_carat(shared):
    diamonds = pd.read_csv(shared / "data/business/diamonds.csv")
    found = mistakes(diamonds, columns=["carat", "depth", "table", "price", "x", "y", "z"], group_by=["cut"])
    blamed = found[found["row"].isin([2275, 49190])]
    assert "carat" not in set(blamed["column"])
    assert set(blamed.query("column == 'y'")["row"]) == {2275, 49190}
