"""The parts of scheduling that need no server."""

import threading
from datetime import timedelta

import duckdb
import pytest

from farout.context import Options
from farout.errors import InputError
from farout.flows.concurrency import clean_concurrently, must_follow
from farout.flows.watching import Watcher, watchers
from farout.pipeline.request import RunRequest
from farout.schemas.duration import as_timedelta
from farout.store.record import Record
from tests.flows.support import write_config, write_sales


def jobs(folder, **tables):
    return RunRequest(str(write_config(folder, **tables))).jobs()


def test_a_schedule_may_be_cron_an_interval_or_several(tmp_path):
    given = ["0 2 * * MON-FRI", "@daily", "15 min", {"cron": "0 6 1 * *", "timezone": "Asia/Tokyo"}]
    cron, named, interval, zoned = jobs(tmp_path, sales={"schedule": given})[0].table.schedule
    assert (cron.cron, cron.timezone, named.cron) == ("0 2 * * MON-FRI", "UTC", "@daily")
    assert as_timedelta(interval.interval) == timedelta(minutes=15)
    assert zoned.timezone == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"schedule": "0 25 * * *"}, "bad hour"),
        ({"schedule": "0 2 * *"}, "five fields"),
        ({"schedule": "0 2 LW * *"}, "Prefect cannot schedule"),
        ({"schedule": "0 2 * * 5L"}, "Prefect cannot schedule"),
        ({"schedule": "0 2 * * 1,5#2"}, "Prefect cannot schedule"),
        ({"schedule": 3600}, "not a length of time"),
        ({"schedule": "0s"}, "shortest interval"),
        ({"schedule": {"cron": "@daily", "interval": "1h"}}, "either `cron` or `interval`"),
        ({"schedule": {"cron": "@daily", "timezone": "Paris"}}, "unknown time zone"),
        ({"notify": "#alerts"}, "webhook's URL"),
        ({"after": "order"}, "Did you mean 'orders'"),
        ({"after": "orders"}, "circle"),
    ],
)
def test_bad_scheduling_keys_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        jobs(tmp_path, sales=keys, orders={"after": "sales"})


def test_a_table_runs_after_those_it_names(tmp_path):
    assert [job.name for job in jobs(tmp_path, a={"after": "c"}, b={}, c={})] == ["c", "a", "b"]


def requests_at(watcher, states):
    """The seconds at which a watcher that sees one state each second asks for a run."""
    asked = []
    for second, state in enumerate(states):
        watcher.look = lambda state=state: state
        watcher.poll(lambda *_, second=second: asked.append(second), lambda second=second: second)
    return asked


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("aaaaaa", []),
        ("abcdddddd", [5]),
        ("abbcccbbb", [5, 8]),
        ("abaaaa", []),
        (["a", None, None, None], []),
    ],
)
def test_a_watcher_asks_once_for_each_change_that_settles(states, expected):
    assert requests_at(Watcher("sales", "", None, "a", settle=2), states) == expected


def test_a_request_that_fails_is_made_again():
    watcher = Watcher("sales", "", lambda: "b", "a", settle=0)
    watcher.poll(None)
    with pytest.raises(ZeroDivisionError):
        watcher.poll(lambda *_: 1 / 0)
    asked = []
    for _ in range(2):
        watcher.poll(lambda table, reason: asked.append(table))
    assert asked == ["sales"]


@pytest.mark.parametrize(
    ("kinds", "publishes", "follows"),
    [
        ("run publish", True, False),
        ("run approval", True, False),
        ("run approval publish", True, True),
        ("run publish rollback", True, True),
        ("run approval", False, True),
    ],
)
def test_an_approval_or_a_rollback_starts_the_tables_after_it(tmp_path, kinds, publishes, follows):
    first = {"source": "a.csv"} | ({"publish": "a.parquet"} if publishes else {})
    both = jobs(tmp_path, a=first, b={"source": "b.csv", "after": "a"})
    for kind in kinds.split():
        Record(both[0].output).append(kind, "a", status="blocked")
    assert [w.table for w in watchers(both) if w.look() not in (None, w.handled)] == ["b"] * follows


def test_watchers_catch_up_on_what_happened_since_the_last_run(tmp_path):
    request = RunRequest(str(write_config(tmp_path, sales={"watch": True})))
    request.run_directly()

    def pending():
        return [w.reason for w in watchers(request.jobs()) if w.look() not in (None, w.handled)]

    assert pending() == []
    write_sales(tmp_path / "sales.parquet", rows=100)
    Record(tmp_path / "farout-runs").append("review", "sales")
    assert pending() == ["the source changed", "a review"]


def test_a_database_file_can_be_watched_but_not_a_database_server(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as writer:
        writer.execute("create table sales as select 1.0 as revenue")
        watcher, _ = watchers(
            jobs(tmp_path, a={"source": {"url": "shop.duckdb", "table": "sales"}, "watch": True})
        )
        before = watcher.look()
        writer.execute("insert into sales values (2)")
        assert watcher.look() != before
    remote = {"source": {"url": "postgresql://127.0.0.1/shop", "table": "sales"}, "watch": True}
    with pytest.raises(InputError, match="only files can be watched"):
        watchers(jobs(tmp_path, a=remote))


@pytest.mark.parametrize(
    ("first", "second", "ordered"),
    [
        ({}, {}, False),
        ({"publish": "clean/a.parquet"}, {"publish": "clean/b.parquet"}, False),
        ({}, {"after": "a"}, True),
        ({"publish": "clean/a.parquet"}, {"source": "clean/*.parquet"}, True),
        ({"source": "clean/b.parquet"}, {"publish": "clean/b.parquet"}, True),
        ({}, {"source": "farout-runs/a/*/treated.parquet"}, True),
        (
            {"publish": {"url": "w.duckdb", "table": "a"}},
            {"publish": {"url": "w.duckdb", "table": "b"}},
            True,
        ),
        ({"publish": {"url": "${ONE}", "table": "a"}}, {"source": {"url": "${TWO}", "table": "a"}}, True),
    ],
)
def test_tables_that_could_disturb_each_other_keep_their_order(tmp_path, first, second, ordered):
    a, b = jobs(tmp_path, a=first, b=second)
    assert must_follow(b, a) == ordered


@pytest.mark.parametrize(("gigabytes", "width"), [(4, 2), (1, 1)])
def test_tables_clean_concurrently_share_the_memory_limit(tmp_path, monkeypatch, gigabytes, width):
    monkeypatch.setattr("farout.flows.concurrency.default_threads", lambda: 2)
    together, ended = threading.Barrier(width), []

    def clean(job, options):
        if job.name == "c":
            assert "a" in ended
        else:
            together.wait(60)
        ended.append(job.name)
        return job.name, options.memory_limit

    found = clean_concurrently(
        clean, jobs(tmp_path, a={}, b={}, c={"after": "a"}), Options(memory_limit=gigabytes << 30)
    )
    assert found == [(name, (gigabytes << 30) // width) for name in "abc"]
