"""Generated tables. Unlike real ones, they are known to have no errors of their own.

They have what a detector must leave alone: long tails, niches, list prices, fees, peaks and promotions.
"""

import numpy as np
import pandas as pd

from benchmarks.accuracy.mistakes import Case
from training.errors import either_way, log_uniform


def _rounded(values, rng):
    scaled = values * 10 ** rng.uniform(0, 3) / max(np.median(np.abs(values)), 1e-9) * 3
    return scaled.round(rng.choice([0, 1, 2, 2, 12]))


def _listed(size, rng):
    """Pack sizes or list prices, of which the larger are the rarer."""
    count = rng.integers(4, 16)
    listed = np.cumprod(rng.uniform(1.1, 2.2, count)) * rng.choice([1, rng.uniform(1, 50)])
    chances = rng.dirichlet(np.full(count, 2)) * rng.uniform(0.6, 1) ** np.arange(count)
    return rng.choice(listed.round(rng.choice([0, 2])), size, p=chances / chances.sum())


def _two_humps(size, rng):
    second = rng.random(size) < log_uniform(rng, 0.08, 0.5)
    distance = rng.choice([-1, 1]) * log_uniform(rng, 3.7, 40)
    x = rng.normal(distance * second, np.where(second, either_way(rng, 1, abs(distance) ** 0.5), 1))
    return x - x.min() + log_uniform(rng, 1, 20)


def _with_a_niche(size, rng):
    """A small population of its own, such as a premium tier."""
    niche = rng.random(size) < log_uniform(rng, 0.02, 0.08)
    usual, other = (rng.gamma(spread**-2, spread**2, size) for spread in log_uniform(rng, 0.05, 0.7, 2))
    return np.where(niche, other * either_way(rng, 1.4, 5), usual)


_DISTRIBUTIONS = (
    lambda n, rng: rng.normal(rng.uniform(2, 20), 1, n),
    lambda n, rng: rng.standard_t(rng.uniform(3.5, 8), n) + rng.choice([0, rng.uniform(3, 15)]),
    lambda n, rng: rng.standard_t(rng.uniform(3.5, 8), n) + rng.choice([0, rng.uniform(3, 15)]),
    lambda n, rng: rng.lognormal(0, rng.uniform(0.2, 2.2), n),
    lambda n, rng: rng.lognormal(0, rng.uniform(0.2, 1.2), n),
    lambda n, rng: rng.pareto(rng.uniform(0.8, 3), n) + rng.choice([0, 1]),
    lambda n, rng: rng.lognormal(0, rng.uniform(0.4, 1.2), n) * (1 + rng.pareto(rng.uniform(1, 2.5), n)),
    lambda n, rng: rng.gamma(rng.uniform(0.6, 3), 1, n),
    lambda n, rng: rng.random(n) + rng.choice([0, rng.random()]),
    lambda n, rng: rng.lognormal(0, rng.uniform(0.6, 1.3), n) * (rng.random(n) < rng.uniform(0.1, 0.9)),
    _two_humps,
)


