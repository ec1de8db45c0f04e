"""Real PostgreSQL and S3-protocol servers on loopback, each started once for the tests that ask for it."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from farout.buckets import Bucket

_numbers = itertools.count(1)
# One request at a time: moto checks a write's condition and then writes, where S3 does both at once.
# GCS's XML API is S3's, except that a conditional write names the object's generation.
_S3_SERVER = """
import sys, threading, time
from moto.server import create_backend_app
from werkzeug.serving import run_simple
app, lock, generations = create_backend_app("s3"), threading.Lock(), {}
def in_turn(request, respond):
    with lock:
        is_gcs = request.get("HTTP_AUTHORIZATION", "").startswith("Bearer")
        return (as_gcs if is_gcs else app)(request, respond)
def as_gcs(request, respond):
    path, method = request["PATH_INFO"], request["REQUEST_METHOD"]
    if request.get("HTTP_X_GOOG_IF_GENERATION_MATCH") not in (None, generations.get(path, "0")):
        request["wsgi.input"].read(int(request["CONTENT_LENGTH"]))
        respond("412 Precondition Failed", [])
        return []
    if method in ("PUT", "POST", "DELETE"):
        generations[path] = "0" if method == "DELETE" else str(time.time_ns())
    told = ("x-goog-generation", generations.get(path, "0"))
    return app(request, lambda status, headers: respond(status, [*headers, told]))
run_simple("127.0.0.1", int(sys.argv[1]), in_turn, threaded=True)
"""


@dataclass(frozen=True)
class Postgres:
    port: int
    database: str = "postgres"
    user: str = "farout"
    password: str = "tEst-pa55word"

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{self.database}"

    def connect(self, autocommit=True):
        """Not through ADBC, which reads the whole catalog of types for each connection."""
        import psycopg

        return psycopg.connect(self.url, autocommit=autocommit)

    def execute(self, *statements):
        with self.connect() as connection:
            for statement in statements:
                connection.execute(statement)

    def rows(self, query):
        with self.connect() as connection:
            return connection.execute(query).fetchall()

    def new_database(self):
        """The same server, with an empty database of its own."""
        name = f"test_{next(_numbers)}"
        self.execute(f"create database {name}")
        return replace(self, database=name)


@dataclass(frozen=True)
class S3:
    endpoint: str
    bucket: str = "warehouse"
    access_key: str = "test-access-key"
    secret_key: str = "test-s3cret-key"
    region: str = "us-east-1"

    @property
    def options(self):
        """The `options` of a source on this server."""
        return {name: getattr(self, name) for name in ("endpoint", "access_key", "secret_key", "region")}

    @property
    def variables(self):
        """The environment that leads a client with no options to this server."""
        names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
        return dict(zip(names, self.options.values(), strict=True))

    def place(self, key):
        return Bucket.at(f"s3://{self.bucket}/{key}", self.options)

    def create_bucket(self):
        urlopen(Request(f"{self.endpoint}/{self.bucket}", method="PUT")).close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, ready, **how):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **how)
        try:
            deadline = time.monotonic() + 120
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()}")
                time.sleep(0.05)
            yield
        finally:
            process.send_signal(signal.SIGQUIT if Path(command[0]).name == "postgres" else signal.SIGTERM)
            process.wait()


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def running_postgres():
    programs, server = postgres_programs(), Postgres(free_port())
    with tempfile.TemporaryDirectory(prefix="farout-postgres-") as folder:
        how = {"cwd": folder}
        Path(folder, "password").write_text(server.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            how["user"] = "nobody"
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        settings = [
            "--auth=scram-sha-256",
            "--pwfile=password",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]
        initdb = [programs / "initdb", "-D", "data", "-U", server.user, *settings]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **how)
        address = ["-h", "127.0.0.1", "-p", str(server.port)]
        with serving(
            [programs / "postgres", "-D", "data", *address, "-k", "", "-F"],
            lambda: subprocess.run([programs / "pg_isready", "-q", *address]).returncode == 0,
            **how,
        ):
            yield server


@pytest.fixture(scope="session")
def postgres():
    if postgres_programs() is None or not find_spec("adbc_driver_postgresql"):
        pytest.skip("needs a PostgreSQL server (apt install postgresql) and farout[postgres]")
    with running_postgres() as server:
        yield server


@contextmanager
def running_s3():
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with serving([sys.executable, "-c", _S3_SERVER, str(port)], lambda: listening(port)):
            server = S3(f"http://127.0.0.1:{port}")
            server.create_bucket()
            yield server


@pytest.fixture(scope="session")
def s3():
    if not find_spec("moto"):
        pytest.skip("needs an S3-protocol server (pip install flask-cors 'moto[s3]')")
    with running_s3() as server:
        yield server
