"""`output` in Azure and GCS, whose conditional writes are not S3's."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from farout.locations import output_folder
from farout.store.record import Record


@pytest.fixture(params=["azure", "gcs"])
def output(request, monkeypatch):
    """The address and options of an output folder."""
    if request.param == "gcs":
        s3 = request.getfixturevalue("s3")
        monkeypatch.setenv("KEY", "a-token")
        return f"gs://{s3.bucket}/runs", {"endpoint": s3.endpoint, "bearer_token": "${KEY}"}
    azure = request.getfixturevalue("azure")
    monkeypatch.setenv("KEY", azure["account_key"])
    return "az://lake/runs", azure | {"account_key": "${KEY}"}


def test_runs_and_entries_from_several_machines_make_one_record(output, cli, monkeypatch, tmp_path):
    url, options = output
    Path("t.csv").write_text("x\n" + "1.5\n2.5\n" * 10)
    config = {"output": url, "output_options": options, "tables": {"t": {"source": "t.csv"}}}
    Path("farout.yaml").write_text(json.dumps(config))
    records = []
    for number, command in enumerate(["run --direct", "run --direct --force", "prune --older-than 0s"]):
        monkeypatch.setenv("FAROUT_HOME", str(tmp_path / str(number)))
        assert cli(*command.split())[::2] == (0, "")
        records.append(Record(output_folder(url, tmp_path, options)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: records[n % 3].append("pin", "t", run_id=str(n), pinned=True), range(12)))
    result = json.loads(cli("verify", "--json")[1])
    assert (result["problems"], result["runs"], result["entries"]) == ([], 1, 15)
