"""Of a database, a run reads only what has changed."""

import pytest

from farout.sources import extract

ROWS = "select count(*), count(distinct id), sum(x)::int from {}"


@pytest.fixture
def rows_read(monkeypatch):
    counts, read = [], extract.extract

    def counting(*arguments, **keys):
        snapshot = read(*arguments, **keys)
        counts.append(snapshot.rows)
        return snapshot

    monkeypatch.setattr(extract, "extract", counting)
    return counts


@pytest.fixture
def raw(project, database):
    def add(first, last):
        time = "timestamptz '2024-01-01 00:00+00' + i * interval '1 hour'"
        database.execute(
            f"insert into raw select i, {time}, {time}, 10 + i % 5 from generate_series({first}, {last}) s(i)"
        )

    database.execute("create table raw (id int, sold timestamptz, changed timestamptz, x numeric(6, 1))")
    add(0, 239)
    source = {"url": database.settings["url"], "table": "raw"}
    by = {"column": "sold", "every": "day"}
    return add, lambda **keys: project.configure(source=source, key="id", partition_by=by, **keys)


def test_the_database_says_which_partitions_changed(project, database, raw, rows_read):
    add, configure = raw
    configure(contract={"columns": {"id": {"unique": True}}})
    project.passes()

    def read(*options):
        rows_read.clear()
        assert project.run(*options)["exit"] == 0
        assert database.rows(ROWS.format("clean.sales")) == database.rows(ROWS.format("raw"))
        return sum(rows_read)

    add(240, 263)
    assert (read(), read(), read("--partition", "2024-01-03", "--force")) == (24, 0, 24)
    database.execute("update raw set x = -x where id = 30")
    assert read() == 24
    database.execute("update raw set x = 21 - x where id in (0, 1)")
    assert read() == 24


@pytest.mark.parametrize(("constraint", "repeats"), [("id", 0), ("id, sold", 2)])
def test_a_unique_check_is_left_to_a_constraint_that_covers_it(project, database, raw, constraint, repeats):
    add, configure = raw
    database.execute(f"alter table raw add primary key ({constraint})")
    configure(contract={"columns": {"id": {"unique": True}}}, monitor=False)
    project.passes()
    add(240, 263)
    database.execute("update raw set id = 7 where id = 250" if repeats else "select 1")
    project.passes()
    assert database.rows("select count(*) from clean.sales") == [(264 - repeats,)]


def test_a_cursor_reads_new_rows_and_the_lag(project, database, raw, rows_read):
    add, configure = raw
    configure(incremental={"cursor": "changed", "lag": "2 hours"}, monitor=False)
    database.execute("update raw set changed = '2999-01-01' where id = 7")
    project.passes()
    add(240, 245)
    database.execute(
        "update raw set sold = '2024-01-05', x = 11, changed = '2024-01-10 22:30+00' where id = 3"
    )
    rows_read.clear()
    project.passes()
    assert (sum(rows_read), project.run()["status"]) == (6 + 3 + 2, "skipped")
    assert database.rows(ROWS.format("clean.sales")) == database.rows(ROWS.format("raw"))
