"""How well `auto` finds planted mistakes, beside other detectors: cell-level F1.

python -m benchmarks.accuracy.planted [reference] [other-tables] [rates] [kinds] [clean]

Flags whose cause is `natural` claim no mistake, and count neither for nor against. outliertree is
compared too if it is installed.
"""

import importlib.util
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import farout
from benchmarks.accuracy.mistakes import MISTAKES, Case, cases, spoil
from benchmarks.measure import SHARED, print_table

SEEDS = (1, 2, 3)
CLEAN = {
    "normal": lambda rng, n: rng.normal(100, 15, n),
    "log-normal": lambda rng, n: rng.lognormal(3, 1, n).round(2),
    "exponential": lambda rng, n: rng.exponential(10, n),
    "Poisson": lambda rng, n: rng.poisson(4, n),
    "Student's t(5)": lambda rng, n: rng.standard_t(5, n),
    "two-humped": lambda rng, n: np.where(rng.random(n) < 0.7, rng.normal(10, 1, n), rng.normal(50, 5, n)),
    "zero-heavy": lambda rng, n: (rng.lognormal(2, 1, n) * (rng.random(n) < 0.3)).round(2),
}
SHIFTED = {
    f"{centre} + 10 t(5), rounded": lambda rng, n, c=centre: (c + 10 * rng.standard_t(5, n)).round(1)
    for centre in (100, 50)
}


