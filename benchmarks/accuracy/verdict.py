"""How often each verdict comes out on generated data whose truth is known.

python -m benchmarks.accuracy.verdict [SEEDS [METHOD...]]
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

Columns = dict[str, np.ndarray]
Draw = Callable[[np.random.Generator], Columns]
TAILS = {"t(5)": 5, "t(3)": 3}
VERDICTS = ("homogeneous", "immaterial", "heterogeneous", "not_assessed")
_ROWS_AT_ONCE = 1_000_000


def clean(rows: int, noise: str, slope: float, rng: np.random.Generator) -> Columns:
    x = rng.normal(20, 4, rows)
    errors = rng.normal(size=rows) if noise == "normal" else rng.standard_t(TAILS[noise], rows)
    return {"x": x, "y": 50 + slope * x + 5 * errors}


def fan(rows: int, rng: np.random.Generator, x_spread: float = 1) -> Columns:
    """Noise in proportion to a log-normal `x`."""
    x = rng.lognormal(3, x_spread, rows)
    return {"x": x, "y": 2 * x * rng.lognormal(0, 0.5, rows)}


def counts(rows: int, rng: np.random.Generator) -> Columns:
    x = rng.lognormal(2, 1, rows)
    return {"x": x, "y": rng.poisson(2 * x).astype(float)}


def split(rows: int, noisier: float, steeper: float, rng: np.random.Generator) -> Columns:
    """A tenth of the rows are `picked`, and have this many times the others' noise and slope."""
    x, picked = rng.normal(20, 4, rows), np.arange(rows) % 10 == 0
    y = 50 + 2 * x * np.where(picked, steeper, 1) + rng.normal(0, 5, rows) * np.where(picked, noisier, 1)
    return {"x": x, "y": y, "picked": picked}


def far(steepness: float, rng: np.random.Generator) -> Columns:
    x = np.concatenate([rng.normal(20, 4, 100), rng.uniform(45, 70, 8)])
    return {"x": x, "y": 10 + 2 * x * np.repeat([1, steepness], [100, 8]) + rng.normal(0, 5, 108)}


def slips(draw: Draw, count: int, factor: float, rng: np.random.Generator, column: str = "y") -> Columns:
    columns = draw(rng)
    columns[column][rng.choice(len(columns[column]), count, replace=False)] *= factor
    return columns


def line(rows: int) -> Draw:
    return partial(clean, rows, "normal", 2)


def compared(draw: Draw, method: str, seeds: int) -> list[dict[str, Any]]:
    """Fit `y ~ x` to the sample of each seed. Fences treat groups apart, so samples can share a run."""
    rows = len(draw(np.random.default_rng(0))["x"])
    at_once = 1 if method == "auto" else max(_ROWS_AT_ONCE // rows, 1)
    found = []
    for first in range(0, seeds, at_once):
        table = pa.concat_tables(
            pa.table(draw(np.random.default_rng(seed)) | {"seed": np.full(rows, seed)})
            for seed in range(first, min(first + at_once, seeds))
        )
        model = {
            "formula": "y ~ x",
            "by": "seed",
            "split": "picked" if "picked" in table.schema.names else None,
        }
        found += farout.clean(
            table, columns=["x", "y"], group_by="seed", method=method, models=[model]
        ).regression
    return found


def shares(entries: Iterable[dict[str, Any]]) -> dict[str, float]:
    """The share of samples with each verdict, and with each p-value below 0.05."""
    found, total = Counter[str](), 0
    for total, entry in enumerate(entries, 1):  # noqa: B007
        found[entry["verdict"]] += 1
        for name in ("p", "p_adjusted"):
            found[name] += entry["chow"][name] is not None and entry["chow"][name] < 0.05
    return {name: found[name] / total for name in ("p", "p_adjusted", *VERDICTS)}


CASES: dict[str, Draw] = {
    **{
        f"{rows:,} clean rows, {noise} noise, {strength} slope": partial(clean, rows, noise, slope)
        for rows in (200, 2000)
        for noise in ("normal", "t(5)")
        for strength, slope in (("strong", 2), ("weak", 0.4))
    },
    **{f"{rows:,} clean rows, t(3) noise": partial(clean, rows, "t(3)", 2) for rows in (200, 2000)},
    **{f"{rows:,} clean rows that fan out": partial(fan, rows) for rows in (200, 2000, 200_000)},
    "30 clean rows that fan out, narrower `x`": partial(fan, 30, x_spread=0.5),
    "2,000 clean Poisson counts": partial(counts, 2000),
    **{f"{rows:,} rows, a split 3 times as noisy": partial(split, rows, 3, 1) for rows in (200, 2000)},
    "100 rows, 8 far ones on the same line": partial(far, 1),
    "100 rows, 8 far ones 3 times as steep": partial(far, 3),
    "200 rows, a split 3 times as noisy and twice as steep": partial(split, 200, 3, 2),
    "2,000 rows, 1 slip of 100 times": partial(slips, line(2000), 1, 100),
    "2,000 rows that fan out, 1 slip of 100 times": partial(slips, partial(fan, 2000), 1, 100),
    "2,000 rows that fan out, 1 slip of 100 times in `x`": partial(
        slips, partial(fan, 2000), 1, 100, column="x"
    ),
    "30 rows that fan out, 3 slips of 100 times in `x`": partial(slips, partial(fan, 30), 3, 100, column="x"),
    "200,000 rows, 5 slips of 10 times": partial(slips, line(200_000), 5, 10),
    "200,000 rows, 5 slips of 100 times": partial(slips, line(200_000), 5, 100),
}


def main(seeds: int, methods: list[str]) -> None:
    def row(name: str, method: str) -> list[str]:
        count = max(seeds // 20, 1) if name.startswith("200,000") else seeds
        found = shares(compared(CASES[name], method, count))
        return [name, f"{count:,}", *(f"{share:.1%}" for share in found.values())]

    for method in methods:
        header = [f"Data, flagged by `{method}`", "Seeds", "p < 0.05", "p_adjusted < 0.05", *VERDICTS]
        print_table(header, (row(name, method) for name in CASES))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or ["iqr"])
