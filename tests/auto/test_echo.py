import numpy as np
import pytest

from farout.methods.auto.echo import Echo
from tests.auto.test_auto import mistakes
from tests.auto.test_second_opinion import rows

NONE_KNOWN = np.empty(0)


def chances(places):
    return Echo.of(places, NONE_KNOWN).cues(places)[0]


@pytest.mark.parametrize("shift", [4, -4, 6])
def test_the_chance_of_an_echo_is_that_of_the_true_mixture(shift):
    places = np.random.default_rng(0).normal(0, 1, 20_000)
    places[:1000] += shift
    moved, stayed = 0.05 * np.exp(-((places - shift) ** 2) / 2), 0.95 * np.exp(-(places**2) / 2)
    far = places * np.sign(shift) > 2
    assert np.abs(chances(places) - moved / (moved + stayed))[far].mean() < 0.15


@pytest.mark.parametrize("family", ["normal", "laplace", "logistic", "gumbel", "exponential"])
def test_a_smooth_tail_is_no_echo(family):
    draws = [getattr(np.random.default_rng(seed), family)(size=2000) for seed in range(20)]
    assert np.mean([chances(places) > 0.5 for places in draws]) < 0.001


@pytest.mark.parametrize("places", [np.ones(500), np.arange(10.0), np.full(500, np.nan)])
def test_too_little_variety_has_no_echo(places):
    assert not chances(places).any()


@pytest.mark.parametrize(
    ("draw", "spoil"),
    [
        (lambda rng, n: rng.integers(18, 90, n), lambda values: values * 24),
        (lambda rng, n: rng.normal(180, 20, n).round(1), lambda values: values / 2.20462),
        (lambda rng, n: rng.uniform(20, 60, n).round(1), lambda values: values + 80),
        (lambda rng, n: rng.lognormal(4, 0.8, n).round(2), lambda values: values / 100),
        (lambda rng, n: rng.gamma(3, 100, n).round(2), lambda values: values / 100),
    ],
    ids=["hours for days", "kilograms for pounds", "offset", "dollars for cents", "into a long lower tail"],
)
def test_one_fault_in_a_twentieth_of_a_column_is_found(draw, spoil):
    values = draw(np.random.default_rng(0), 4000).astype(float)
    values[:200] = spoil(values[:200]).round(2)
    found, planted = rows(values), set(range(200))
    assert 2 * len(found & planted) / (len(found) + len(planted)) > 0.9


@pytest.mark.parametrize("share", [0.1, 0.25])
@pytest.mark.parametrize("move", [lambda values: values * 4, lambda values: values + 80])
def test_a_large_copy_is_a_population(share, move):
    rng = np.random.default_rng(0)
    values = rng.normal(50, 5, 4000)
    assert len(rows(np.where(rng.random(4000) < share, move(values), values).round(1))) < 4


@pytest.mark.parametrize("seed", range(3))
def test_a_premium_tier_that_could_be_an_echo_is_never_corrected(seed):
    rng = np.random.default_rng(seed)
    found = mistakes((rng.lognormal(4.6, 0.2, 20_000) * np.where(rng.random(20_000) < 0.04, 3, 1)).round(2))
    assert (found["level"] == "extreme").sum() < 5
    assert found["suggestion"].isna().all()


def test_hours_for_days_in_many_cells_are_likely_mistakes():
    values = np.random.default_rng(0).integers(18, 90, 4000).astype(float)
    values[:200] *= 24
    assert (mistakes(values)["level"] == "extreme").sum() > 180


@pytest.mark.parametrize(("spread", "narrower"), [(0.4, True), (2.4, False)])
def test_a_population_of_another_width_is_told_from_a_copy(spread, narrower):
    places = np.random.default_rng(0).normal(0, 1, 5000)
    copy = np.concatenate([places[:200] + 12, places[200:]])
    own = np.concatenate([places[:200] * spread + 12, places[200:]])
    rival = 6 if narrower else 7
    assert Echo.of(copy, NONE_KNOWN).cues(np.array([12.0]))[rival] < 0
    assert Echo.of(own, NONE_KNOWN).cues(np.array([12.0]))[rival] > 0