@cache
def yardstick():
    """The reference script that plants mistakes in four real tables, and scores flags against them."""
    spec = importlib.util.spec_from_file_location("plant", SHARED / "tools" / "plant.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def auto(dirty, case):
    return farout.clean(dirty, group_by=case.group_by, columns=case.columns, method="auto").flagged


def tukey(multiple, log=False):
    def detect(dirty, case):
        values = dirty[case.columns]
        # A logarithm cannot take them, so values of zero or less are flagged where they are rare.
        refused = (values <= 0) & ((values <= 0).mean() < 0.02) & log
        values = np.log(values.where(values > 0)) if log else values
        groups = values.groupby([dirty[name] for name in case.group_by] or np.zeros(len(dirty)), dropna=False)
        q1, q3 = groups.transform("quantile", 0.25), groups.transform("quantile", 0.75)
        flagged = refused | (values < q1 - multiple * (q3 - q1)) | (values > q3 + multiple * (q3 - q1))
        rows, columns = np.nonzero(flagged.to_numpy())
        return pd.DataFrame({"row": rows + 1, "column": np.array(case.columns)[columns]})

    return detect


def outlier_tree(dirty, case):
    from outliertree import OutlierTree

    frame = dirty.astype(dict.fromkeys(case.group_by, str)).astype(dict.fromkeys(case.group_by, "category"))
    found = OutlierTree(nthreads=1).fit(frame, cols_ignore=None, outliers_print=None, return_outliers=True)
    cells = [(row + 1, cell["column"]) for row, cell in enumerate(found["suspicious_value"]) if cell]
    return pd.DataFrame([cell for cell in cells if cell[1] in case.columns], columns=["row", "column"])


DETECTORS = {
    "auto": auto,
    "Tukey 1.5": tukey(1.5),
    "Tukey 3": tukey(3),
    "log-Tukey 1.5": tukey(1.5, log=True),
    "log-Tukey 3": tukey(3, log=True),
}


def f1(detect, case, trials):
    """Over the cells of all trials together, since a small table has few mistakes in each."""
    found, planted = [], []
    for number, (dirty, truth) in enumerate(trials):
        for cells, into in ((detect(dirty, case), found), (truth, planted)):
            into.append(cells.assign(row=cells["row"] + number * len(dirty)))
    return yardstick().score(pd.concat(found), pd.concat(planted))["f1"]


def trials(case, rate, mistakes, seeds=None):
    """Spoiled copies of a table: by the reference script if `mistakes` is None."""
    seeds = seeds or (SEEDS if len(case.frame) > 2000 else range(1, 11))
    if mistakes:
        return [spoil(case, seed, rate, mistakes) for seed in seeds]
    with tempfile.TemporaryDirectory() as folder:
        table = yardstick().Table(Path(folder) / "table.parquet", case.columns, case.group_by)
        case.frame[case.group_by + case.columns].to_parquet(table.path)
        return [yardstick().plant(table, seed, max(rate, 1 / len(case.frame))) for seed in seeds]


def with_mean(labels, scores):
    rows = zip([*labels, "mean"], [*scores, np.mean(scores, axis=0)], strict=True)
    return [[label, *(f"{score:.2f}" for score in row)] for label, row in rows]


def reference():
    plant = yardstick()
    detectors = DETECTORS | ({"outliertree": outlier_tree} if importlib.util.find_spec("outliertree") else {})
    scores, cells = [], []
    for table in plant.TABLES.values():
        runs = []
        for dirty, truth in (plant.plant(table, seed) for seed in SEEDS):
            flags = {name: detect(dirty, table) for name, detect in detectors.items()}
            runs.append([plant.score(own, truth)["f1"] for own in flags.values()])
            flagged = flags["auto"].astype({"column": str})
            cells.append(flagged.merge(truth, on=["row", "column"], how="outer"))
        scores.append(np.mean(runs, axis=0))
    print_table(["F1", *detectors], with_mean(plant.TABLES, scores))
    cells = pd.concat(cells)
    suggested, extreme = cells[cells["suggestion"].notna()], cells[cells["level"] == "extreme"]
    shares = {
        "Suggestions that restore the true value": np.isclose(
            suggested["suggestion"], suggested["true_value"], rtol=0, atol=1e-6
        ),
        "Values multiplied by 10 or 100 that get one": cells.query("kind == 'decimal_up'")[
            "suggestion"
        ].notna(),
        "Extreme flags that are planted mistakes": extreme["kind"].notna(),
        "Planted mistakes that are called extreme": cells[cells["kind"].notna()]["level"] == "extreme",
    }
    print()
    print_table(["auto", "share"], [[name, f"{np.mean(hits):.1%}"] for name, hits in shares.items()])


def compare(tables, rate, mistakes):
    spoiled = [(case, trials(case, rate, mistakes)) for case in tables]
    return [[f1(detect, case, copies) for detect in DETECTORS.values()] for case, copies in spoiled]


def other_tables():
    tables = cases()
    labels = [f"{name} ({len(case.frame):,} x {len(case.columns)})" for name, case in tables.items()]
    for title, mistakes in (("Reference mistakes, 1%", None), ("Other mistakes, 1%", MISTAKES)):
        print_table([title, *DETECTORS], with_mean(labels, compare(tables.values(), 0.01, mistakes)))
        print()


def large_cases() -> list[Case]:
    return [case for case in cases().values() if len(case.frame) > 2000]


def rates():
    rows = []
    for title, mistakes in (("reference", None), ("other", MISTAKES)):
        for rate in (0.001, 0.005, 0.02, 0.05):
            scores = np.mean(compare(large_cases(), rate, mistakes), axis=0)
            rows.append([f"{title}, {rate:.1%}", *(f"{score:.2f}" for score in scores)])
    print_table(["Mistakes", *DETECTORS], rows)


def kinds():
    tables = [case for case in cases().values() if len(case.columns) > 1]
    scores = [np.mean(compare(tables, 0.01, {kind: make}), axis=0) for kind, make in MISTAKES.items()]
    print_table(["One kind, 1%", *DETECTORS], with_mean(MISTAKES, scores))


def clean():
    shapes, rows = ((100, 1), (1000, 1), (2000, 1), (2000, 20), (100_000, 1)), []
    for name, draw in (CLEAN | SHIFTED).items():
        row = [name]
        for size, groups in shapes:
            group, flags = np.arange(size) % groups, []
            for seed in range(min(500, 200_000 // size)):
                values = draw(np.random.default_rng(seed), size) * (1 + group % 3)
                keys = {"columns": ["x"], "group_by": ["g"] * (groups > 1), "method": "auto"}
                flags.append(farout.clean(pd.DataFrame({"g": group, "x": values}), **keys).flags)
            outlier, extreme = pd.DataFrame(flags)[["outlier", "extreme"]].mean() / size
            row.append(f"{outlier + extreme:.3%} / {extreme:.3%}")
        rows.append(row)
    titles = (f"{size:,} rows" + f" in {groups} groups" * (groups > 1) for size, groups in shapes)
    print_table(["Flagged / extreme", *titles], rows)


if __name__ == "__main__":
    parts = {
        "reference": reference,
        "other-tables": other_tables,
        "rates": rates,
        "kinds": kinds,
        "clean": clean,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
