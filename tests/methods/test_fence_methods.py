"""Each method with one pair of fences per group, against its definition."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from farout.errors import InputError
from farout.methods.fences.esd import Esd
from farout.methods.fences.esd_steps import Remainder
from farout.methods.fences.gap import Gap
from farout.methods.fences.medcouple import medcouple
from farout.stats.slices import Slices
from tests.methods import oracles
from tests.methods.helpers import clean, fences, levels, not_assessed, rows, values


def sliced(groups):
    sizes = [len(group) for group in groups]
    return Slices.of(np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes), len(groups))


def outliers(method, groups):
    found = method.pooled(sliced(groups))
    return [
        sorted(x[(x < low) | (x > high)])
        for x, low, high in zip(groups, found.lower, found.upper, strict=True)
    ]


def test_medcouple_is_the_median_of_all_pairs():
    random = np.random.default_rng(0)
    kinds = [
        random.standard_cauchy,
        lambda n: random.lognormal(0, 8, n),
        lambda n: random.poisson(3, n) * 1.0,
        lambda n: random.integers(-2, 3, n) * (random.random(n) < 0.4) * 1.0,
        lambda n: np.arange(n) * 0.1,
    ]
    groups = [kind(n) for kind in kinds for n in [*range(1, 30), 100, 401]]
    assert medcouple(sliced(groups)) == pytest.approx([oracles.medcouple(x) for x in groups], abs=1e-10)


def test_medcouple_of_a_group_does_not_depend_on_the_others():
    groups = list(np.random.default_rng(1).lognormal(size=(5000, 7)))
    assert medcouple(sliced(groups))[-50:].tolist() == medcouple(sliced(groups[-50:])).tolist()


@pytest.mark.parametrize("tails", ["both", "upper", "lower"])
def test_esd_removes_one_value_at_a_time(tails):
    random = np.random.default_rng(2)
    groups = [random.standard_t(2, n) for n in (5, 9, 20, 33, 60, 61, 150, 4000)]
    groups.append(random.standard_t(2, 3000).round(1))
    right = [oracles.esd(x, np.clip(len(x) // 5, 1, max(10, len(x) // 20)), tails=tails) for x in groups]
    assert outliers(Esd(tails=tails), groups) == [sorted(found) for found in right]
    assert right[-1]


@pytest.mark.parametrize("seed", range(4))
def test_esd_steps_through_long_runs_of_equal_values_in_order(seed):
    x = np.sort(np.random.default_rng(seed).standard_t(5, 20_000).round())
    slices, steps = sliced([x]), np.array([2000])
    ((_, lowest, highest),) = slices.tails(steps)
    lows = [0]
    for step in range(2000):
        left = x[lows[-1] : len(x) - step + lows[-1]]
        lows.append(lows[-1] + int(left.mean() - left[0] > left[-1] - left.mean()))
    assert Remainder.of(slices, steps, lowest, highest).path("both")[0].tolist() == lows


def test_esd_flags_one_normal_group_in_twenty():
    groups = list(np.random.default_rng(3).normal(size=(4000, 50)))
    assert np.mean([bool(found) for found in outliers(Esd(), groups)]) == pytest.approx(0.05, abs=0.012)


def test_esd_gives_equal_values_one_verdict():
    x = [*np.random.default_rng(4).normal(size=200), 99, 99, 99]
    assert values(clean(x, {"name": "esd", "max_outliers": 2})) == [99] * 3


@pytest.mark.parametrize("keep", [0.6, 0.9])
def test_gap_cuts_the_widest_gaps_first(keep):
    random = np.random.default_rng(5)
    groups = [random.standard_t(2, n) for n in range(10, 90)]
    right = [sorted(set(x) - set(oracles.gap_budget(x, keep))) for x in groups]
    assert outliers(Gap(keep=keep, stop="budget"), groups) == right


@pytest.mark.parametrize("n", [20, 25, 40, 100, 10_000])
def test_gap_leaves_normal_data_alone(n):
    groups = list(np.random.default_rng(n).normal(size=(200_000 // n, n)))
    assert sum(map(len, outliers(Gap(), groups))) < 200


def test_gap_removes_a_distant_cluster_whole_or_not_at_all():
    random = np.random.default_rng(6)
    x = np.concatenate([random.normal(size=960), random.normal(50, 1, 40)])
    assert rows(clean(x, "gap")) == [*range(961, 1001)]
    assert rows(clean(x, {"name": "gap", "keep": 0.97})) == []


def test_gap_needs_room_for_one_value_to_go():
    assert not_assessed(clean([*range(18), 900], "gap")) == {
        "too few values for one to go while 0.95 of them remain": 19
    }


def test_gap_sees_no_gap_in_the_steps_of_a_count():
    assert rows(clean(np.random.default_rng(7).poisson(0.3, 2000), "gap")) == []


def test_percentiles_are_of_type_7():
    x = np.random.default_rng(8).lognormal(size=2000)
    result = clean(x, {"name": "percentile", "outlier": 5, "extreme": 1})
    found = [fences(result)[name] for name in ("extreme_lower", "lower", "upper", "extreme_upper")]
    assert found == pytest.approx(np.percentile(x, [1, 5, 95, 99]))
    assert result.flags == {"outlier": 160, "extreme": 40}


def test_lognormal_is_the_z_score_of_the_logarithm():
    x = np.random.default_rng(9).lognormal(size=3000)
    z, result = abs(stats.zscore(np.log(x), ddof=1)), clean(x, "lognormal")
    assert result.flagged.score.tolist() == pytest.approx(z[z > 3])
    assert result.flagged.expected[0] == pytest.approx(stats.gmean(x))


def test_yeo_johnson_makes_the_bulk_symmetric_whatever_the_tail():
    x = np.random.default_rng(10).gamma(6, size=5000)
    method = {"name": "iqr", "transform": "yeo_johnson"}
    found, spoilt = (fences(clean(each, method)) for each in (x, np.where(x > np.quantile(x, 0.95), 1e6, x)))
    bent = stats.yeojohnson((x - found["shift"]) / found["scale"], found["power"])
    assert abs(stats.skew(bent)) < stats.skew(x) / 4
    assert stats.yeojohnson(
        (found["upper"] - found["shift"]) / found["scale"], found["power"]
    ) == pytest.approx(np.quantile(bent, [0.25, 0.75]) @ [-1.5, 2.5])
    assert spoilt["power"] == found["power"]


def test_a_small_group_takes_its_parents_fences_and_keeps_its_count():
    x, keys = (
        [*range(20), 500, *range(1000, 1020)],
        {"g": [0] * 21 + [1] * 20, "h": [0] * 20 + [1] + [0] * 20},
    )
    result = clean(x, others=keys, group_by=["g", "h"], small_groups="parent")
    assert result.fences[["n", "upper", "median", "levels_up"]].values.tolist()[:2] == [
        [20, 28.5, 9.5, 0],
        [1, 30, 500, 1],
    ]


def test_bounds_are_exact_and_have_two_levels():
    limits = {"name": "bounds", "lower": 0, "upper": 1e6, "extreme_upper": 1e18}
    assert levels(clean([-1e-9, 0, 1e6, 1e6 + 1e-4, 2e18], limits)) == {
        -1e-9: "extreme",
        1e6 + 1e-4: "outlier",
        2e18: "extreme",
    }
    assert rows(clean(pa.array([0.1], pa.float32()), {"name": "bounds", "upper": 0.1})) == []


def test_bounds_per_group_need_no_minimum_size():
    day = datetime.date(2026, 1, 1)
    groups = [{"group": {"g": "a"}, "upper": 5}, {"group": {"g": None, "day": day}, "lower": 20}]
    keys = {"others": {"g": ["a", "b", None], "day": [day] * 3}, "group_by": ["g", "day"]}
    result = clean([10, 10, 10], {"name": "bounds", "groups": groups}, **keys)
    assert (rows(result), not_assessed(result)) == ([1, 3], {"the group has no limits": 1})
    assert rows(clean([3, 3, 30], {"name": "bounds", "upper": 1, "groups": groups[:1]}, **keys)) == [2, 3]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("bounds", "needs a limit"),
        ({"name": "bounds", "lower": 2, "upper": 1}, "must ascend"),
        ({"name": "bounds", "lower": 2, "groups": [{"group": {"g": 1}, "upper": 1}]}, "above its upper"),
        ({"name": "bounds", "groups": [{"group": {"G": 1}, "upper": 1}]}, "Did you mean 'g'"),
        ({"name": "bounds", "groups": [{"group": {"g": "one"}, "upper": 1}]}, "holds int64"),
        ({"name": "iqr", "outlier": 4}, "below `outlier`"),
        ({"name": "percentile", "outlier": 0.01}, "above `outlier`"),
        ({"name": "esd", "alpha": 1e-9}, "above `alpha`"),
        ({"name": "log_iqr", "transform": "sqrt"}, "log"),
    ],
)
def test_unusable_settings_are_refused(method, message):
    with pytest.raises(InputError, match=message):
        clean([1, 2, 3], method, others={"g": [1, 1, 1]}, group_by="g")
