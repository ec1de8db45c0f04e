import itertools
import json
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from farout.locations import output_folder
from farout.store.record import Record
from farout.store.remote.objects import Objects


class Project:
    """A config with one table, `sales`, in the current folder."""

    def __init__(self, cli):
        self.cli, self.output = cli, Path("farout-runs").resolve()

    def configure(self, **keys):
        table = {"source": "sales.parquet", "columns": ["x"], "method": "iqr"} | keys
        given = {key: value for key, value in table.items() if value is not None}
        Path("farout.yaml").write_text(yaml.safe_dump({"tables": {"sales": given}}, sort_keys=False))

    def write(self, columns, name="sales.parquet"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), name)

    def json(self, *arguments, status=0):
        return json.loads(self.text(*arguments, "--json", status=status))

    def text(self, *arguments, status=0):
        code, out, err = self.cli(*arguments)
        assert code == status, out + err
        return out

    def refusal(self, *arguments):
        code, out, err = self.cli(*arguments)
        assert code == 2, out + err
        return err

    def run(self, *arguments, status=0):
        return self.json("run", "--direct", *arguments, status=status)["runs"][0]

    def read(self, run, name):
        path = Path(run["path"]) / name
        return json.loads(path.read_text()) if name.endswith(".json") else pq.read_table(f"{path}.parquet")

    def flagged(self, run):
        return self.read(run, "flagged")["value"].to_pylist()


@pytest.fixture
def project(cli):
    return Project(cli)


@pytest.fixture
def sales():
    """Two stores of twenty rows. Row 5 (id 104) is extreme, and row 30 (id 129) an outlier."""
    x = np.concatenate([np.arange(20) % 10 + 10.0, np.arange(20) % 10 + 100.0])
    x[4], x[29] = 1400.0, 119.0
    return {"id": list(range(100, 140)), "store": ["a"] * 20 + ["b"] * 20, "x": x.tolist()}


@pytest.fixture
def bucket(s3, project, monkeypatch, tmp_path):
    """The objects of the output folder, which `project` is set to use, each time from a new machine."""
    objects, machines = Objects(s3.place(f"runs-{uuid4().hex}")), itertools.count()
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    cli, configure = project.cli, project.configure

    def new_machine():
        monkeypatch.setenv("FAROUT_HOME", str(tmp_path / f"machine-{next(machines)}"))
        return Record(output_folder(objects.bucket.url(), tmp_path))

    def configured(**keys):
        configure(**keys)
        config = yaml.safe_load(Path("farout.yaml").read_text())
        Path("farout.yaml").write_text(yaml.safe_dump(config | {"output": objects.bucket.url()}))

    project.cli = lambda *arguments: new_machine() and cli(*arguments)
    project.configure, project.new_machine = configured, new_machine
    return objects
