"""Kill runs at random moments, and start several at once: `python -m benchmarks.crashes [--prefect]`."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import FAROUT, print_table
from farout.audit.verify import verify
from farout.store.record import Record
from farout.store.staging import check_folder

CONFIG = "tables: {sales: {source: sales.parquet, group_by: store, method: iqr, treat: {extreme: cap}}}"
SEED, ROWS = 7, 50_000


class Trial:
    """A project in `folder`, whose runs keep their temporary files there too."""

    def __init__(self, folder: Path, direct: bool = True) -> None:
        self.folder, self.output = folder, folder / "farout-runs"
        self._command = [*FAROUT, "run", "--json", *["--direct"] * direct]
        rng = np.random.default_rng(SEED)
        sales = pa.table({"store": rng.integers(0, 20, ROWS), "revenue": rng.lognormal(3, 1, ROWS)})
        pq.write_table(sales, folder / "sales.parquet")
        (folder / "farout.yaml").write_text(CONFIG)
        (folder / "tmp").mkdir()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        environment = os.environ | {"TMPDIR": str(self.folder / "tmp")}
        return subprocess.Popen(
            [*self._command, *arguments], cwd=self.folder, env=environment, stdout=subprocess.PIPE
        )

    def together(self, *arguments: str) -> list[str]:
        """The statuses of four runs that start at once."""
        processes = [self.start(*arguments) for _ in range(4)]
        return sorted(json.loads(process.communicate()[0])["runs"][0]["status"] for process in processes)

    def staged(self) -> set[Path]:
        return set(self.output.glob(".staging-*/*"))

    def problems(self) -> list[str]:
        visible = [problem for folder in self.output.glob("sales/*") for problem in check_folder(folder)]
        return visible + verify(Record(self.output)).problems

    def leftovers(self) -> list[Path]:
        return [*self.output.glob(".staging-*"), *self.output.glob(".index*"), *self.folder.glob("tmp/*")]


def _until_staged(trial: Trial) -> subprocess.Popen[bytes]:
    """Start a run and let it finish its imports, since a kill during those would prove nothing."""
    before, process = trial.staged(), trial.start("--force")
    while process.poll() is None and not trial.staged() - before:
        time.sleep(0.002)
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--prefect", action="store_true", help="run through the flow, not --direct")
    arguments, rng = parser.parse_args(), random.Random(SEED)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), not arguments.prefect)
        at_once = trial.together(), trial.together("--force")
        process, started = _until_staged(trial), time.perf_counter()
        while trial.staged():
            time.sleep(0.002)
        span = time.perf_counter() - started
        process.communicate()
        problems, children, endings = trial.problems(), [], Counter[int]()
        while endings[-9] < arguments.kills:
            process = _until_staged(trial)
            time.sleep(rng.uniform(0, 1.1 * span))
            span *= 1.02 if trial.staged() else 0.85  # so that most kills fall within a run, at any load
            if process.poll() is None:
                children += psutil.Process(process.pid).children(recursive=True)
            process.kill()
            process.stdout.close()
            endings[process.wait()] += 1
            problems += trial.problems()
        last = json.loads(trial.start("--force").communicate()[0])["runs"][0]["status"]
        problems += trial.problems()
        alive = [child for child in psutil.wait_procs(children, 30)[1] if child.status() != "zombie"]
        recorded = Counter(entry["status"] for entry in Record(trial.output).entries("sales", "run"))
        results = {
            "Four runs at once": ", ".join(at_once[0]),
            "Four at once with --force": ", ".join(at_once[1]),
            "Runs killed": endings[-9],
            "Recorded as failed (the others had committed)": recorded["failed"],
            "Partial runs seen, or problems from verify": len(problems),
            "The next run": last,
            "Temporary files left after it": len(trial.leftovers()),
            "Processes left": len(alive),
        }
        print_table(["Check", "Result"], results.items())
        if problems or alive or trial.leftovers() or last != "passed" or set(endings) - {0, -9}:
            sys.exit(f"{problems} {alive} {trial.leftovers()} {endings}")


if __name__ == "__main__":
    main()
