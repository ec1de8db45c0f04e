"""The config's `defaults` block, and variables in names."""

import duckdb
import pytest
import yaml

from farout.errors import InputError
from farout.schemas.loading import load_config


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "farout.yaml").write_text(text if isinstance(text, str) else yaml.safe_dump(text))
        return load_config(tmp_path / "farout.yaml").tables

    return loaded


SERVER = {"url": "postgresql://one/db", "options": {"password": "p"}}
CATALOG = {"catalog": "one", "options": {"token": "t"}}


@pytest.mark.parametrize(
    ("defaults", "own", "whole"),
    [
        ({"method": "iqr", "seed": 3}, {"method": "mad"}, {"method": "mad", "seed": 3}),
        ({"source": SERVER}, {"source": {"table": "t"}}, {"source": SERVER | {"table": "t"}}),
        ({"source": SERVER}, {"source": {"url": "postgresql://two/db", "table": "t"}}, None),
        ({"source": SERVER}, {"source": "t.csv"}, None),
        ({"source": SERVER}, {"source": {"catalog": "two", "table": "t"}}, None),
        ({"source": CATALOG}, {"source": {"catalog": "two", "table": "t"}}, None),
        ({"source": CATALOG}, {"source": "t.csv"}, None),
        ({"publish": CATALOG}, {"publish": {"catalog": "two", "table": "t"}}, None),
        ({"source": {"decimal": ","}}, {}, {"source": {"path": "t.csv", "decimal": ","}}),
        ({"treat": "cap"}, {"treat": {"extreme": "drop"}}, {"treat": {"outlier": "cap", "extreme": "drop"}}),
        ({"treat": {"extreme": "drop"}}, {"treat": "keep"}, None),
        ({"baseline": {"last": "9 days"}}, {"baseline": {"run": "first"}}, None),
        ({"publish": {"url": "w.duckdb"}}, {}, None),
        ({"publish": "a.parquet"}, {"publish": None}, None),
        (
            {"publish": {"url": "w.duckdb", "flags": True}},
            {"publish": "a.parquet"},
            {"publish": {"path": "a.parquet", "flags": True}},
        ),
    ],
)
def test_a_table_with_defaults_equals_the_table_written_out(load, defaults, own, whole):
    source = {"source": "t.csv"}
    merged = load({"defaults": defaults, "tables": {"t": source | own}})
    assert merged == load({"tables": {"t": source | (whole or own)}})


@pytest.mark.parametrize(
    ("shared", "own", "place"),
    [
        ("metod: iqr", "seed: 1", r"line 2 \(defaults.metod\)"),
        ("gates: {max_flaged: 1}", "gates: {max_removed: 1}", r"line 2 \(defaults.gates.max_flaged\)"),
        ("seed: 1", "seed: -1", r"line 6 \(tables.t.seed\)"),
    ],
)
def test_an_error_names_the_line_that_holds_the_fault(load, shared, own, place):
    with pytest.raises(InputError, match=place):
        load(f"defaults:\n  {shared}\ntables:\n  t:\n    source: t.csv\n    {own}\n")


def test_one_config_serves_dev_and_prod(cli, load, tmp_path, monkeypatch):
    table = {"source": {"table": "${TARGET}.t"}, "publish": {"table": "${TARGET}.clean"}}
    place = {"url": "w.duckdb"}
    config = {"output": "runs/${TARGET}", "defaults": {"source": place, "publish": place}}
    with pytest.raises(InputError, match=r"\.table.*\$\{TARGET\}, which is not set"):
        load(config | {"tables": {"t": table}})
    for target, rows in (("dev", 20), ("prod", 30)):
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            connection.execute(f"create schema {target}")
            connection.execute(f"create table {target}.t as select sin(range) x from range({rows})")
        monkeypatch.setenv("TARGET", target)
        assert cli("run", "--direct")[0] == cli("verify")[0] == 0
        assert f"{target}.clean" in (tmp_path / "runs" / target / "record.jsonl").read_text()
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            assert connection.sql(f"select count(*) from {target}.clean").fetchall() == [(rows,)]
