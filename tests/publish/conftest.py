"""A project folder with a source and a config, and each kind of target behind one interface."""

import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from farout.store.ledger import read_ledger
from farout.store.record import Record


@dataclass
class Project:
    folder: Path
    cli: object
    publish: dict | None = None

    def source(self, columns=None, *, version=0):
        """By default 40 rows in which only the last is an outlier. `version` is in every row."""
        values = [10.0 + i % 5 for i in range(39)] + [900.0]
        columns = columns or {"id": list(range(1, 41)), "x": values, "version": [version] * 40}
        pq.write_table(pa.table(columns), self.folder / "sales.parquet")

    def configure(self, name="sales", **keys):
        table = {"source": "sales.parquet", "columns": ["x"], "method": "iqr", "publish": self.publish} | keys
        (self.folder / "farout.yaml").write_text(yaml.safe_dump({"tables": {name: table}}))

    def run(self, *arguments):
        """The run's outcome, with `exit` and `stderr`."""
        status, out, err = self.cli("run", "--direct", "--json", *arguments)
        return (json.loads(out)["runs"][0] if out else {}) | {"exit": status, "stderr": err}

    def passes(self, *arguments):
        outcome = self.run(*arguments)
        assert (outcome.get("status"), outcome["exit"]) == ("passed", 0), outcome["stderr"]
        return outcome["run_id"]

    def refuses(self, *arguments, status=2):
        """The one line that a refused run prints."""
        outcome = self.run(*arguments)
        assert outcome["exit"] == status, outcome
        (line,) = [line for line in outcome["stderr"].splitlines() if line.startswith("farout:")]
        assert "Traceback" not in outcome["stderr"]
        return line

    def ledger(self):
        return read_ledger(Record(self.folder / "farout-runs"), "sales")

    def entries(self, *kinds):
        return Record(self.folder / "farout-runs").entries(None, *kinds)


class DuckDB:
    def __init__(self, folder):
        self.path = folder / "warehouse.duckdb"
        self.settings = {"url": "warehouse.duckdb", "table": "clean.sales"}

    def execute(self, *statements):
        with duckdb.connect(self.path) as connection:
            for statement in statements:
                connection.execute(statement)

    def rows(self, query):
        with duckdb.connect(self.path, read_only=True) as connection:
            connection.execute("set TimeZone = 'UTC'")
            return connection.execute(query).fetchall()

    def plant(self, name):
        self.execute("create schema if not exists clean", f"create table clean.{name} as select 7 as mine")

    def remove(self):
        self.execute("drop table clean.sales")


class PostgreSQL(DuckDB):
    def __init__(self, server):
        self.server = server
        self.settings = {"url": server.url, "table": "clean.sales"}
        self.execute, self.rows = server.execute, server.rows


class Parquet:
    def __init__(self, folder):
        self.path = folder / "clean" / "sales.parquet"
        self.settings = {"path": "clean/sales.parquet"}

    def rows(self, query):
        with duckdb.connect() as connection:
            connection.execute("create schema clean; set TimeZone = 'UTC'")
            for path in self.path.parent.glob("*.parquet"):
                connection.execute(f"create view clean.{path.stem} as from '{path}'")
            return connection.execute(query).fetchall()

    def plant(self, name):
        self.path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"mine": [7]}), self.path.with_stem(name))

    def remove(self):
        self.path.unlink()


@pytest.fixture
def project(tmp_path, cli):
    project = Project(tmp_path, cli)
    project.source()
    return project


def _publishing_to(project, target):
    project.publish = target.settings
    project.configure()
    return target


@pytest.fixture
def parquet(project):
    return _publishing_to(project, Parquet(project.folder))


@pytest.fixture
def duck(project):
    return _publishing_to(project, DuckDB(project.folder))


@pytest.fixture(scope="session")
def _postgres_database(postgres):
    server = postgres.new_database()
    server.execute(f"alter database {server.database} set timezone = 'UTC'")
    return server


@pytest.fixture
def pg(project, _postgres_database):
    _postgres_database.execute("drop schema if exists clean, public cascade", "create schema public")
    return _publishing_to(project, PostgreSQL(_postgres_database))


@pytest.fixture(params=["duck", "pg"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["parquet", "duck", "pg"])
def target(request):
    return request.getfixturevalue(request.param)
