"""`farout init --schema` on the warehouses whose catalogs are read through the standard views."""

import json
from pathlib import Path

import pytest

from farout.schemas.loading import load_config


@pytest.mark.parametrize("system", ["mariadb", "fakesnow"])
def test_a_schema_is_set_up_and_published(request, system, cli, monkeypatch):
    server = request.getfixturevalue(system)
    schema = "raw" if system == "fakesnow" else server.database
    values = ", ".join(f"({n * 37 % 1009}, {50 + n % 13}.5)" for n in range(60))
    server.execute(
        f"create table {schema}.orders (ticket_no int primary key, amount decimal(8, 2))",
        f"insert into {schema}.orders values {values}",
        f"create table {schema}.notes (note varchar(9))",
    )
    monkeypatch.setenv("FAROUT_DB_PASSWORD", "snow")
    status, out, err = cli("init", server.url, "--schema", schema)
    assert (status, "passed over" in out) == (0, True), err
    [table] = load_config(Path("farout.yaml")).tables.values()
    assert [name.lower() for name in (*table.key, *table.columns)] == ["ticket_no", "amount"]
    status, out, err = cli("run", "--direct", "--json")
    assert json.loads(out)["runs"][0]["status"] == "passed", err
    assert server.execute(f"select count(*) from {table.publish.table}")[0][0] == 60
