import subprocess
import sys

import pytest

from benchmarks.crashes import Trial

KILLED_AT = """
import os, signal, sys
from farout.store import staging
from farout.cli.main import main

owner, _, name = sys.argv[1].rpartition(".")
setattr(getattr(staging, owner, staging), name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
main(["run", "--direct"])
"""


@pytest.mark.parametrize(
    ("moment", "statuses"),
    [("Record.append", ["passed", "failed"]), ("Stage.move", ["skipped", "passed"])],
)
def test_a_run_killed_on_either_side_of_its_commit_is_settled_by_the_next(
    project, tmp_path, moment, statuses
):
    trial = Trial(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED_AT, moment], check=False).returncode == -9
    assert (trial.problems(), list(trial.output.glob("sales/*")), len(trial.staged())) == ([], [], 1)
    if moment == "Stage.move":
        assert project.json("show", "sales")["status"] == "passed"
    project.run()
    assert [run["status"] for run in project.json("runs", "--all")["runs"]] == statuses
    assert (trial.problems(), trial.leftovers(), project.json("verify")["runs"]) == ([], [], 1)


def test_of_four_simultaneous_runs_one_does_the_work(tmp_path):
    trial = Trial(tmp_path)
    assert trial.together() == ["passed", "skipped", "skipped", "skipped"]
    assert (trial.problems(), trial.leftovers()) == ([], [])
