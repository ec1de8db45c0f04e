"""Write a project that has been in use for a few days: `python -m tests.audit.make_fixture FOLDER`.

Run it with each release that changes what is stored, and leave the older folders as they are.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random
from unittest.mock import patch

from farout.cli.main import main

CONFIG = """
output: runs
tables:
  orders:
    source: orders.csv
    key: id
    group_by: store
    partition_by: day
    columns: [revenue, units]
    treat: {extreme: blank}
    contract: {columns: {units: {checks: {ge: 0}}}}
    gates: {max_changed_share: 0.2}
    publish: {path: clean/orders.parquet}
  stock:
    source: stock.csv
    key: id
    group_by: store
    baseline: first
    contract: {columns: {units: {checks: {ge: 0}}}}
    columns: {revenue: {method: auto}, units: {method: iqr, treat: {extreme: drop}}}
    models: [revenue ~ units]
"""
ROWS_A_DAY = 80


def source(days):
    """Each day has a revenue in cents (id 7), a huge order (id 20) and a row that breaks the contract."""
    random, lines = Random(1), ["id,day,store,units,revenue"]
    for day in days:
        for n in range(ROWS_A_DAY):
            units = {20: 400, 33: -1}.get(n, 10 + int(10 * random.random()))
            revenue = abs(units) * (4 + random.random()) * (100 if n == 7 else 1)
            lines.append(f"{100 * day + n},2025-03-{day:02},{'ab'[n % 2]},{units},{revenue:.2f}")
    return "\n".join(lines) + "\n"


def load(day):
    Path("orders.csv").write_text(source(range(1, day + 1)))
    Path("stock.csv").write_text(source([day]))


def farout(command):
    assert main(command.split()) == 0


def make(target):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        patch("getpass.getuser", return_value="user"),
        patch(
            "farout.pipeline.steps.report.render", return_value="The page is left out, to keep this small.\n"
        ),
        patch("socket.gethostname", return_value="host"),
    ):
        Path("farout.yaml").write_text(CONFIG)
        load(2)
        farout("run --direct")
        farout("review orders --key 107 --column revenue --correct 61.5 --reviewer finance --reason cents")
        farout("review orders --key 120 --column units --accept --reviewer finance --reason bulk")
        load(3)
        farout("run --direct")
        load(4)
        farout("run --direct --table orders")
        farout("rollback orders")
        shutil.copytree(".", target, ignore=shutil.ignore_patterns(".locks", "index.html", "*.csv"))


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
