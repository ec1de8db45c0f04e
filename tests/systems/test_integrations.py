"""The examples that need other programs, with their commands run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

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
