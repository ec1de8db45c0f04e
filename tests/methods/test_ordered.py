"""The methods that read a series in time order."""

import numpy as np
import pytest

from tests.methods import oracles
from tests.methods.helpers import clean, not_assessed, rows

NOISE = np.random.default_rng(0).normal(size=300)


@pytest.mark.parametrize("half", [1, 4, 10])
def test_hampel_is_a_rolling_median_within_each_series(half):
    random = np.random.default_rng(half)
    group = random.permutation(np.repeat(np.arange(28), [*range(3, 30), 400]))
    x, t = random.standard_t(2, len(group)) + 50 * group, random.integers(0, 200, len(group))
    right = []
    for number in range(28):
        own = np.flatnonzero(group == number)
        own = own[np.argsort(t[own], kind="stable")]  # equal times keep their order in the source
        right += (own[oracles.hampel(x[own], half)] + 1).tolist()
    method = {"name": "hampel", "half_window": half}
    assert rows(clean(x, method, others={"g": group, "t": t}, group_by="g", min_group_size=1)) == sorted(
        right
    )


def test_hampel_follows_a_trend_to_both_ends():
    x = np.arange(300.0) ** 1.5
    assert rows(clean(x, "hampel")) == []
    x[[0, 150, 299]] = 900, 5000, 900
    assert rows(clean(x, "hampel")) == [1, 151, 300]
    assert rows(clean(x, "iqr")) == []


@pytest.mark.parametrize("method", ["hampel", "flatline"])
def test_a_row_with_no_time_is_not_assessed(method):
    result = clean([*NOISE, 500, None], method, others={"t": [*range(300), None, None]})
    assert 301 not in rows(result)
    assert not_assessed(result) == {"the row has no `order_by` value": 1}


def test_flatline_flags_a_run_but_for_its_first_reading():
    x = NOISE.copy()
    x[50:53], x[100:107], x[200:230] = x[50], x[100], x[200]
    result = clean(x, "flatline")
    assert rows(result) == [*range(102, 108), *range(202, 231)]
    assert result.flags == {"outlier": 6, "extreme": 29}


def test_flatline_allows_a_coarse_sensor_longer_runs():
    x = np.cumsum(NOISE / 8).round()
    x[100:120] = 9
    assert rows(clean(x, "flatline")) == []


def test_flatline_allows_a_value_that_often_repeats():
    x = np.random.default_rng(1).normal(size=(30, 48))
    x[:, :12] = 0  # every night
    x[7, 20:32] = 0.5
    assert rows(clean(x.ravel(), "flatline")) == [*range(7 * 48 + 22, 7 * 48 + 33)]


def test_a_run_does_not_cross_from_one_series_into_the_next():
    x = NOISE.copy()
    x[146:154] = 3
    assert rows(clean(x, "flatline"))
    assert rows(clean(x, "flatline", others={"g": np.arange(300) // 150}, group_by="g")) == []
