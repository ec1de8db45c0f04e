"""How often each verdict comes out on generated data whose truth is known.

python -m benchmarks.accuracy.verdict [SEEDS]
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

import farout
from benchmarks.measure import print_table

Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
TAILS = {"t(5)": 5, "t(3)": 3}
VERDICTS = ("homogeneous", "immaterial", "heterogeneous", "not_assessed")


def clean(rows: int, noise: str, slope: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x = rng.normal(20, 4, rows)
    errors = rng.normal(size=rows) if noise == "normal" else rng.standard_t(TAILS[noise], rows)
    return x, 50 + slope * x + 5 * errors


def far(steepness: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x = np.concatenate([rng.normal(20, 4, 100), rng.uniform(45, 70, 8)])
    return x, 10 + 2 * x * np.repeat([1, steepness], [100, 8]) + rng.normal(0, 5, 108)


def slips(rows: int, factor: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x, y = clean(rows, "normal", 2, rng)
    y[rng.choice(rows, 5, replace=False)] *= factor
    return x, y


def compared(draw: Draw, method: str, seed: int) -> dict[str, Any]:
    x, y = draw(np.random.default_rng(seed))
    table = pa.table({"x": x, "y": y})
    return farout.clean(table, columns=["x", "y"], method=method, models=["y ~ x"]).regression[0]


def shares(entries: Iterable[dict[str, Any]]) -> dict[str, float]:
    """The share of samples with each verdict, with no flag, and with each p-value below 0.05."""
    counts, total = Counter[str](), 0
    for total, entry in enumerate(entries, 1):  # noqa: B007
        counts[entry["verdict"]] += 1
        counts["no flag"] += entry["rows"]["flagged"] == 0
        for name in ("p", "p_adjusted"):
            counts[name] += entry["chow"][name] is not None and entry["chow"][name] < 0.05
    return {name: counts[name] / total for name in ("p", "p_adjusted", *VERDICTS, "no flag")}


def main(seeds: int = 1000) -> None:
    cases: dict[str, tuple[Draw, int]] = {
        f"{rows:,} clean rows, {noise} noise, {strength} slope": (partial(clean, rows, noise, slope), seeds)
        for rows in (200, 2000)
        for noise in ("normal", "t(5)")
        for strength, slope in (("strong", 2), ("weak", 0.4))
    } | {
        "200 clean rows, t(3) noise, strong slope": (partial(clean, 200, "t(3)", 2), seeds),
        "2,000 clean rows, t(3) noise, strong slope": (partial(clean, 2000, "t(3)", 2), seeds),
        "100 rows, 8 far ones on the same line": (partial(far, 1), seeds),
        "100 rows, 8 far ones 3 times as steep": (partial(far, 3), seeds),
        "200,000 rows, 5 slips of 10 times": (partial(slips, 200_000, 10), max(seeds // 20, 1)),
        "200,000 rows, 5 slips of 100 times": (partial(slips, 200_000, 100), max(seeds // 20, 1)),
    }

    def row(name: str, method: str) -> list[str]:
        draw, count = cases[name]
        found = shares(compared(draw, method, seed) for seed in range(count))
        return [name, f"`{method}`", f"{count:,}", *(f"{share:.1%}" for share in found.values())]

    header = ["Data", "Method", "Seeds", "p < 0.05", "p_adjusted < 0.05", *VERDICTS, "No flag"]
    print_table(header, (row(name, method) for method in ("iqr", "auto") for name in cases))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
