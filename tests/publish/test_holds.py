"""Each partition passes or is held alone, and a person can let a held one through."""

import pytest

DAYS = "select day, count(x) from clean.sales group by 1 order by 1"
WHO = "--reviewer", "Ann", "--reason", "checked"


def write(project, days, spoilt=(), **more):
    """40 rows a day. On a spoilt day, a quarter are in the wrong unit."""
    ids = [40 * day + i for day in days for i in range(40)]
    x = [(10.0 + i % 5) * (100 if i // 40 in spoilt and i % 4 == 0 else 1) for i in ids]
    columns = {"id": ids, "day": [i // 40 for i in ids], "x": x}
    project.source(columns | {name: [value(i) for i in ids] for name, value in more.items()})


@pytest.fixture
def daily(project, parquet):
    def configure(**keys):
        project.configure(**{"key": "id", "partition_by": "day", "treat": "blank"} | keys)

    configure()
    write(project, [1, 2])
    project.passes()
    return configure


def test_good_days_neither_wait_for_a_bad_one_nor_carry_it_in(project, parquet, daily):
    for last in (3, 4, 20):
        write(project, range(1, last + 1), spoilt=[3])
        assert project.run()["status"] == "blocked"
    for options in ([], ["--force"], ["--partition", 4], ["--partition", 4, "--force"]):
        assert project.run(*options)["exit"] == 1
    assert parquet.rows(DAYS) == [(day, 40) for day in range(1, 21) if day != 3]
    assert "farout approve sales --partition 3" in project.run()["notices"][-1]
    assert "Partition 4 of 'sales' is not held" in project.cli("approve", "sales", "--partition", 4, *WHO)[2]
    assert project.cli("approve", "sales", "--partition", 3, *WHO)[0] == 0
    assert (parquet.rows(DAYS)[2], project.run()["status"]) == ((3, 30), "skipped")
    assert [(e["reviewer"], e["gates"]) for e in project.entries("approval")] == [
        ("Ann", ["incident", "max_changed_share"])
    ]
    project.passes("--force")


@pytest.mark.parametrize("days", [[1, 2, 3], [1, 2]], ids=["corrected", "taken out"])
def test_a_hold_ends_when_its_rows_change(project, parquet, daily, days):
    write(project, [1, 2, 3], spoilt=[3])
    assert project.run()["exit"] == 1
    write(project, days)
    assert (project.run()["exit"], parquet.rows(DAYS)) == (0, [(day, 40) for day in days])


def test_a_table_with_no_partitions_can_be_approved(project, parquet):
    project.configure(treat="blank", method={"name": "bounds", "upper": 100})
    write(project, [1], spoilt=[1])
    assert project.run()["exit"] == 1
    assert project.cli("approve", "sales", "--discard", *WHO)[0] == 0
    assert (project.run()["exit"], parquet.path.exists()) == (1, False)
    assert project.cli("approve", "sales", *WHO)[0] == 0
    assert (parquet.rows(DAYS), project.run()["status"]) == ([(1, 30)], "skipped")
    assert "Nothing of 'sales' is held" in project.cli("approve", "sales", *WHO)[2]


@pytest.mark.parametrize("partition_by", ["day", None])
def test_ignored_columns_are_no_change(project, parquet, partition_by):
    project.configure(partition_by=partition_by, incremental={"ignore": "loaded"})
    write(project, [1, 2], loaded=lambda _: 1)
    project.passes()
    write(project, [1, 2], loaded=lambda _: 2)
    assert project.run()["status"] == "skipped"


def test_a_new_group_does_not_let_its_load_set_the_other_groups_fences(project, parquet, daily):
    daily(group_by="shop")
    write(project, [1, 2], shop=lambda _: "a")
    project.passes()
    x = [10.0 + i % 5 for i in range(80)] + [1000.0 + i % 5 for i in range(400)]
    project.source(
        {
            "id": range(40, 520),
            "day": [1] * 40 + [2] * 40 + [3] * 400,
            "x": x,
            "shop": ["a"] * 440 + ["b"] * 40,
        }
    )
    assert (project.run()["flags"]["extreme"], parquet.rows(DAYS)) == (360, [(1, 40), (2, 40)])


def test_a_key_in_two_partitions_holds_the_newcomer(project, parquet, daily):
    write(project, [1, 2, 3], id=lambda i: 45 if i == 125 else i)
    assert (project.run()["exit"], parquet.rows(DAYS)) == (1, [(1, 40), (2, 40)])
    assert list(project.ledger().held) == ["3"]
    write(project, [1, 2, 3], id=lambda i: {45: 999, 125: 45}.get(i, i))
    project.passes()
    assert parquet.rows("select day from clean.sales where id = 45") == [(3,)]


def test_a_partition_that_shrinks_is_held_and_the_setting_named(project, parquet, daily):
    daily(monitor=False)
    project.source({"id": [119, 120], "day": [2, 3], "x": [11.0, 11.0]})
    assert project.run()["exit"] == 1
    assert "`incremental.strategy: merge`" in project.ledger().held["2"].reasons[0]
    assert parquet.rows(DAYS) == [(1, 40), (2, 40), (3, 1)]
    assert project.cli("approve", "sales", "--discard", *WHO)[0] == 0
    daily(incremental="merge", monitor=False)
    project.source({"id": [119, 121], "day": [2, 3], "x": [12.0, 11.0]})
    project.passes()
    assert parquet.rows(DAYS) == [(1, 40), (2, 40), (3, 2)]


def test_partitions_that_have_aged_out_survive_retypes_and_take_corrections(project, parquet, daily):
    daily(monitor=False)
    write(project, [1, 2], note=lambda _: "a")
    project.passes()
    write(project, [2, 3], note=lambda _: 1)
    project.passes()
    assert project.cli("review", "sales", "--key", 45, "--correct", 1.5, *WHO)[0] == 0
    project.passes()
    assert parquet.rows("select x, note from clean.sales where id in (45, 85) order by id") == [
        (1.5, "a"),
        (10, "1"),
    ]
    assert project.run()["status"] == "skipped"
    daily(partition_by="note", monitor=False)
    project.passes()
    assert parquet.rows(DAYS) == [(1, 40), (2, 40), (3, 40)]


def test_ending_the_partitions_does_not_drop_those_that_aged_out(project, parquet, daily):
    write(project, [2, 3])
    project.passes()
    daily(partition_by=None)
    assert "40 of its 120 rows" in project.cli("run", "--direct")[1]
    assert len(parquet.rows(DAYS)) == 3


def test_a_series_is_the_same_whichever_partitions_a_run_has(project, parquet):
    keys = {
        "key": "id",
        "partition_by": "day",
        "order_by": "at",
        "publish": parquet.settings | {"flags": True},
    }
    project.configure(method="hampel", **keys)
    write(project, [1, 2, 3], at=lambda i: i % 40, x=lambda i: float(i**3 % 31) ** 3)
    project.passes()
    flags = "select key_id, score from clean.sales_flags order by 1"
    before = parquet.rows(flags)
    project.passes("--partition", 3, "--force")
    assert before and parquet.rows(flags) == before


@pytest.mark.parametrize("strategy", ["replace", "merge"])
def test_a_step_at_the_end_of_a_day_is_restored_once_the_next_day_confirms_it(project, parquet, strategy):
    keys = {"key": "id", "partition_by": "day", "order_by": "id", "incremental": {"strategy": strategy}}
    project.configure(method="hampel", treat="blank", monitor=False, **keys)
    for days, counts in (([1, 2], [40, 39]), ([3], [40, 40, 40]), ([4], [40, 40, 40, 40])):
        write(project, days, x=lambda i: 10.0 + i % 5 + 50 * (i >= 119))
        project.passes()
        assert [count for _, count in parquet.rows(DAYS)] == counts
    assert [list(entry["partitions"]) for entry in project.entries("run")] == [["1", "2"], ["2", "3"], ["4"]]
