import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from farout.store.record import Record
from tests.flows.support import STEPS, eventually, write_config


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["-m", "farout", "run"], id="command"),
        pytest.param(
            ["-c", "import farout; farout.flows.clean_tables()"], id="python", marks=pytest.mark.slow
        ),
    ],
)
def test_a_run_is_recorded_whole_and_apart_from_the_users_prefect(at_home, tmp_path, command):
    write_config(tmp_path, sales={})
    theirs = tmp_path / "prefect"
    theirs.mkdir()
    env = os.environ | {"PREFECT_HOME": str(theirs), "PREFECT_SERVER_EPHEMERAL_ENABLED": "false"}
    env["PREFECT_API_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{theirs}/theirs.db"
    done = subprocess.run([sys.executable, *command], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert list(theirs.iterdir()) == []
    (entry,) = Record(tmp_path / "farout-runs").entries("sales", "run")
    with closing(sqlite3.connect(next(at_home.glob("prefect-*/prefect.db")))) as database:
        query = "select name, state_name from task_run where flow_run_id = ?"
        tasks = database.execute(query, [entry["flow_run_id"]]).fetchall()
    assert sorted(tasks) == sorted((f"{step} sales", "Completed") for step in STEPS)


def test_the_server_is_private_and_ends_with_a_killed_parent(at_home):
    script = (
        "from farout.flows.server.embedded import Server; s = Server.for_one_command(); s.wait_until_ready();"
        "print(s.address.url, s.address.login, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        url, login = parent.stdout.readline().split()
        (child,) = psutil.Process(parent.pid).children()
        assert {each.laddr.ip for each in child.net_connections()} == {"127.0.0.1"}
        assert httpx.post(f"{url}/api/flows/count").status_code == 401
        settings = httpx.get(f"{url}/api/admin/settings", auth=tuple(login.split(":"))).json()["server"]
        assert settings["analytics_enabled"] is False
        assert settings["api"]["cors_allowed_origins"] == url
        parent.kill()
    eventually(lambda: ended(child))


def test_a_bad_config_is_refused_before_prefect_is_imported(at_home, tmp_path):
    write_config(tmp_path, sales={"methd": "iqr"})
    script = "import sys; from farout.cli.main import main; print(main(['run']), 'prefect' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 False\n"
    assert "Did you mean 'method'?" in done.stderr
    assert not (tmp_path / "farout-runs").exists()
