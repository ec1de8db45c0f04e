"""Servers and emulators on loopback that only these tests need. Each is skipped where it is not installed."""

import base64
import hmac
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from email.utils import formatdate
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen
from uuid import uuid4

import pytest

from farout.sources.connection import Database
from farout.sources.databases import snowflake
from tests.servers import free_port, listening, serving

_GROUP = "(uv sync --group systems)"


def need(present, what):
    if not present:
        pytest.skip(f"needs {what}")


@dataclass(frozen=True)
class MariaDB:
    port: int
    database: str = "mysql"

    @property
    def url(self):
        return f"mysql://root@127.0.0.1:{self.port}/{self.database}"

    def execute(self, *statements):
        """Run statements, and return the last one's rows."""
        import pymysql

        address = {"host": "127.0.0.1", "port": self.port, "user": "root", "database": self.database}
        with pymysql.connect(**address, autocommit=True) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def new_database(self):
        self.execute(f"create database {(name := f'test_{uuid4().hex}')} character set utf8mb4")
        return replace(self, database=name)


@dataclass(frozen=True)
class Snowflake:
    port: int
    database: str = "db"

    @property
    def url(self):
        settings = "account=fakesnow&protocol=http&disableTelemetry=true"
        return f"snowflake://fake:snow@127.0.0.1:{self.port}/{self.database}/raw?{settings}"

    def execute(self, *statements):
        """Run statements, and return the last one's rows."""
        with snowflake.session(Database.at(self.url, Path())) as cursor:
            return [cursor.execute(statement).fetchall() for statement in statements][-1]

    def new_database(self):
        return replace(self, database=f"test_{uuid4().hex}")


@contextmanager
def running_mariadb(*settings):
    server = MariaDB(free_port())
    with TemporaryDirectory(prefix="farout-mariadb-") as folder:
        common = ["--no-defaults", f"--datadir={folder}", *(["--user=root"] if os.geteuid() == 0 else [])]
        install = [
            "mariadb-install-db",
            *common,
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ]
        subprocess.run(install, check=True, capture_output=True)
        address = ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        with serving([mariadb_program(), *common, *address, *settings], lambda: listening(server.port)):
            yield server


def mariadb_program():
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def running_snowflake():
    # Without this the driver asks the clouds' metadata addresses where it runs. It reads it as it loads.
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "fakesnow.server:app", "--host=127.0.0.1", f"--port={port}"]
    with serving(command, lambda: listening(port)):
        yield Snowflake(port)


@contextmanager
def running_flight_sql(folder):
    port = free_port()
    command = [sys.executable, "-m", "pysail", "flight", "server", "--ip=127.0.0.1", f"--port={port}"]
    with serving(command, lambda: listening(port), cwd=folder):
        yield f"grpc://127.0.0.1:{port}"


@contextmanager
def running_azurite():
    """Yield the `options` for the container `lake`."""
    port, account, key = free_port(), "farout", base64.b64encode(b"a key for tests only").decode()
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    with serving(command, lambda: listening(port), env=os.environ | {"AZURITE_ACCOUNTS": f"{account}:{key}"}):
        endpoint = f"http://127.0.0.1:{port}/{account}"
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = [f"{name}:{value}" for name, value in headers.items()]
        signed = "\n".join(["PUT", *[""] * 11, *lines, f"/{account}/{account}/lake", "restype:container"])
        signature = base64.b64encode(hmac.digest(base64.b64decode(key), signed.encode(), "sha256")).decode()
        headers["Authorization"] = f"SharedKey {account}:{signature}"
        urlopen(Request(f"{endpoint}/lake?restype=container", headers=headers, method="PUT")).close()
        yield {"endpoint": endpoint, "account_name": account, "account_key": key}


@pytest.fixture(scope="session")
def mariadb_server():
    need(mariadb_program(), "a MariaDB server (apt install mariadb-server-core)")
    # A zone other than UTC shows up any value that passes through the session's.
    with running_mariadb("--default-time-zone=+09:00", "--innodb-flush-log-at-trx-commit=0") as server:
        yield server


@pytest.fixture(scope="session")
def snowflake_server():
    need(find_spec("fakesnow"), f"a Snowflake emulator {_GROUP}")
    with running_snowflake() as server:
        yield server


@pytest.fixture(scope="session")
def flight_sql(tmp_path_factory):
    need(find_spec("pysail"), f"a Flight SQL server {_GROUP}")
    with running_flight_sql(tmp_path_factory.mktemp("sail")) as url:
        yield url


@pytest.fixture(scope="session")
def clickhouse():
    need(find_spec("chdb"), f"ClickHouse's embedded engine {_GROUP}")
    return "chdb://memory"


@pytest.fixture(scope="session")
def azure():
    need(shutil.which("azurite-blob"), "an Azure emulator (npm install --global azurite)")
    with running_azurite() as options:
        yield options


@pytest.fixture(scope="session")
def spark_python():
    """A Python with pyspark. It is kept apart, because Pandera imports pyspark wherever it is installed."""
    need(os.environ.get("FAROUT_SPARK_PYTHON"), "FAROUT_SPARK_PYTHON, a Python that has pyspark, and Java")
    return os.environ["FAROUT_SPARK_PYTHON"]


@pytest.fixture
def mariadb(mariadb_server):
    return mariadb_server.new_database()


@pytest.fixture
def fakesnow(snowflake_server):
    return snowflake_server.new_database()
