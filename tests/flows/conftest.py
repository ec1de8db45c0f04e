"""One real `farout serve` for all of these tests."""

import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from farout.flows import directory
from farout.flows.server.connection import connected
from farout.flows.server.environment import variables
from farout.pipeline.request import RunRequest
from tests.flows.support import Served, Webhook, eventually, write_sales


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    """FAROUT_HOME. The first server that starts there makes the database."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def at_home(home, monkeypatch):
    monkeypatch.setenv("FAROUT_HOME", str(home))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    return home


@pytest.fixture(scope="package")
def webhook():
    with Webhook() as hook:
        yield hook


@pytest.fixture(scope="package")
def serve(home, webhook, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    plain = {"source": "sales.parquet", "method": "iqr", "key": "id", "columns": "revenue"}
    tables = {
        "timed": plain | {"schedule": {"interval": "3s", "timezone": "Asia/Tokyo"}},
        "sales": plain,
        "follower": plain
        | {"after": "sales", "schedule": {"cron": "0 2 29 2 *", "timezone": "Europe/Paris"}},
        "watched": plain | {"source": "landing/*.parquet", "watch": {"settle": "1s"}},
        "busy": plain | {"source": "busy.parquet"},
        "strict": plain | {"gates": {"max_flagged": 0}, "notify": f"{webhook.url}/strict"},
    }
    config = folder / "farout.yaml"
    config.write_text(yaml.safe_dump({"tables": tables}))
    write_sales(folder / "sales.parquet")
    write_sales(folder / "landing" / "1.parquet")
    RunRequest(str(config), ["watched"]).run_directly()
    with variables({"FAROUT_HOME": str(home), "PREFECT_API_URL": None}), (folder / "log").open("w") as log:
        for migrated in home.glob("prefect-*"):  # a copy is quicker than migrating a new database
            shutil.copytree(migrated, directory.state_folder(config))
        command = [sys.executable, "-m", "farout", "serve", "--port", "0"]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            eventually(lambda: process.poll() is not None or directory.serving(config))
            assert process.poll() is None, (folder / "log").read_text()
            served = Served(folder, directory.serving(config), process.pid)
            eventually(lambda: any(run["state_type"] != "SCHEDULED" for run in served.flow_runs("timed")))
            timed = served.api("GET", "/deployments/name/farout/timed")
            served.api("POST", f"/deployments/{timed['id']}/pause_deployment")  # or it would run throughout
        except BaseException:
            process.kill()
            raise
    yield served
    process.send_signal(signal.SIGTERM)
    try:
        assert process.wait(60) == 0
    finally:
        process.kill()


@pytest.fixture
def server(serve, at_home):
    """That server, as this process's PREFECT_API_URL."""
    with connected(serve.address):
        yield serve