def measurements(size, rng):
    """One measure in groups, at times with others that follow from it but for some noise."""
    group = rng.integers(max(1, size // log_uniform(rng, 4, 1000)), size=size) * (rng.random() < 0.5)
    level, draw = rng.lognormal(0, rng.choice([0, 0.3, 1]), size)[group], rng.random()
    if draw < 0.1:
        x = rng.poisson(level * log_uniform(rng, 0.5, 30))
    elif draw < 0.18:
        x = _listed(size, rng)
    else:
        x = _rounded(level * (_with_a_niche if draw < 0.22 else rng.choice(_DISTRIBUTIONS))(size, rng), rng)
    if rng.random() < 0.06:  # a flat fare, or a cap
        flat = np.quantile(x, rng.uniform(0.9, 1)) * rng.uniform(1, 2.5)
        x = np.where(rng.random(size) < rng.uniform(0.005, 0.06), float(f"{flat:.2g}"), x)
    frame = pd.DataFrame({"g": group, "x": x})
    if rng.random() < 0.3:
        if rng.random() < 0.3:  # a few rows that are far out, and right
            frame["x"] = x = x * np.where(
                rng.random(size) < log_uniform(rng, 0.003, 0.08), rng.integers(3, 12, size), 1
            )
        noise = log_uniform(rng, 0.007, 0.4) * rng.standard_t(rng.uniform(4, 30), size)
        other = rng.lognormal(rng.uniform(0, 3), rng.uniform(0.2, 1), size).round(rng.choice([0, 2]))
        more = (
            {"y": x * rng.uniform(0.5, 5) * np.exp(noise)},
            {"y": (x + x.std() * (noise + rng.random())) * rng.uniform(0.5, 5)},
            {"y": other, "product": x * other * np.exp(noise)},
            {"y": other, "sum": x + other + noise * x.std()},
        )
        frame = frame.join(pd.DataFrame(more[rng.integers(len(more))]).round(2))
    return Case(frame, list(frame)[1:], ["g"] * bool(group.any()))


def at_a_ceiling(size, rng):
    """A measure that is mostly at its best, and otherwise anywhere below: visibility, uptime or a score."""
    top, share = rng.choice([1, 5, 10, 30, 100]), rng.uniform(0.04, 0.5)
    below = rng.beta(log_uniform(rng, 0.8, 6), log_uniform(rng, 0.5, 1.3), size)
    steps = rng.choice([10, 20, 40, 100, 1000]) * np.where(below < rng.choice([0, 0.3]), 4, 1)
    x = top * np.where(rng.random(size) < share, np.floor(below * steps) / steps, 1)
    return Case(pd.DataFrame({"x": x.round(rng.choice([2, 3]))}), ["x"], [])


def ledger(size, rng):
    """Parts and their total, at times with an unlisted fee in many rows."""
    group = rng.integers(max(1, size // log_uniform(rng, 6, 500)), size=size)
    level = rng.lognormal(rng.uniform(2, 6), rng.uniform(0.2, 1.5), size)[group] * rng.lognormal(
        0, rng.random(), size
    )
    shares = rng.dirichlet(np.ones(rng.integers(2, 6)))
    parts = level[:, None] * shares * rng.lognormal(0, rng.uniform(0.1, 0.7), (size, len(shares)))
    parts = rng.poisson(parts) if rng.random() < 0.6 else parts.round(2)
    fee = (rng.random(size) < rng.uniform(0.05, 0.2)) * rng.integers(1, 4, size) * (rng.random() < 0.15)
    frame = (
        pd.DataFrame(parts, dtype=float).add_prefix("part").assign(total=(parts.sum(axis=1) + fee).round(2))
    )
    return Case(frame.assign(g=group), list(frame), ["g"] * (rng.random() < 0.6))


def catalogue(size, rng):
    """Sales of items that have a usual price, with discounts, and a few items whose price varies widely."""
    count = max(2, int(size / log_uniform(rng, 4, 200)))
    item = (rng.random(size) ** rng.uniform(1, 3) * count).astype(int)
    varied = np.where(rng.random(count) < rng.choice([0, 0.02, 0.3]), rng.uniform(0.5, 2, count), 0)
    spread = np.hypot(varied, rng.choice([0, log_uniform(rng, 0.02, 0.9)]) * rng.lognormal(0, 0.4, count))
    usual = rng.lognormal(rng.uniform(1, 5), rng.uniform(0.5, 2), count)
    other = np.where(
        rng.random(size) < log_uniform(rng, 0.005, 0.4),
        rng.choice(either_way(rng, 1.01, rng.choice([1.1, 2]), 3), size),
        1,
    )
    price = (usual[item] * other * np.exp(spread[item] * rng.standard_t(8, size))).round(2) + 0.01
    frame = pd.DataFrame({"item": item, "g": rng.integers(4, size=size), "price": price.round(2)})
    if rng.random() < 0.35:
        frame["quantity"] = np.ceil(rng.lognormal(1, rng.uniform(0.5, 1.3), size))
        frame["amount"] = (frame["quantity"] * frame["price"]).round(2)
    return Case(frame, list(frame)[2:], [[], ["g"], ["item"], ["item"]][rng.integers(4)])


def _one_series(length, rng, style):
    """The logarithm of a series with a trend, cycles and noise, and perhaps floods, steps or promotions."""
    time, noise = np.arange(length), style["noise"] * rng.standard_t(style["freedom"], length)
    noise *= np.exp(
        style["clustering"] * np.convolve(rng.normal(size=length + 29), np.ones(30) / 5.5, "valid")
    )
    walk = np.cumsum(noise) if style["walk"] else noise
    walk = (
        np.convolve(np.pad(walk, (style["smooth"] - 1, 0), "edge"), np.ones(style["smooth"]), "valid")
        / style["smooth"]
    )
    phase = time % style["period"]
    cycle = (
        np.sin(2 * np.pi * phase / style["period"])
        if style["period"] > 12
        else -1.0 * (phase < style["low_days"])
    )
    if style["period"] == 50:  # a peak on each first of the month
        cycle = 2.0 * (pd.date_range("2000-01-01", periods=length).day == 1)
    logs = walk + style["cycle"] * cycle + style["trend"] * rng.normal(1, 0.5) * time / length
    for start in np.flatnonzero(rng.random(length) < style["event_rate"]):
        since, size = time[start:] - start, style["event_size"] * rng.lognormal(0, 0.6)
        if style["event"] == "flood":
            rise, fall = log_uniform(rng, 0.5, 5), log_uniform(rng, 2, 30)
            logs[start:] += size * -np.expm1(-(since + 1) / rise) * np.exp(-since / fall)
        elif style["event"] == "step":
            logs[start:] += size * rng.choice([-1, 1]) / 2
        else:
            logs[start:] -= min(size / 2, 0.7) * (since < rng.integers(2, 15))
    return logs


def _running_totals(rates, rng):
    """Counts that add up: at times reported late or in batches, revised for good, or restarted."""
    added = rng.poisson(np.minimum(rates * log_uniform(rng, 0.02, 3), 1e9))
    revised = rng.random(added.shape) < rng.choice([0, log_uniform(rng, 0.002, 0.03)])
    sizes = rng.choice([-1, 1], added.shape, p=[0.4, 0.6]) * log_uniform(rng, 0.5, 30, added.shape)
    totals = np.maximum(np.cumsum(added + np.rint(revised * sizes * added.mean()), axis=1), 0)
    day = np.arange(added.shape[1])
    restarted = rng.random(added.shape) < (rng.random() < 0.2) * log_uniform(rng, 0.3, 4) / len(day)
    totals = np.abs(
        totals - np.take_along_axis(totals, np.maximum.accumulate(restarted * day, axis=1), axis=1)
    )
    late = (rng.random(added.shape) < rng.choice([0, 0.02, 0.1])) | (day % 7 < rng.choice([0, 0, 0, 1, 2]))
    reported = np.take_along_axis(totals, np.maximum.accumulate(np.where(late, 0, day), axis=1), axis=1)
    return reported + (not restarted.any()) * rng.choice(
        [0, np.rint(added.mean() * log_uniform(rng, 10, 3000))]
    )


def _stocks(level, length, rng):
    """Populations or stocks: their growth drifts, and turns now and then, as between two censuses."""
    shape, pace = (len(level), length), log_uniform(rng, 0.1, 3) / length
    turns = rng.standard_t(4, shape) * (rng.random(shape) < rng.choice([0.1, 0.5, 1]))
    growth = (
        rng.normal(0.5, 1, (len(level), 1))
        + np.cumsum(turns, axis=1) * log_uniform(rng, 0.3, 3) / length**0.5
    )
    growth += rng.standard_t(2.5, shape) * rng.choice([0, log_uniform(rng, 0.02, 0.5)])
    return level * 100 * np.exp(np.clip(np.cumsum(growth * pace, axis=1), -9, 9))


_SERIES = {"reading": 0.35, "signed": 0.1, "count": 0.17, "total": 0.2, "stock": 0.09, "price": 0.09}


def series(size, rng):
    """Sensors, prices, daily sales or running totals, in one series or many, of one measure or several."""
    length = size if rng.random() < 0.35 else int(log_uniform(rng, 6, size))
    count, kind = (
        max(size // length, 1),
        rng.choice(list(_SERIES), p=list(_SERIES.values())),
    )
    style = {
        "noise": log_uniform(rng, 0.002, 0.2) * (kind != "price"),
        "freedom": rng.uniform(3, 12),
        "clustering": rng.choice([0, rng.random() * 0.7]),
        "walk": rng.random() < 0.5,
        "smooth": rng.choice([1, 1, 3, 8]),
        "period": rng.choice([7, 7, 12, 24, 96, 365, 50]),
        "low_days": rng.integers(1, 3),
        "cycle": rng.choice([0, log_uniform(rng, 0.02, 1)]) * (kind != "price"),
        "trend": rng.choice([0, rng.normal(0.5, 1)]) * (kind != "price"),
        "event": rng.choice(["step", "promotion"] if kind == "price" else ["flood", "flood", "step"]),
        "event_rate": log_uniform(rng, 0.002, 0.05) * (kind == "price" or rng.random() < 0.5),
        "event_size": log_uniform(rng, 0.1, 1),
    }
    style["noise"] /= max(1, style["noise"] * np.sqrt(length) / 1.5) if style["walk"] else 1
    common = np.array([_one_series(length, rng, style) for _ in range(count)])
    level, frame = rng.lognormal(rng.uniform(2, 7), rng.uniform(0, 1.5), (count, 1)), pd.DataFrame()
    for j in range(rng.choice([1, 1, 1, 2, 2, 3, 5])):
        logs = (
            common
            if j == 0
            else rng.random() * common + [_one_series(length, rng, style) for _ in range(count)]
        )
        values = level * either_way(rng, 1, 5) * np.exp(np.clip(logs, -9, 9))
        if kind in ("count", "total"):
            values = _running_totals(values, rng) if kind == "total" else rng.poisson(values)
        elif kind == "stock":
            values = _stocks(level, length, rng)
        frame[f"x{j}"] = (values - level * (kind == "signed")).ravel().round(rng.choice([1, 2, 2, 8]))
    if len(frame.columns) > 1 and rng.random() < 0.6:
        frame["total"] = frame.sum(axis=1).round(8)
    columns = list(frame)
    frame = frame.assign(g=np.repeat(np.arange(count), length), time=np.tile(np.arange(length), count) * 1.0)
    if rng.random() < 0.3:  # gaps
        frame = frame[
            np.repeat(rng.random(len(frame)) < 0.85, rng.integers(1, 20))[: len(frame)] | (frame.index < 6)
        ]
    return Case(frame.reset_index(drop=True), columns, ["g"] * (count > 1), "time")


def generated(rng):
    kind = rng.choice(
        [measurements, ledger, catalogue, series, at_a_ceiling], p=[0.38, 0.08, 0.12, 0.35, 0.07]
    )
    tiny = kind is measurements and rng.random() < 0.3
    return kind(int(log_uniform(rng, 4, 30) if tiny else np.exp(rng.triangular(3, 6, 10.3))), rng)
