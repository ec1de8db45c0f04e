import gc
import json
import os
import sys
from pathlib import Path

import pytest

# The tests start dozens of processes, and without bytecode each one compiles farout again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As in the `farout` command: idle BLAS threads spin, and so take a core from the other test process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)

pytest_plugins = ["tests.browsers", "tests.servers"]


def pytest_configure():
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
    settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Give each file's tests to one process, and all those that share a Prefect server too."""
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return "tests/flows" if nodeid.startswith("tests/flows/") else super()._split_scope(nodeid)

    return Scheduling(config, log)


def pytest_collection_finish():
    """Leave the imported modules out of garbage collection."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could show the difference: what a killed process wrote is kept without a sync."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and yardsticks, which is not part of the repository."""
    folder = Path(os.environ.get("FAROUT_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the reference data is absent: set FAROUT_SHARED")
    return folder


@pytest.fixture(scope="session")
def expected(shared):
    """Published and R-computed answers, by the path of the data file."""
    return json.loads((shared / "data" / "expected.json").read_text())["files"]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `farout ARGUMENTS` in this process, in an empty folder; give its status, stdout and stderr."""
    from farout.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def small_pieces(monkeypatch):
    """Cut tables into pieces of 7 rows and parts of 20, so that small inputs cross every boundary."""
    monkeypatch.setattr("farout.engine.snapshot.PIECE_ROWS", 7)
    monkeypatch.setattr("farout.engine.gather.BLOCK_ROWS", 16)
    monkeypatch.setattr("farout.pipeline.steps.apply.PART_ROWS", 20)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has every server and data set, so a skip there would hide a test."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("FAROUT_NO_SKIPS"):
        report.outcome, report.longrepr = (
            "failed",
            f"skipped although FAROUT_NO_SKIPS is set: {report.longrepr}",
        )
    return report
