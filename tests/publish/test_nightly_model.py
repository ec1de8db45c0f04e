"""Whatever happens to a source night after night, the target holds what a plain model says.

FAROUT_NIGHTS=300 makes this a long test, of every target with every strategy.
"""

import os
import random
from contextlib import ExitStack
from itertools import count, product

import pytest

from tests.publish.table_model import TableModel
from tests.publish.test_failures import killer

NIGHTS = int(os.environ.get("FAROUT_NIGHTS", 0))
SEED = int(os.environ.get("FAROUT_SEED", 0))
CASES = [("parquet", "replace"), ("duck", "merge"), pytest.param("pg", "replace", marks=pytest.mark.slow)]
ALL_CASES = list(product(["parquet", "duck", "pg"], ["replace", "merge"]))
CHANGES = ["append", "append", "late", "edit", "move", "delete", "window", "spoil", "mend", "retype"]
ACTIONS = ["review", "approve", "approve", "rollback", "prune", "force", "tamper"]


class Nights:
    def __init__(self, project, target, strategy, seed, kill):
        self.project, self.target, self.kill = project, target, kill
        self.random, self.model = random.Random(seed), TableModel(strategy == "merge")
        self.source, self.ids, self.days, self.note = {}, count(), count(1), 7
        self.in_database = hasattr(target, "server")
        source = {"url": target.server.url, "table": "raw"} if self.in_database else "sales.parquet"
        method = {"name": "bounds", "upper": 100}
        keys = {"key": "id", "partition_by": "day", "incremental": strategy, "monitor": False}
        project.configure(source=source, method=method, treat="blank", **keys)

    def some(self, most):
        return self.random.sample(
            sorted(self.source), min(self.random.randint(1, most), len(self.source) - 1)
        )

    def some_day(self):
        return self.random.choice(sorted({day for day, _, _ in self.source.values()}))

    def add(self, day, rows):
        self.source |= {next(self.ids): (day, self.random.randint(1, 99), self.note) for _ in range(rows)}

    def change(self, keys, day=None, x=None):
        for key in keys:
            old = self.source[key]
            self.source[key] = day or old[0], x or old[1], old[2]

    def of_day(self, day):
        return [key for key, row in self.source.items() if row[0] == day]

    def append(self):
        self.add(next(self.days), 40)

    def late(self):
        self.add(self.random.choice([self.some_day(), *self.model.accepted]), 2)

    def edit(self):
        self.change(self.some(2), x=self.random.choice([50, 900]))

    def move(self):
        self.change(self.some(2), day=self.random.choice([self.some_day(), 999]))
        if aged := sorted({key for v in self.model.accepted.values() for key in v.rows} - self.source.keys()):
            self.source[self.random.choice(aged)] = self.some_day(), 60, self.note

    def delete(self):
        for key in self.some(8):
            del self.source[key]

    def window(self):
        for key in sorted(self.source, key=self.source.get)[
            : min(self.random.randint(1, 70), len(self.source) - 1)
        ]:
            del self.source[key]

    def spoil(self):
        self.change(self.of_day(self.some_day())[:9], x=5000)

    def mend(self):
        self.change([key for key, row in self.source.items() if row[1] > 100], x=70)

    def retype(self):
        self.note = "text" if self.note == 7 else 7
        self.source = {key: (day, x, self.note) for key, (day, x, _) in self.source.items()}

    def write_source(self):
        rows = [(key, *row) for key, row in self.source.items()]
        if self.in_database:
            listed = ", ".join(map(repr, rows))
            create = f"create table raw as select * from (values {listed}) rows (id, day, x, note)"
            self.target.execute("drop table if exists raw", create)
        else:
            self.project.source(dict(zip(["id", "day", "x", "note"], zip(*rows, strict=True), strict=True)))

    def run(self, *options):
        self.model.run(self.source, force=bool(options))
        outcome = self.project.run(*options)
        assert outcome["exit"] == bool(self.model.held), outcome
        assert set(self.project.ledger().held) == set(map(str, self.model.held))

    def force(self):
        self.run("--force")

    def killed(self):
        before = self.rows()
        self.edit()
        self.write_source()
        self.kill(self.random.randint(1, 300))
        after = self.rows()
        self.run()
        assert after in (before, self.model.target())

    def review(self):
        if self.model.accepted:
            day = self.random.choice(sorted(self.model.accepted))
            key, (_, x, _) = self.random.choice(sorted(self.model.accepted[day].rows.items()))
            run_id = self.project.ledger().accepted[str(day)].run_id
            who = "--reviewer", "me", "--reason", "checked"
            assert self.project.cli("review", run_id, "--key", key, "--correct", 0, *who)[0] == 0
            self.model.corrections = {
                cell: new for cell, new in self.model.corrections.items() if cell[0] != key
            }
            self.model.corrections[key, x] = 0
            self.model.reviewed.add(day)
            self.run()

    def approve(self):
        self.run()
        if not (failing := [day for day, (_, failed, _) in self.model.held.items() if failed]):
            return
        self.check()
        together = self.model.held[day := self.random.choice(sorted(failing))][2]
        alone = len(together.intersection(failing)) == 1
        options = ("--partition", day) * alone
        status, _, err = self.project.cli(
            "approve", "sales", *options, "--reviewer", "me", "--reason", "true"
        )
        assert status == 0, err
        self.model.approve(list(together if alone else self.model.held))

    def rollback(self):
        status, _, err = self.project.cli("rollback", "sales")
        assert status == 0 or "its folder is gone" in err or len(self.model.earlier) < 2, err
        if status == 0:
            self.model.earlier.pop()
            self.model.published = dict(self.model.earlier[-1])

    def prune(self):
        assert self.project.cli("prune", "--older-than", "0s")[0] == 0

    def tamper(self):
        if self.model.published and hasattr(self.target, "execute"):
            self.target.execute(f"delete from clean.sales where id % 7 = {self.random.randrange(7)}")
        elif self.model.published:
            self.target.remove()
        self.run()

    def rows(self):
        return self.target.rows("select id, day, x, note::text from clean.sales order by id")

    def check(self):
        if len(self.project.ledger().published_runs) > len(self.model.earlier):
            self.model.earlier.append(dict(self.model.published))
        assert self.rows() == self.model.target()


@pytest.mark.parametrize(("kind", "strategy"), ALL_CASES if NIGHTS else CASES)
def test_the_target_is_always_what_the_model_says(request, project, kind, strategy):
    with ExitStack() as stack:
        kill = stack.enter_context(killer("run", "--direct")) if NIGHTS or kind == "parquet" else None
        nights = Nights(project, request.getfixturevalue(kind), strategy, f"{SEED} {kind} {strategy}", kill)
        steps = [*CHANGES, *ACTIONS, *["killed"] * bool(kill)]
        chosen = nights.random.choices(steps, k=NIGHTS) or nights.random.sample(steps, 12)
        for step in ["append", "append", *chosen]:
            getattr(nights, step)()
            if step in CHANGES:
                nights.write_source()
                nights.run()
            nights.check()
    assert project.cli("verify")[0] == 0
