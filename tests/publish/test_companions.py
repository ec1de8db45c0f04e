"""The tables beside the treated one, as a BI tool joins them."""

from datetime import date
from pathlib import Path

import numpy as np
import pytest

EVERY = dict.fromkeys(("flags", "changes", "reviews", "quarantine", "runs", "incidents"), True)
DECIDED = ("--reviewer", "Ana", "--reason", "the till roll")


@pytest.mark.parametrize("partition_by", [None, "day"])
def test_flags_changes_and_reviews_join_on_a_uuid(project, database, partition_by):
    database.execute(
        "create table sales as select cast(md5(cast(i as text)) as uuid) as id, i % 2 as day, "
        "cast(case when i in (7, 8) then 900 else 10 + i % 5 end as float8) as x "
        "from generate_series(1, 40) s(i)"
    )
    source = {"url": database.settings["url"], "table": "sales"}
    keys = {"key": "id", "treat": "median", "partition_by": partition_by}
    project.configure(source=source, publish=database.settings | EVERY, **keys)
    project.passes()
    [(key,)] = database.rows("select cast(id as text) from sales where x = 900 and day = 1")
    assert project.cli("review", "sales", "--key", key, "--correct", 9, *DECIDED)[0] == 0
    project.passes()

    def joined(table, columns):
        rows = f"clean.sales s join clean.sales_{table} c on c.key_id = s.id"
        assert database.rows(f"select 1 from {rows} where pg_typeof(c.key_id) <> pg_typeof(s.id)") == []
        return database.rows(f"select s.day, s.x, {columns} from {rows} order by 1")

    assert joined("flags", "c.value") == [(0, 12, 900), (1, 9, 900)]
    assert joined("changes", "c.old, c.new") == [(0, 12, "900", "12"), (1, 9, "900", "9")]
    assert joined("reviews", "c.reviewer, c.correction, c.outcome") == [(1, 9, "Ana", 9, "applied")]


def test_a_blocked_or_failed_run_is_listed_at_once(project, target):
    def listed():
        return [status for (status,) in target.rows("select status from clean.sales_runs order by run_id")]

    publish = target.settings | EVERY
    project.configure(publish=publish, gates={"max_flagged": 0})
    assert (project.run()["status"], listed()) == ("blocked", ["blocked"])
    project.configure(publish=publish)
    project.passes()
    project.configure(publish=publish, columns=["absent"])
    assert (project.run()["status"], listed()) == ("failed", ["blocked", "passed", "failed"])
    project.configure(publish=publish)
    assert project.run()["status"] == "skipped"
    assert len(project.entries("publish", "repair")) == 1


def test_a_held_loads_incident_is_listed_at_once_and_outlasts_its_run(project, target):
    def load(days, last_in_cents=False):
        x = np.random.default_rng(0).normal(50, 5, (22, 100)).round(2)[:days]
        x[-1] *= 100 if last_in_cents else 1
        project.source(
            {"day": [date(2025, 3, 1 + n) for n in range(days) for _ in range(100)], "x": x.ravel()}
        )
        return project.run()

    project.configure(partition_by="day", publish=target.settings | {"incidents": True})
    assert load(20)["status"] == "passed"
    held = load(21, last_in_cents=True)
    errors = "select kind, load, held, _run_id from clean.sales_incidents where level = 'error'"
    assert target.rows(errors) == [("scale", "2025-03-21", True, held["run_id"])]
    assert load(21)["status"] == "passed"
    project.cli("prune", "--older-than", "0s")
    assert not Path(held["path"]).exists()
    assert load(22)["status"] == "passed"
    assert target.rows(errors) == [("scale", "2025-03-21", True, held["run_id"])]
