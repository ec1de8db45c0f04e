"""The examples that need other programs, with their commands run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from farout.flows.server.embedded import Server, new_login
from farout.flows.server.environment import NO_TELEMETRY

EXAMPLES = Path(__file__).parents[2] / "examples"


def follow(folder, variables):
    """Run the commands of the README in a folder, and yield each with its output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for block in re.findall(r"^```sh\n(.*?)^```", (folder / "README.md").read_text(), re.M | re.S):
        for line in block.splitlines():
            command = line.replace("farout run", "farout run --direct") if line.split()[1] == "run" else line
            environment = os.environ | NO_TELEMETRY | {"PATH": path} | variables
            done = subprocess.run(
                command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == line.endswith("# exits with status 1"), (line, done.stdout, done.stderr)
            yield line, done.stdout


def test_dbt_builds_its_marts_on_the_clean_table(tmp_path):
    if not shutil.which("dbt"):
        pytest.skip("needs dbt-core and dbt-duckdb")
    folder = shutil.copytree(EXAMPLES / "dbt", tmp_path / "dbt")
    *_, (_, last) = follow(folder, {})
    assert "FAIL 1 the_latest_run_passed" in last
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        slips = connection.sql("select as_loaded::float / amount from analytics.corrected_orders").fetchall()
        days = connection.sql("select orders, revenue < 35000 from analytics.daily_revenue").fetchall()
    assert (slips, days) == ([(pytest.approx(100),)] * 2, [(400, True)] * 2)


def test_workers_with_no_disk_clean_a_delta_table(s3, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    folder = shutil.copytree(EXAMPLES / "workers", tmp_path / "workers")
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm config"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    (folder / "farout.yaml").unlink()  # only the workers' clones have it
    server, home = Server(tmp_path / "server", new_login(), lasting=True), tmp_path / "home"
    variables = s3.variables | {
        "AWS_ALLOW_HTTP": "true",
        "LAKE": s3.place("demo").url(),
        "CONFIG_REPOSITORY": f"file://localhost{folder}",
        "FAROUT_HOME": str(home),
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_API_URL": f"{server.address.url}/api",
        "PREFECT_API_AUTH_STRING": server.address.login,
    }
    try:
        server.wait_until_ready()
        for _, out in follow(folder, variables):
            shutil.rmtree(home, ignore_errors=True)
            last = out
    finally:
        server.stop()
    assert "Verified 2 run folders" in last
    place = s3.place("demo/clean/readings")
    table = deltalake.DeltaTable(place.url(), storage_options=place.storage_options())
    rows = deltalake.QueryBuilder().register("t", table).execute("select id, kwh from t").read_all()
    kwh = dict(zip(rows["id"].to_pylist(), rows["kwh"].to_pylist(), strict=True))
    assert (len(kwh), kwh[1000], max(kwh.values()) < 100) == (2000, 20.5, True)
